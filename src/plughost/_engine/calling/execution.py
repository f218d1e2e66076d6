"""The cache, retries and the deadline: the same for the call path and for `safe_execute`."""

import asyncio
import copy
import dataclasses
import logging
import math
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from plughost._engine.base.backoff import Backoff
from plughost._engine.base.cache import MISS, ResultCache
from plughost._engine.base.deadlines import within
from plughost._engine.base.failures import as_failure
from plughost._engine.model.outcome import Declared
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode

Result = TypeVar("Result")

# A refusal would only be repeated, and a call lost with its worker must not run again unseen.
_WORTH_RETRYING = (ErrorCode.PLUGIN_ERROR, ErrorCode.TIMEOUT)
_FIRST_PAUSE = 1
log = logging.getLogger(__name__)


def execute(
    name: str,
    run: Callable[[Any, Any], Coroutine[Any, Any, Result]],
    arguments: Any,
    context: Any,
    timeout: float,
    owner: object = None,
    *,
    total: float = math.inf,
    slack: float = 0,
    retries: int = 0,
    before_retry: Callable[[], Awaitable[None]] | None = None,
    cache: ResultCache | None = None,
    scope: object = None,
) -> Awaitable[Result]:
    """Await `run(arguments, context)`, or give the result that `cache` has for them in `scope`.

    An attempt has `timeout` seconds, and all of them together `total`. After an exception or a
    timeout it is tried again, 1, 2, 4… seconds later, with a fresh copy of the arguments.
    `owner` and `slack` are those of `within`.
    """
    if not retries and cache is None:
        return within(timeout, run(arguments, context), slack, owner)

    async def retried() -> Result:
        pauses = Backoff(_FIRST_PAUSE, math.inf)
        while pauses.failures < retries:
            try:
                return await within(timeout, run(_fresh(arguments, {}), context))
            except Exception as error:
                if (code := as_failure(name, error).code) not in _WORTH_RETRYING:
                    raise
            pauses.fail()
            log.warning("%r failed (%s); retry %d of %d.", name, code, pauses.failures, retries)
            await asyncio.sleep(pauses.pause)
            if before_retry:
                await before_retry()
        return await within(timeout, run(_fresh(arguments, {}) if retries else arguments, context))

    async def cached() -> Result:
        if cache is None or (key := cache.key(scope, arguments)) is None:
            return await retried()
        result: Result = cache.get(key)
        if result is MISS and not _is_failure(result := await retried()):
            cache.put(key, result)
        return result

    return within(total, cached(), 0, owner)


def _is_failure(result: object) -> bool:
    return isinstance(result, Declared) or (isinstance(result, Envelope) and not result.ok)


def _fresh(value: Any, copies: dict[int, Any]) -> Any:
    """A deep copy of the data in `value`. A live object, such as a connection, stays itself."""
    if id(value) in copies:
        return copies[id(value)]
    if type(value) is dict:
        members = copies[id(value)] = {}
        members.update((key, _fresh(member, copies)) for key, member in value.items())
        return members
    if type(value) is list:
        items = copies[id(value)] = []
        items.extend(_fresh(item, copies) for item in value)
        return items
    if type(value) is tuple:
        return tuple(_fresh(item, copies) for item in value)
    is_container = isinstance(value, dict | list | set | deque | bytearray)
    if is_container or dataclasses.is_dataclass(value) or hasattr(type(value), "__deepcopy__"):
        with suppress(Exception):  # it holds a live object
            return copy.deepcopy(value, copies)
    return value
