from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pydantic_ai import AbstractToolset, RunContext, ToolDefinition, ToolFailed, ToolsetTool
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_core import from_json

from plughost._engine.base.threads import ThreadPool
from plughost.contract._context import ConfirmCallback, ExecutionContext
from plughost.llm._calls import ModelCaller, Only, ResultCallback, report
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

# Not the host's pool: the calls that these threads wait for need that one to ask for confirmation.
_waiting = ThreadPool("toolset")


@dataclass(kw_only=True)
class _Offer(ToolsetTool[Any]):
    images: ImageBudget | None
    """Shared by the calls of one step, since their results go into one request."""


class WorkbenchToolset(AbstractToolset[Any]):
    """A workbench's permitted operations, as tools of a pydantic-ai agent.

    `only` limits them: names, or a test of each `Tool`. `confirm` is asked in place of the
    workbench's callback. `context` is given to every call; it may be a function of the agent's
    `RunContext`. `on_result(call, envelope)`, sync or async, sees each call's whole answer.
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
        target = workbench._async if isinstance(workbench, Workbench) else workbench
        self._caller = ModelCaller(target, only, confirm)
        self._workbench = workbench
        self._context = context
        self._on_result = on_result
        self._id = id

    @property
    def id(self) -> str | None:
        return self._id

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self._on_its_loop(self._caller.offered())
        format: Format = "anthropic" if ctx.model.system == "anthropic" else "openai"
        images = budget_for(ctx)
        return {tool.name: self._offer(tool, images) for tool in tools if is_accepted(tool, format)}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str | list[Any]:
        arguments = tool_args.sent if isinstance(tool_args, _NotAnObject) else tool_args
        call = ToolCall(ctx.tool_call_id or "", name, arguments)
        context = self._context(ctx) if callable(self._context) else self._context
        calling = self._caller.call_all([call], context, _why_not_run(call, ctx.messages))
        [envelope] = await self._on_its_loop(calling)
        text = self._caller.text(envelope)
        images = tool.images if envelope.ok and isinstance(tool, _Offer) else None
        parts = images.parts(envelope) if images else []
        await report(self._on_result, call, envelope)
        if not envelope.ok:
            # ModelRetry would end the whole run once the tool's retries were spent.
            raise ToolFailed(text)
        return [text, *map(content_of, parts)] if parts else text

    def _offer(self, tool: Tool, images: ImageBudget | None) -> ToolsetTool[Any]:
        definition = ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=repaired_input(tool.input_schema),
            strict=False,  # left to guess, pydantic-ai closes objects that take any key
        )
        return _Offer(
            toolset=self,
            tool_def=definition,
            max_retries=1,
            args_validator=_LeaveToTheHost(),
            images=images,
        )

    async def _on_its_loop(self, work: Coroutine[Any, Any, Result]) -> Result:
        if isinstance(self._workbench, Workbench):
            result: Result = await _waiting.run(partial(self._workbench._loop.run, work))
            return result
        return await work


def finish_reason(reply: ModelResponse) -> str | None:
    """None if the provider gave none: pydantic-ai takes a stream that merely stops for whole."""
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


class _LeaveToTheHost:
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
