from collections.abc import Coroutine
from typing import Any, overload

from plughost.contract._context import ConfirmCallback, ExecutionContext
from plughost.llm._calls import ModelCaller, Only, ResultCallback, report_result
from plughost.llm._endings import why_reply_is_unfinished
from plughost.llm._formats import ToolResult, calls_in, result_messages
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._workbench import Workbench

# The items are Any so that they can be appended to a list of either SDK's typed messages.
Messages = list[Any]


@overload
def run_tool_calls(
    workbench: Workbench,
    reply: Any,
    *,
    only: Only = None,
    confirm: ConfirmCallback | None = None,
    context: ExecutionContext | None = None,
    on_result: ResultCallback | None = None,
) -> Messages: ...


@overload
def run_tool_calls(
    workbench: AsyncWorkbench,
    reply: Any,
    *,
    only: Only = None,
    confirm: ConfirmCallback | None = None,
    context: ExecutionContext | None = None,
    on_result: ResultCallback | None = None,
) -> Coroutine[Any, Any, Messages]: ...


def run_tool_calls(
    workbench: Workbench | AsyncWorkbench,
    reply: Any,
    *,
    only: Only = None,
    confirm: ConfirmCallback | None = None,
    context: ExecutionContext | None = None,
    on_result: ResultCallback | None = None,
) -> Messages | Coroutine[Any, Any, Messages]:
    """Run the tool calls in a model's reply concurrently, and return the messages to send back.

    With an `AsyncWorkbench`, await the result. A failed call does not raise: it becomes an error
    result that the model can read. If the reply says that it was cut off, no call runs and each
    gets an error result. Only function calls are answered, not custom tools or the tools that
    the provider runs itself.

    Args:
        workbench: An open workbench.
        reply: A whole OpenAI or Anthropic reply, its message, or its list of calls, as SDK objects
            or plain dicts. For a stream, pass the final message.
        only: The operations that the model may call, as names or as a function of a `Tool`.
            By default, the model may call every permitted operation.
        confirm: A callback to ask in place of the workbench's, one question at a time. With
            neither callback, an operation that needs confirmation fails with `needs_confirmation`.
        context: The `ExecutionContext` of every call.
        on_result: A sync or async function that receives each `ToolCall` and its whole `Envelope`.

    Returns:
        The results in the order of the calls, in the format of the reply's provider. The list is
            empty if the model called nothing.

    Raises:
        TypeError: If the reply may hold a call in another format, such as Gemini's or
            LangChain's. None of its calls is run.
        ValueError: If a chat completion has more than one choice.
    """
    format, calls = calls_in(reply)
    caller = ModelCaller(workbench, only, confirm)

    async def answer() -> Messages:
        envelopes = await caller.call_all(calls, context, why_reply_is_unfinished(reply))
        outcomes = list(zip(calls, envelopes, strict=True))
        results = [ToolResult(call.id, caller.text(one), one) for call, one in outcomes]
        # The messages are built first, because `on_result` may change an envelope.
        messages = result_messages(format, results)
        for call, envelope in outcomes:
            await report_result(on_result, call, envelope)
        return messages

    return workbench._loop.run(answer()) if isinstance(workbench, Workbench) else answer()
