"""Letting a plugin set signal handlers while it loads, which only the main thread may do.

In the host, a plugin is imported on another thread, so that a slow import stalls no call and a
stuck one can be given up on. So for that time `signal.signal` is passed on to the main thread,
if that is one of the host's: it runs the event loop, or waits in a `Workbench`.
"""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any, ClassVar, NamedTuple, Self

from plughost._engine.base.signals import STOP_SIGNALS
from plughost._engine.base.threads import is_main_thread, settle

_Job = Callable[[], None]
_PATIENCE_SECONDS = 5
# On Windows no signal ends a wait for a lock, so Ctrl-C is seen only between two waits.
_LONGEST_WAIT = 0.05 if sys.platform == "win32" else None

_send_to_main: ContextVar[Callable[[_Job], object] | None] = ContextVar("to_main", default=None)
"""Set while a plugin loads. It gives something true if the job was sent."""
_set_handler = signal.signal
_swaps: dict[int, tuple[Any, Any]] = {}
"""For each signal, the handler that a plugin last set, and the program's own from before that."""
_loads = 0
_counting = threading.Lock()


class Waiter:
    """A thread that waits for the host. Enter it before the work begins."""

    on_main: ClassVar["Waiter | None"] = None

    def __enter__(self) -> Self:
        self.jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._outer = Waiter.on_main
        if is_main_thread():
            Waiter.on_main = self
        return self

    def __exit__(self, *exception: object) -> None:
        if Waiter.on_main is self:
            Waiter.on_main = self._outer
            while not self.jobs.empty():
                if job := self.jobs.get():
                    job()

    def wait(self) -> None:
        while job := self._next_job():
            job()

    def wake(self) -> None:
        self.jobs.put(None)

    def _next_job(self) -> _Job | None:
        while True:
            try:
                return self.jobs.get(timeout=_LONGEST_WAIT)
            except Empty:
                continue


@contextmanager
def signals_allowed() -> Iterator[None]:
    """Let this task, and the threads that it hands work to, set signal handlers."""
    global _loads
    if is_main_thread():
        _send_to_main.set(asyncio.get_running_loop().call_soon_threadsafe)
    else:
        _send_to_main.set(_send_to_waiter)
    with _counting:
        if signal.signal is _set_handler:  # or else another library has replaced it
            signal.signal = _signal
        _loads += 1
    try:
        yield
    finally:
        _send_to_main.set(None)
        with _counting:
            _loads -= 1
            if not _loads and signal.signal is _signal:
                signal.signal = _set_handler


def _send_to_waiter(job: _Job) -> bool:
    if waiter := Waiter.on_main:
        waiter.jobs.put(job)
    return waiter is not None


def _signal(signalnum: int, handler: Any) -> Any:
    """`signal.signal`, to any code but that of a plugin which is loading."""
    if (send := _send_to_main.get()) and not is_main_thread():
        future: Future[Any] = Future()
        if send(lambda: settle(future, lambda: _set_for_plugin(signalnum, handler))):
            wait([future], _PATIENCE_SECONDS)
        if not future.cancel():  # or else the main thread is not, or no longer, waiting
            return future.result()
    return _set_handler(signalnum, handler)


class _Both(NamedTuple):
    """A plugin may hear that the program is to stop, but may not keep it from stopping."""

    plugins: Any
    programs: Any

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if callable(self.plugins):
            self.plugins(number, frame)
        self.programs(number, frame)


def _set_for_plugin(number: int, handler: Any) -> Any:
    present = signal.getsignal(number)
    programs = present.programs if isinstance(present, _Both) else present
    if number in _swaps and _swaps[number][0] is present:
        programs = _swaps[number][1]
    is_put_back = handler is programs or isinstance(handler, _Both)
    if number in STOP_SIGNALS and callable(programs) and not is_put_back:
        handler = _Both(handler, programs)
    previous = _set_handler(number, handler)
    _swaps[number] = signal.getsignal(number), programs
    return previous
