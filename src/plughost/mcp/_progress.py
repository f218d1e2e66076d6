"""A handler's progress, carried from its own thread to the client."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcp.server.session import ServerSession

from plughost._engine.base.wording import clipped, encodable

_MOST_WAITING = 32
_MOST_CHARS = 1000
_SENT_AT_ONCE = 10
_SECONDS_BETWEEN_THE_REST = 0.1


class Progress:
    """The first reports are sent as they come. After those, only the newest is, at intervals."""

    def __init__(self, session: ServerSession, mask: Callable[[str], str]) -> None:
        self._session = session
        self._mask = mask
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[tuple[float, float | None, str]] = deque(maxlen=_MOST_WAITING)
        self._wake_up = asyncio.Event()
        self._reached = -math.inf
        self._sent = 0

    def report(self, progress: float, total: float | None, message: str) -> None:
        """May be called from any thread, even after the call has ended."""
        self._waiting.append((progress, total, message))
        if not self._wake_up.is_set():
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._wake_up.set)

    async def relay_until(self, call: asyncio.Task[Any]) -> None:
        """Send the reports, the last of them before the call's result can go out."""
        call.add_done_callback(lambda _: self._wake_up.set())
        finished = False
        while not finished:
            await self._wake_up.wait()
            self._wake_up.clear()
            finished = call.done()
            for left in reversed(range(len(self._waiting))):
                report = self._waiting.popleft()
                if self._sent < _SENT_AT_ONCE or not left:
                    await self._send(*report)
            if self._sent >= _SENT_AT_ONCE:
                await asyncio.wait([call], timeout=_SECONDS_BETWEEN_THE_REST)

    async def _send(self, progress: float, total: float | None, message: str) -> None:
        # The protocol wants progress to rise with each report, and JSON has no infinity.
        if self._reached < progress < math.inf:
            self._reached = progress
            self._sent += 1
            total = total if total is not None and math.isfinite(total) else None
            text = encodable(clipped(self._mask(message), _MOST_CHARS))
            await self._session.report_progress(progress, total, text or None)
