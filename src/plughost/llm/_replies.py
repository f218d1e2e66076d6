from collections.abc import Coroutine
from typing import Any, overload

from plughost.contract._context import ConfirmCallback, ExecutionContext
from plughost.llm._calls import ModelCaller, Only, ResultCallback, report
from plughost.llm._endings import why_reply_is_unfinished
from plughost.llm._formats import Answer, calls_in, result_messages
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._workbench import Workbench

# Any, so that they can be appended to a list of either SDK's typed messages.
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
    """Run the tool calls in a model's reply, side by side, and return the messages to send back.

    They are in the shape of the reply's provider, and there are none if it made no call. A
    mistake of the model's becomes an error result, as does each call of a reply that was cut
    off. Await this if the workbench is async.
    Raises `TypeError`, and runs nothing, if the reply may hold a call that it cannot read.

    `only` limits the model to some tools, `confirm` is asked in place of the workbench's
    callback, and `on_result(call, envelope)` sees each call's whole answer.
    """
    format, calls = calls_in(reply)
    target = workbench._async if isinstance(workbench, Workbench) else workbench
    caller = ModelCaller(target, only, confirm)

    async def answer() -> Messages:
        answers = []
        envelopes = await caller.call_all(calls, context, why_reply_is_unfinished(reply))
        for call, envelope in zip(calls, envelopes, strict=True):
            answers.append(Answer(call.id, caller.text(envelope), envelope))
        # Before `on_result`, which may change an envelope.
        messages = result_messages(format, answers)
        for call, envelope in zip(calls, envelopes, strict=True):
            await report(on_result, call, envelope)
        return messages

    return workbench._loop.run(answer()) if isinstance(workbench, Workbench) else answer()
