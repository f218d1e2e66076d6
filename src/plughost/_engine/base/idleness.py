import asyncio
from collections.abc import Callable
from time import monotonic


class IdleTimer:
    """Calls `on_idle` once, when something has not been used for so many seconds."""

    def __init__(
        self, seconds: float | None, is_busy: Callable[[], bool], on_idle: Callable[[], None]
    ) -> None:
        """With None for `seconds`, it never does."""
        self._seconds = seconds
        self._is_busy = is_busy
        self._on_idle = on_idle
        self._used_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self.note_use()
        if self._seconds:
            self._look(self._seconds)

    def note_use(self) -> None:
        """As a use ends. It sets no timer, which would cost each call more than this."""
        self._used_at = monotonic()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _look(self, seconds: float) -> None:
        left = seconds if self._is_busy() else self._used_at + seconds - monotonic()
        if left > 0:
            self._timer = asyncio.get_running_loop().call_later(left, self._look, seconds)
        else:
            self._on_idle()
