"""Running quick rows of a plain function one after another, on the thread that calls it.

Handing a row to a thread and back costs more than such a row does. In a sprint, that thread borrows
the event loop between two rows, and so goes on by itself. After a moment the sprint becomes a task,
so a row that is slow has its deadline, and the other rows need not wait for it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from time import perf_counter

from plughost._engine.base.guests import PATIENCE_SECONDS, Guest, SharedLoop

_QUICK_SECONDS = 0.0001
_MOST_CREDIT_SECONDS = 0.05
_ROWS_BETWEEN_TRIES = 10_000


class Sprints:
    def __init__(self, shared: SharedLoop, on_end: Callable[[asyncio.Task[None] | None], None]):
        """`on_end` gets the sprint's task if a row is still running, and None once it is done."""
        self.rows = 0
        """The number of rows that have run, which the batch keeps up to date."""
        self._shared = shared
        self._on_end = on_end
        self._running: tuple[Guest[None], asyncio.TimerHandle] | None = None
        self._began = (0.0, 0)
        self._credit = 0.0
        """The time that quick rows have saved, so that one pause does not end all sprints."""
        self._next_try = 0

    @property
    def is_running(self) -> bool:
        return self._running is not None

    @property
    def is_worthwhile(self) -> bool:
        return self.rows >= self._next_try

    def start(self, run_rows: Callable[[], Awaitable[None]]) -> None:
        """Start a sprint. `run_rows` must keep running rows only while `is_guest()` is true."""

        async def sprint() -> None:
            try:
                await run_rows()
            finally:
                if self._running and self._running[0] is guest:
                    self.end(has_finished=True)
                else:
                    self._on_end(None)

        loop, guest = self._shared.loop, Guest(self._shared, sprint(), copy_context())
        self._running = guest, loop.call_later(PATIENCE_SECONDS, self.end)
        self._began = perf_counter(), self.rows
        loop.call_soon(guest.start)

    def end(self, *, has_finished: bool = False) -> None:
        if self._running is None:
            return
        (guest, timer), self._running = self._running, None
        timer.cancel()
        began, rows = self._began
        saved = (self.rows - rows) * _QUICK_SECONDS - (perf_counter() - began)
        self._credit = min(self._credit + saved, _MOST_CREDIT_SECONDS)
        if self._credit < -PATIENCE_SECONDS / 2:
            self._credit, self._next_try = 0, self.rows + _ROWS_BETWEEN_TRIES
        self._on_end(None if has_finished else guest.adopt())
