"""Running a coroutine on another thread while its event loop sleeps.

Waking a thread costs several times what a call does. So a thread may borrow a loop that has nothing
to do, and run a coroutine itself, as a *guest*. One lock lets either the loop or one guest run, so
the code needs no locks of its own.

A guest has no task. It can wait only for an `Errand`, and only for a moment. For anything else it
must `join_loop` first, and from then on it is an ordinary task, which can be timed out.
"""

import asyncio
import inspect
import signal
import sys
import threading
import types
from _signal import getsignal  # type: ignore[import-not-found]
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import CancelledError
from contextlib import suppress
from contextvars import Context
from functools import partial
from threading import get_ident
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")

PATIENCE_SECONDS = 0.005
"""How long a guest waits. After that, waking the loop adds little to its call."""

_HANDLED_BY_PROGRAMS = [
    int(getattr(signal, f"SIG{name}", signal.SIGINT))
    for name in ("INT", "TERM", "HUP", "QUIT", "ALRM", "USR1", "USR2")
]
_HARMLESS = [int(signal.SIG_DFL), int(signal.SIG_IGN), signal.default_int_handler, None]


class Errand(partial[None]):
    """Work outside the loop. It is given a function, to call from any thread when it is done."""

    __slots__ = ()

    def __await__(self) -> Generator["Errand", None, None]:
        """For a guest. It may come back as a task, with the errand under way or not even begun."""
        yield self


_own = threading.local()
_guests: set[int] = set()
"""The threads that are in a step of a guest."""


def is_guest() -> bool:
    return get_ident() in _guests


@types.coroutine
def join_loop() -> Generator[None, None, None]:
    if get_ident() in _guests:
        yield


class SharedLoop:
    """An event loop that guests may borrow. Make this on its thread, before it runs."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        # An RLock knows its owner, so it can be released without knowing whether it was taken.
        self._lock = threading.RLock()
        self._is_asleep = False
        # Other loops wait in C, or do some of their work inside that wait.
        if isinstance(loop, asyncio.SelectorEventLoop) and sys.platform != "win32":
            self._lock.acquire()
            selector = loop._selector  # type: ignore[attr-defined]
            selector.select = partial(self._sleep, selector.select)
            _own.shared = self

    @staticmethod
    def of_this_thread() -> "SharedLoop | None":
        return getattr(_own, "shared", None)

    def borrow(self, function: Callable[[], Result]) -> Result | None:
        """Call `function` as if on the loop, if that is asleep. This thread must run no loop."""
        loop: Any = self.loop
        try:
            if not (self._is_asleep and self._lock.acquire(False)):
                return None
            timers = len(loop._scheduled)
            asyncio._set_running_loop(loop)
            try:
                return function()
            finally:
                if loop._ready or len(loop._scheduled) != timers:
                    loop.call_soon_threadsafe(bool)  # it would sleep through them
                asyncio._set_running_loop(None)
                self._lock.release()
        except KeyboardInterrupt:  # it can come between any two of those lines
            with suppress(RuntimeError):
                self._lock.release()
            asyncio._set_running_loop(None)
            _guests.discard(get_ident())
            loop.call_soon_threadsafe(bool)
            raise

    def _sleep(self, select: Callable[[float | None], Any], seconds: float | None) -> Any:
        if seconds == 0 or self.loop.get_debug():
            return select(seconds)
        self._is_asleep = True
        self._lock.release()
        try:
            return select(seconds)
        finally:
            # First, or a thread that calls without a pause would keep the loop waiting.
            self._is_asleep = False
            self._lock.acquire()


class Guest(Generic[Result]):
    __slots__ = ("_context", "_has_ended", "_result", "_shared", "_task", "is_given_up", "work")

    def __init__(
        self, shared: SharedLoop, work: Coroutine[Any, Any, Result], context: Context
    ) -> None:
        self.work = work
        self._shared = shared
        self._context = context
        self._has_ended = self.is_given_up = False
        self._task: asyncio.Task[Result] | None = None

    def result(self) -> Result:
        if self._task is None:
            return self._result
        if self._task.cancelled():  # asyncio's own kind would cancel a task that the caller is in
            raise CancelledError
        return self._task.result()

    def run_here(self) -> bool:
        """Take it as far as this thread can, and say whether it has ended. If not, `adopt` it."""
        if threading.current_thread() is threading.main_thread():
            # A signal's handler can raise anything, or call the host, in the middle of any line.
            # The call path would take its `sys.exit()` for a plugin's. It knows only Ctrl-C.
            for number in _HANDLED_BY_PROGRAMS:
                if getsignal(number) not in _HARMLESS:
                    return False
        done = threading.Lock()
        done.acquire()
        while errand := self._shared.borrow(self._step):
            errand(done.release)
            if not done.acquire(True, PATIENCE_SECONDS):
                break
        return self._has_ended

    def start(self, then: Callable[[], object] = bool) -> None:
        """On the loop, outside any task. The thread that does its errand takes it further.

        If it ends there, that thread calls `then`.
        """
        if errand := self._step():
            errand(partial(self._go_on, then))
        else:
            self.adopt()

    def adopt(self, on_done: Callable[[object], None] | None = None) -> asyncio.Task[Result] | None:
        """On the loop: make it a task, unless it is one or has ended."""
        if self._task is None and not self._has_ended:
            self._task = self._shared.loop.create_task(self.work, context=self._context)
            if on_done:
                self._task.add_done_callback(on_done)
        return self._task

    def cancel(self) -> None:
        """On the loop."""
        if task := self.adopt():
            # Soon, not now: a task that is cancelled before its first step would not clean up.
            self._shared.loop.call_soon(task.cancel)

    def _go_on(self, then: Callable[[], object]) -> None:
        if errand := self._shared.borrow(self._step):
            errand(partial(self._go_on, then))
        elif self._has_ended:
            then()
        else:
            self._shared.loop.call_soon_threadsafe(self.adopt)

    def _step(self) -> Errand | None:
        if self._task:
            return None
        _guests.add(thread := get_ident())
        try:
            return self._context.run(self.work.send, None)  # type: ignore[no-any-return]
        except StopIteration as finished:
            self._result: Result = finished.value
            self._has_ended = True
            return None
        except BaseException:  # Ctrl-C may have come just before the step, or just after it
            self._has_ended = inspect.getcoroutinestate(self.work) == inspect.CORO_CLOSED
            raise
        finally:
            _guests.discard(thread)
