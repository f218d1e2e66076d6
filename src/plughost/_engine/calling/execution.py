"""The cache, retries and the deadline: the same for the call path and for `safe_execute`."""

import asyncio
import copy
import dataclasses
import logging
import math
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple

from plughost._engine.base.backoff import Backoff
from plughost._engine.base.cache import MISS, ResultCache
from plughost._engine.base.deadlines import within
from plughost._engine.base.failures import as_failure, is_interrupt
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError

_Run = Callable[[Any, Any], Coroutine[Any, Any, Any]]

# A refusal would only be repeated, and a call lost with its worker must not run again unseen.
_WORTH_RETRYING = (ErrorCode.PLUGIN_ERROR, ErrorCode.TIMEOUT)
_FIRST_PAUSE = 1
log = logging.getLogger(__name__)


class Policy(NamedTuple):
    """What holds for a run beside its timeout."""

    name: str = ""
    retries: int = 0
    cache: ResultCache | None = None
    key: object = None
    """All that a cached result depends on, the arguments included."""
    total: float = math.inf
    """Seconds for all attempts together."""
    before_retry: Callable[[], Awaitable[None]] | None = None
    has_streamed: Callable[[], bool] = bool
    """A run that has given items is neither repeated nor cached."""


def execute(
    run: _Run,
    arguments: Any,
    context: Any,
    timeout: float,
    policy: Policy | None = None,
    slack: float = 0,
) -> Awaitable[Any]:
    """Await `run(arguments, context)` for `timeout` seconds, unless the result is in the cache.

    After an exception or a timeout it is tried again, 1, 2, 4… seconds later, each time with a
    fresh copy of the arguments. `context` is the owner by which `abort` finds the run.
    """
    if policy is None:
        return within(timeout, run(arguments, context), slack, context)
    return within(policy.total, _under_policy(run, arguments, context, timeout, policy), 0, context)


async def _under_policy(
    run: _Run, arguments: Any, context: Any, timeout: float, policy: Policy
) -> Any:
    cache, pauses = policy.cache, Backoff(_FIRST_PAUSE, math.inf)
    key = cache and cache.key(policy.key)
    if cache and key and (result := cache.get(key)) is not MISS:
        return result
    drained: dict[int, list[Any]] = {}
    while True:
        try:
            given = _fresh(arguments, {}, drained) if policy.retries else arguments
            result = await within(timeout, run(given, context))
            break
        except BaseException as error:
            if pauses.failures == policy.retries or is_interrupt(error) or policy.has_streamed():
                raise
            if (code := as_failure(policy.name, error).code) not in _WORTH_RETRYING:
                raise
        pauses.fail()
        log.warning(
            "%r failed (%s); retry %d of %d.", policy.name, code, pauses.failures, policy.retries
        )
        await asyncio.sleep(pauses.pause)
        if policy.before_retry:
            await policy.before_retry()
    failed = isinstance(result, PluginError) or (isinstance(result, Envelope) and not result.ok)
    if cache and key and not failed and not policy.has_streamed():
        cache.put(key, result)
    return result


def _fresh(value: Any, copies: dict[int, Any], drained: dict[int, list[Any]]) -> Any:
    """A deep copy of the data in `value`. A live object, such as a connection, stays itself."""
    if id(value) in copies:
        return copies[id(value)]
    if type(value) is dict:
        members = copies[id(value)] = {}
        members.update((key, _fresh(member, copies, drained)) for key, member in value.items())
        return members
    if type(value) is list:
        items = copies[id(value)] = []
        items.extend(_fresh(item, copies, drained) for item in value)
        return items
    if type(value) is tuple:
        return tuple(_fresh(item, copies, drained) for item in value)
    if type(value).__name__ == "ValidatorIterator":  # pydantic's `Iterable[…]` is good for one use
        if id(value) not in drained:
            drained[id(value)] = list(value)
        return iter(_fresh(drained[id(value)], copies, drained))
    is_container = isinstance(value, dict | list | set | deque | bytearray)
    if is_container or dataclasses.is_dataclass(value) or hasattr(type(value), "__deepcopy__"):
        with suppress(Exception):  # it holds a live object
            return copy.deepcopy(value, copies)
    return value
