import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from plughost.contract._errors import ErrorCode, PluginError

Result = TypeVar("Result")

# A refusal would only be repeated, and a call lost with its worker must not run again unseen.
_WORTH_RETRYING = (ErrorCode.PLUGIN_ERROR, ErrorCode.TIMEOUT)
log = logging.getLogger(__name__)


async def retrying(name: str, retries: int, attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Await `attempt()`, and after a failure try again in 1, 2, 4, … seconds."""
    for number in range(retries):
        try:
            return await attempt()
        except PluginError as error:
            if error.code not in _WORTH_RETRYING:
                raise
            log.warning("%r failed (%s); retry %d of %d.", name, error.code, number + 1, retries)
        await asyncio.sleep(2**number)
    return await attempt()
