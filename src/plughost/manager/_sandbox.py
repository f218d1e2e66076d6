import asyncio
from collections.abc import Awaitable
from time import perf_counter
from typing import TypeVar

from plughost._engine.base.deadlines import DeadlineExpired, within
from plughost._engine.base.explaining import StrayCancellation
from plughost.manager._standalone import HostView

Result = TypeVar("Result")


class ExecutionSandbox(HostView):
    """An execution sandbox limits how long a call may take, and logs slow calls.

    It limits nothing but time. To confine a plugin's code, use the `isolation` setting.

    Args:
        hard_timeout_sec: The first value of `hard_timeout`.
        log_slow_threshold: The first value of `slow_threshold`.

    Attributes:
        slow_threshold: A call that takes more than this many seconds is logged as a warning.
    """

    def __init__(self, hard_timeout_sec: float = 60.0, log_slow_threshold: float = 5.0) -> None:
        self.hard_timeout = hard_timeout_sec
        self.slow_threshold = log_slow_threshold

    @property
    def hard_timeout(self) -> float:
        """A call may take at most this many seconds. The value must be above 0."""
        return self._host.options.controls.hard_timeout

    @hard_timeout.setter
    def hard_timeout(self, seconds: float) -> None:
        if not seconds > 0:
            raise ValueError(f"The hard timeout must be above 0 seconds, not {seconds!r}.")
        self._host.options.controls.hard_timeout = seconds

    async def run(self, coro: Awaitable[Result], plugin_name: str = "?") -> Result:
        """Await `coro` under the hard timeout, and return its result.

        Its own exceptions pass through. `plugin_name` appears in the error and in the log.

        Raises:
            TimeoutError: The hard timeout has passed.
        """

        async def work() -> Result:
            return await coro

        started = perf_counter()
        try:
            return await within(self.hard_timeout, work())
        except DeadlineExpired as error:
            raise TimeoutError(f"{plugin_name!r} {error}.") from None
        except StrayCancellation as error:
            raise asyncio.CancelledError from error.__cause__
        finally:
            self._warn_if_slow(plugin_name, perf_counter() - started)

    def _warn_if_slow(self, name: str, seconds: float) -> None:
        if seconds > self.slow_threshold:
            self._host.identity.log.warning("%r was slow: it took %.2f s.", name, seconds)
