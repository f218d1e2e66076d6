from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pydantic_ai import AbstractToolset, RunContext, ToolDefinition, ToolFailed, ToolsetTool
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_core import from_json

from plughost._engine.base.threads import ThreadPool
from plughost.contract._context import ConfirmCallback, ExecutionContext
from plughost.llm._calls import ModelCaller, Only, ResultCallback, report_result
from plughost.llm._descriptors import is_accepted
from plughost.llm._endings import NO_ENDING, why_unfinished
from plughost.llm._formats import Format, ToolCall
from plughost.llm._images import ImageBudget
from plughost.llm._repair import repaired_input
from plughost.llm._toolset_images import budget_for, content_of
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._tool import Tool
from plughost.sdk._workbench import Workbench

Result = TypeVar("Result")

# These threads wait for calls, and a call needs a thread of the host's pool to ask for
# confirmation. Sharing that pool could therefore deadlock.
_waiting = ThreadPool("toolset")


@dataclass(kw_only=True)
class _WorkbenchTool(ToolsetTool[Any]):
    images: ImageBudget | None
    """The calls of one step share it, because their results go into one request."""


class WorkbenchToolset(AbstractToolset[Any]):
    """This toolset offers a workbench's permitted operations to a pydantic-ai agent.

    It lists the operations again at each step of a run. A failed call reaches the model as a
    failed result and uses none of the agent's retries, so limit a run with `UsageLimits`.
    pydantic-ai itself answers a call to a tool that was not offered, and that does use a retry.

    Cancelling a run cancels its calls only with an `AsyncWorkbench`. With a `Workbench`, they go
    on until they finish or time out.

    Args:
        workbench: An open workbench.
        only: The operations that the model may call, as names or as a function of a `Tool`.
            By default, the model may call every permitted operation.
        confirm: A callback to ask in place of the workbench's, one question at a time. With
            neither callback, an operation that needs confirmation fails with `needs_confirmation`.
        context: The `ExecutionContext` of every call, or a function that makes one from the
            agent's `RunContext`.
        on_result: A sync or async function that receives each `ToolCall` and its whole `Envelope`.
        id: The toolset's ID in pydantic-ai.
    """

    def __init__(
        self,
        workbench: Workbench | AsyncWorkbench,
        *,
        only: Only = None,
        confirm: ConfirmCallback | None = None,
        context: ExecutionContext | Callable[[RunContext[Any]], ExecutionContext] | None = None,
        on_result: ResultCallback | None = None,
        id: str | None = None,
    ) -> None:
        self._caller = ModelCaller(workbench, only, confirm)
        self._workbench = workbench
        self._context = context
        self._on_result = on_result
        self._id = id

    @property
    def id(self) -> str | None:
        """This is the ID that the toolset was given, or `None`."""
        return self._id

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        """List the tools for one step of a run. pydantic-ai calls this method."""
        tools = await self._on_workbench_loop(self._caller.offered())
        format: Format = "anthropic" if ctx.model.system == "anthropic" else "openai"
        images = budget_for(ctx)
        return {tool.name: self._offer(tool, images) for tool in tools if is_accepted(tool, format)}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str | list[Any]:
        """Run one call, and raise `ToolFailed` if it fails. pydantic-ai calls this method."""
        arguments = tool_args.sent if isinstance(tool_args, _NotAnObject) else tool_args
        call = ToolCall(ctx.tool_call_id or "", name, arguments)
        context = self._context(ctx) if callable(self._context) else self._context
        calling = self._caller.call_all([call], context, _why_not_run(call, ctx.messages))
        [envelope] = await self._on_workbench_loop(calling)
        text = self._caller.text(envelope)
        images = tool.images if envelope.ok and isinstance(tool, _WorkbenchTool) else None
        parts = images.parts(envelope) if images else []
        await report_result(self._on_result, call, envelope)
        if not envelope.ok:
            # ModelRetry would end the whole run once the tool's retries were spent.
            raise ToolFailed(text)
        return [text, *map(content_of, parts)] if parts else text

    def _offer(self, tool: Tool, images: ImageBudget | None) -> ToolsetTool[Any]:
        definition = ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=repaired_input(tool.input_schema),
            strict=False,  # otherwise pydantic-ai closes objects that take any key
        )
        return _WorkbenchTool(
            toolset=self,
            tool_def=definition,
            max_retries=1,
            args_validator=_PassThroughValidator(),
            images=images,
        )

    async def _on_workbench_loop(self, work: Coroutine[Any, Any, Result]) -> Result:
        if isinstance(self._workbench, Workbench):
            result: Result = await _waiting.run(partial(self._workbench._loop.run, work))
            return result
        return await work


def finish_reason(reply: ModelResponse) -> str | None:
    """Return the provider's own reason, because pydantic-ai treats a broken stream as finished."""
    if reply.finish_reason in ("length", "content_filter"):
        return reply.finish_reason
    return (reply.provider_details or {}).get("finish_reason")


def _why_not_run(call: ToolCall, messages: list[ModelMessage]) -> str | None:
    reply = next((one for one in reversed(messages) if isinstance(one, ModelResponse)), None)
    calls = reply.tool_calls if reply else []
    if not reply or call.id not in (part.tool_call_id for part in calls):
        return None
    if reason := finish_reason(reply):
        return why_unfinished(reason)
    # Some models never give a reason. Any other cut leaves broken JSON, which is refused.
    is_cut = reply.provider_url and any(part.args in (None, "") for part in calls)
    return NO_ENDING if is_cut else None


class _NotAnObject(dict[str, Any]):
    """Carries broken JSON through pydantic-ai, which only passes on a dict."""

    def __init__(self, sent: str | bytes) -> None:
        self.sent = sent


class _PassThroughValidator:
    """Refuses nothing, so that bad arguments get the host's error code and audit entry."""

    def validate_json(self, input: str | bytes | bytearray, **options: Any) -> dict[str, Any]:
        sent = input if isinstance(input, str) else bytes(input)
        try:
            parsed = from_json(sent, allow_inf_nan=False)
        except (ValueError, TypeError):
            return _NotAnObject(sent)
        return parsed if isinstance(parsed, dict) else _NotAnObject(sent)

    def validate_python(self, input: Any, **options: Any) -> Any:
        return input
