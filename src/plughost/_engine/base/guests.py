"""Running a coroutine on another thread while its event loop sleeps.

Waking a thread costs several times what a call does. So a thread may borrow a loop that has nothing
to do, and run a coroutine itself, as a *guest*. One lock lets either the loop or one guest run, so
the code needs no locks of its own.

A guest has no task. It can wait only for an `Errand`, and only for a moment. For anything else it
must `join_loop` first, and from then on it is an ordinary task, which can be timed out.
"""

import asyncio
import sys
import threading
import types
from collections.abc import Callable, Coroutine, Generator, Sized
from concurrent.futures import CancelledError
from contextvars import Context
from functools import partial
from threading import get_ident
from typing import Any, Generic, TypeVar

from plughost._engine.base.interrupts import with_ctrl_c_deferred

Result = TypeVar("Result")

PATIENCE_SECONDS = 0.005
"""How long a guest waits. After that, waking the loop adds little to its call."""


class Errand(partial[None]):
    """Work outside the loop. It is given a function, to call from any thread when it is done."""

    __slots__ = ()

    def __await__(self) -> Generator["Errand", None, None]:
        """For a guest. It may come back as a task, with the errand under way or not even begun."""
        yield self


_own = threading.local()
_guests: dict[int, "Guest[Any]"] = {}
"""By the thread that is in a step of it."""


def current_guest() -> "Guest[Any] | None":
    return _guests.get(get_ident())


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
        self._lock = threading.Lock()
        self.is_asleep = False
        # Other loops wait in C, or do some of their work inside that wait.
        is_plain = isinstance(loop, asyncio.SelectorEventLoop) and sys.platform != "win32"
        # gevent replaces this function, and its threads share one running loop.
        if is_plain and isinstance(threading.get_ident, types.BuiltinFunctionType):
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
        if not (self.is_asleep and self._lock.acquire(False)):
            return None
        timers = len(loop._scheduled)
        try:
            asyncio._set_running_loop(loop)
            return function()
        finally:
            if loop._ready or len(loop._scheduled) != timers:
                loop.call_soon_threadsafe(bool)  # it would sleep through them
            asyncio._set_running_loop(None)
            self._lock.release()

    def _sleep(self, select: Callable[[float | None], Any], seconds: float | None) -> Any:
        if seconds == 0 or self.loop.get_debug():
            return select(seconds)
        self.is_asleep = True
        self._lock.release()
        try:
            return select(seconds)
        finally:
            # First, or a thread that calls without a pause would keep the loop waiting.
            self.is_asleep = False
            self._lock.acquire()


class Guest(Generic[Result]):
    __slots__ = (
        "_context",
        "_error",
        "_has_ended",
        "_result",
        "_shared",
        "_task",
        "is_given_up",
        "loop",
        "work",
    )

    def __init__(
        self, shared: SharedLoop, work: Coroutine[Any, Any, Result], context: Context
    ) -> None:
        self.work = work
        self.loop = shared.loop
        self._shared = shared
        self._context = context
        self._has_ended = self.is_given_up = False
        self._task: asyncio.Task[Result] | None = None
        self._error: BaseException | None = None
        self._result: Result

    def gave_up(self) -> bool:
        return self.is_given_up

    def result(self) -> Result:
        if self._error:
            raise self._error
        return self._result

    def run_here(self) -> bool:
        """Take it as far as this thread can, and say whether it has ended. If not, `adopt` it."""
        if not self._shared.is_asleep:
            return False
        if threading.current_thread() is threading.main_thread():
            return with_ctrl_c_deferred(self._run_here)
        return self._run_here(())

    def _run_here(self, presses: Sized) -> bool:
        done = threading.Lock()
        done.acquire()
        while not presses and (errand := self._shared.borrow(self._step)):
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

    def adopt(self, on_done: Callable[[], None] | None = None) -> asyncio.Task[Result] | None:
        """On the loop: make it a task, unless it is one or has ended."""
        if self._task is None and not self._has_ended:
            self._task = self.loop.create_task(self.work, context=self._context)
            if on_done:
                self._task.add_done_callback(partial(self._take_outcome, on_done))
        return self._task

    def cancel(self) -> None:
        """On the loop."""
        if task := self.adopt():
            # Soon, not now: a task that is cancelled before its first step would not clean up.
            self.loop.call_soon(task.cancel)

    def _take_outcome(self, on_done: Callable[[], None], task: asyncio.Task[Result]) -> None:
        # A task runs code as it is freed. On the main thread, that would swallow a Ctrl-C.
        self._has_ended, self._task = True, None
        # asyncio's own kind of error would cancel a task that the caller is in.
        self._error = CancelledError() if task.cancelled() else task.exception()
        if self._error is None:
            self._result = task.result()
        on_done()

    def _go_on(self, then: Callable[[], object]) -> None:
        if errand := self._shared.borrow(self._step):
            errand(partial(self._go_on, then))
        elif self._has_ended:
            then()
        else:
            self.loop.call_soon_threadsafe(self.adopt)

    def _step(self) -> Errand | None:
        if self._task:
            return None
        _guests[thread := get_ident()] = self
        try:
            return self._context.run(self.work.send, None)  # type: ignore[no-any-return]
        except StopIteration as finished:
            self._result = finished.value
            self._has_ended = True
            return None
        except BaseException:
            self._has_ended = True
            raise
        finally:
            del _guests[thread]
