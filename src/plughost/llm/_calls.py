"""A model's calls, handed to the host's one call path."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from plughost._engine.base.explaining import outline
from plughost._engine.base.failures import host_error
from plughost._engine.base.faults import TooDeep, too_large
from plughost._engine.base.threads import sync_or_async
from plughost._engine.model.request import CallOptions
from plughost.contract._context import ConfirmationRequest, ConfirmCallback, ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode
from plughost.llm._formats import ToolCall
from plughost.llm._results import compact_json, result_text
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._tool import Tool
from plughost.sdk._workbench import Workbench

Only = Iterable[str] | Callable[[Tool], bool] | None
"""The tools that a model may use: their names, a test, or None for all."""

ResultCallback = Callable[[ToolCall, Envelope], object]
"""The callback may be sync or async."""


class ModelCaller:
    """Makes calls for one model. Use it on the workbench's loop."""

    def __init__(
        self, workbench: Workbench | AsyncWorkbench, only: Only, confirm: ConfirmCallback | None
    ) -> None:
        if isinstance(only, str):
            raise TypeError(f"only takes a list of names, such as [{only!r}].")
        self._workbench = workbench._async if isinstance(workbench, Workbench) else workbench
        self._host = self._workbench._host
        self._only = only if only is None or callable(only) else frozenset(only)
        self._confirm = confirm or self._host.options.confirm
        self._asking = asyncio.Lock()

    async def offered(self) -> list[Tool]:
        return [tool for tool in self._workbench.tools(permitted_only=True) if self._offers(tool)]

    async def call_all(
        self, calls: Sequence[ToolCall], context: ExecutionContext | None, unfinished: str | None
    ) -> list[Envelope]:
        """Make the calls concurrently, and return their envelopes in the same order.

        If the reply was cut off, `unfinished` says why, and every call is refused.
        """
        if unfinished:
            refusal = host_error(
                ErrorCode.INVALID_ARGUMENTS,
                f"{unfinished} Its calls may be incomplete, so none was run.",
                "Make the call again, in a shorter reply.",
            )
            return [self._host.refuse(call.name, refusal) for call in calls]
        confirm = self._confirm_one_at_a_time if self._confirm else None
        options = CallOptions(context=context, confirm=confirm, from_model=True)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._call(call, options)) for call in calls]
        return [task.result() for task in tasks]

    def text(self, envelope: Envelope) -> str:
        return result_text(envelope, self._host.settings)

    async def _call(self, call: ToolCall, options: CallOptions) -> Envelope:
        operation = await self._host.find(call.name)
        if operation and not self._offers(Tool._of(self._host, operation)):
            refusal = host_error(
                ErrorCode.NOT_PERMITTED,
                f"{call.name!r} is not one of the tools on offer.",
                "Use only the tools that you were given.",
            )
            return self._host.refuse(call.name, refusal)
        try:
            arguments = as_json_text(call.arguments)
        except RecursionError:
            return self._host.refuse(call.name, too_large(f"The input is {TooDeep()}."))
        except (TypeError, ValueError) as error:
            unfit = f"The input is not JSON: {outline(error)}"
            return self._host.refuse(call.name, host_error(ErrorCode.INVALID_ARGUMENTS, unfit))
        options = replace(options, tool_call_id=call.id or None)
        return await self._host.call_in_task(call.name, arguments, options)

    def _offers(self, tool: Tool) -> bool:
        if callable(self._only):
            return self._only(tool)
        return self._only is None or tool.name in self._only

    async def _confirm_one_at_a_time(self, request: ConfirmationRequest) -> Any:
        """Calls run concurrently, but a person answers one question at a time."""
        assert self._confirm is not None
        async with self._asking:
            return await sync_or_async(self._confirm, request)


async def report_result(
    on_result: ResultCallback | None, call: ToolCall, envelope: Envelope
) -> None:
    if on_result and inspect.isawaitable(outcome := on_result(call, envelope)):
        await outcome


def as_json_text(arguments: Any) -> str | bytes | None:
    """Encode parsed arguments again, because the limits on size and nesting apply to JSON text."""
    if arguments is None or isinstance(arguments, str | bytes):
        return arguments
    return compact_json(arguments)
