"""The middle of the call path: cache, then run under the deadline, with retries."""

from collections.abc import Awaitable
from typing import Any

from plughost._engine.base.cache import MISS, ResultCache
from plughost._engine.base.deadlines import within
from plughost._engine.base.failures import as_failure
from plughost._engine.calling.retry import retrying
from plughost._engine.model.call import Call
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin
from plughost.contract._envelope import Envelope

RETRIES_WHEN_ASKED = 3
_BACKSTOP_SECONDS = 0.02


def run(
    operation: Operation, plugin: Plugin, arguments: dict[str, Any], checked: Any, call: Call
) -> Awaitable[Any]:
    if operation.self_guarded:
        # safe_execute has its own deadline. This one only catches an override that hangs.
        seconds = call.cap if call.options.retry else call.timeout
        return within(seconds, operation.handler.run(checked, call), _BACKSTOP_SECONDS, plugin)
    if operation.cache_ttl or operation.retries or call.options.retry:
        return within(call.cap, _cached(operation, plugin, arguments, checked, call), 0, plugin)
    return within(call.timeout, operation.handler.run(checked, call), 0, plugin)


async def _cached(
    operation: Operation, plugin: Plugin, arguments: dict[str, Any], checked: Any, call: Call
) -> Any:
    if not operation.cache_ttl or getattr(call.session, "dirty", False):
        return await _retried(operation, checked, call)
    if (cache := plugin.caches.get(operation.name)) is None:
        cache = plugin.caches[operation.name] = ResultCache(operation.cache_ttl)
    key = cache.key(arguments, call.context.user_id, call.session)
    if (result := cache.get(key)) is MISS:
        result = await _retried(operation, checked, call)
        if not isinstance(result, Envelope) or result.ok:
            cache.put(key, result)
    return result


async def _retried(operation: Operation, checked: Any, call: Call) -> Any:
    async def attempt() -> Any:
        try:
            return await within(call.timeout, operation.handler.run(checked, call))
        except Exception as error:
            raise as_failure(operation.name, error)  # noqa: B904  # as_failure sets the cause

    asked = RETRIES_WHEN_ASKED if call.options.retry and operation.repeatable else 0
    return await retrying(operation.name, operation.retries or asked, attempt)
