"""A call that a plugin makes during one of its own, on the terms of the host's record of that."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from time import perf_counter
from typing import Any

from plughost._engine.base.failures import host_error
from plughost._engine.model.call import Call, running_call
from plughost._engine.model.request import CallOptions, Parent, Request, outer_call_ended
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError

MOST_DEPTH = 8
MOST_AT_ONCE = 1000


async def nested_call(
    call: Callable[..., Coroutine[Any, Any, Envelope]], outer: Request, name: str, arguments: bytes
) -> Envelope:
    """`call` is the call path. Await this in a task of its own."""
    assert isinstance(outer, Call)
    if outer.nest is None:
        return outer_call_ended(name)
    caller = asyncio.current_task()
    assert caller is not None

    def gave_up() -> bool:
        return outer.nest is None or caller.cancelling() > 0

    task = asyncio.create_task(call(name, arguments, _options(outer), gave_up))
    outer.inner = outer.inner or set()
    outer.inner.add(task)
    try:
        return await task
    except asyncio.CancelledError:
        if caller.cancelling():
            raise
        return outer_call_ended(name)
    finally:
        outer.inner.discard(task)


def require_within_limits(call: Call) -> None:
    if call.depth > MOST_DEPTH:
        raise host_error(
            ErrorCode.NOT_PERMITTED,
            f"{call.name!r} was not called, since calls nest {MOST_DEPTH} deep at most.",
            "Check for plugins and services that call each other in a circle.",
        )
    if call.options.parent and call.options.parent.others >= MOST_AT_ONCE:
        raise host_error(
            ErrorCode.NOT_PERMITTED,
            f"{call.name!r} was not called, since one call makes {MOST_AT_ONCE} at once at most.",
            "Wait for some of them first.",
        )


def time_left(call: Call, parent: Parent) -> float:
    if (seconds := round(parent.due - call.started, 3)) <= 0:
        message = f"{call.name!r} was not run, since the call that made it has no time left."
        raise host_error(ErrorCode.TIMEOUT, message)
    return seconds


def require_no_plugin_waits() -> None:
    """Refuse a reload within a plugin's call, since it would wait for that call for ever."""
    call = running_call()
    while call and not call.options.parent:
        call = call.outer
    if call:
        raise PluginError(
            f"Cannot reload within {call.name!r}: a reload waits for the plugin that calls it.",
            "Reload after the call has ended.",
        )


def _options(outer: Call) -> CallOptions:
    assert outer.operation is not None
    own, context = outer.options, outer.options.context
    if context and context.on_progress:  # or the inner call would move the outer one's bar
        context = replace(context, on_progress=None)
    # A stream has its timeout anew for each item.
    began = perf_counter() if own.reader and outer.outlet else outer.started + outer.waited
    due = began + outer.timeout
    parent = Parent(outer.operation.plugin, outer.correlation_id, due, len(outer.inner or ()))
    return CallOptions(
        context,
        confirm=own.confirm,
        session=own.session,
        read_only=outer.operation.read_only,
        parent=parent,
    )
