"""Running a coroutine on another thread while its event loop sleeps.

Waking a thread costs several times what a call does. So a thread may borrow a loop that has nothing
to do, and run a coroutine itself, as a *guest*. One lock lets either the loop or one guest run, so
the code needs no locks of its own.

A guest has no task. It can wait only for an `Errand`, and only for a moment. For anything else it
must `join_loop` first, and from then on it is an ordinary task, which can be timed out.
"""

import _signal  # type: ignore[import-not-found]
import asyncio
import inspect
import signal
import sys
import threading
import types
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import CancelledError
from contextvars import copy_context
from functools import partial
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")

PATIENCE_SECONDS = 0.005
"""How long a guest waits. After that, waking the loop adds little to its call."""

_HANDLED_BY_PROGRAMS = [
    int(getattr(signal, f"SIG{name}", signal.SIGINT))
    for name in ("INT", "TERM", "HUP", "QUIT", "ALRM", "USR1", "USR2")
]


class Errand(partial[None]):
    """Work outside the loop. It is given a function, to call from any thread when it is done."""


def running_task() -> asyncio.Task[Any] | None:
    loop = asyncio._get_running_loop()
    return asyncio.current_task(loop) if loop else None


def is_guest() -> bool:
    """Ask this only in a coroutine."""
    loop = asyncio._get_running_loop()
    return loop is not None and asyncio.current_task(loop) is None


@types.coroutine
def join_loop() -> Generator[None, None, None]:
    if is_guest():
        yield


@types.coroutine
def run_errand(errand: Errand) -> Generator[Errand, None, None]:
    """For a guest. It may come back as a task, with the errand under way or not even begun."""
    yield errand


class SharedLoop:
    """An event loop that guests may borrow. Make this on its thread, before it runs."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        # An RLock knows its owner, so it can be released without knowing whether it was taken.
        self.lock = threading.RLock()
        self.is_asleep = False
        # Other loops wait in C, or do some of their work inside that wait.
        if isinstance(loop, asyncio.SelectorEventLoop) and sys.platform != "win32":
            self.lock.acquire()
            selector = loop._selector  # type: ignore[attr-defined]
            selector.select = partial(self._sleep, selector.select)

    def _sleep(self, select: Callable[[float | None], Any], seconds: float | None) -> Any:
        if seconds == 0 or self.loop.get_debug():
            return select(seconds)
        self.is_asleep = True
        self.lock.release()
        try:
            return select(seconds)
        finally:
            # First, or a thread that calls without a pause would keep the loop waiting.
            self.is_asleep = False
            self.lock.acquire()


class Guest(Generic[Result]):
    __slots__ = ("_context", "_has_ended", "_result", "_shared", "_task", "is_given_up", "work")

    def __init__(self, shared: SharedLoop, work: Coroutine[Any, Any, Result]) -> None:
        self._shared = shared
        self.work = work
        self._context = copy_context()
        self._has_ended = self.is_given_up = False
        self._task: asyncio.Task[Result] | None = None

    @property
    def result(self) -> Result:
        if self._task is None:
            return self._result
        if self._task.cancelled():  # asyncio's own kind would cancel a task that the caller is in
            raise CancelledError
        return self._task.result()

    def run_here(self) -> bool:
        """Take it as far as this thread can, and say whether it has ended. If not, `adopt` it."""
        if asyncio._get_running_loop() or _may_be_interrupted():
            return False
        try:
            while errand := self._borrow_and_step():
                done = threading.Lock()
                done.acquire()
                errand(done.release)
                if not done.acquire(timeout=PATIENCE_SECONDS):
                    break
        except KeyboardInterrupt:  # it may have cut the first try at this short
            self._give_back()
            raise
        return self._has_ended

    def start(self) -> None:
        """On the loop, outside any task. The thread that finishes its errand takes it further."""
        if errand := self._step():
            errand(self._go_on)
        else:
            self.adopt()

    def adopt(self, on_done: Callable[[object], None] | None = None) -> None:
        """On the loop: make it a task, unless it is one or has ended."""
        if self._task is None and not self._has_ended:
            self._task = self._shared.loop.create_task(self.work, context=self._context)
            if on_done:
                self._task.add_done_callback(on_done)

    def cancel(self) -> None:
        """On the loop."""
        self.adopt()
        if self._task:
            # Soon, not now: a task that is cancelled before its first step would not clean up.
            self._shared.loop.call_soon(self._task.cancel)

    def _go_on(self) -> None:
        self._borrow_and_step()
        if not self._has_ended:
            self._shared.loop.call_soon_threadsafe(self.adopt)

    def _borrow_and_step(self) -> Errand | None:
        shared = self._shared
        loop: Any = shared.loop
        try:
            if not (shared.is_asleep and shared.lock.acquire(blocking=False)):
                return None
            timers = len(loop._scheduled)
            asyncio._set_running_loop(loop)
            try:
                return None if self._task else self._step()
            finally:
                if loop._ready or len(loop._scheduled) != timers:
                    loop.call_soon_threadsafe(bool)  # it would sleep through them
        finally:
            self._give_back()

    def _give_back(self) -> None:
        asyncio._set_running_loop(None)
        try:  # noqa: SIM105 (`suppress` would cost every call more than this does)
            self._shared.lock.release()
        except RuntimeError:
            pass

    def _step(self) -> Errand | None:
        try:
            errand: Errand | None = self._context.run(self.work.send, None)
        except StopIteration as finished:
            self._result: Result = finished.value
            self._has_ended = True
            return None
        except BaseException:  # Ctrl-C may have come just before the step, or just after it
            self._has_ended = inspect.getcoroutinestate(self.work) == inspect.CORO_CLOSED
            raise
        return errand


def _may_be_interrupted() -> bool:
    """A signal's handler can raise anything or call the host, in the middle of any line.

    The call path would take its `sys.exit()` for a plugin's. It knows only Ctrl-C for what it is.
    """
    if threading.get_ident() != threading.main_thread().ident:
        return False
    # Not `signal.getsignal`, which takes longer than a whole call for these few.
    handlers = map(_signal.getsignal, _HANDLED_BY_PROGRAMS)
    return any(one is not signal.default_int_handler for one in filter(callable, handlers))
