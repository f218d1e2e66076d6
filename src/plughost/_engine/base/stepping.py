"""A thread or a task for one generator, which is stopped only where that is safe.

A generator is best closed at a `yield`, but one that waits may never reach the next. So its step is
interrupted, though never in a clean-up, which it may have begun before anyone asked it to stop.
"""

import ast
import asyncio
import contextvars
import gc
import linecache
import operator
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache, partial
from itertools import compress, starmap
from types import CodeType, FrameType
from typing import Any

from plughost._engine.base.threads import fit_to_raise

_LOOK_SECONDS = 0.05
_Ending = tuple[Any, BaseException | None]


class _Stepper:
    _patience = 0.0
    """How long a step may take to end by itself."""

    def __init__(self, package: str, on_stop: Callable[[], None]) -> None:
        """`package` is that of the generator's own code."""
        self.must_stop = False
        self._package = package
        self._on_stop = on_stop

    async def _outcome(self, ended: asyncio.Future[_Ending]) -> Any:
        """If this is cancelled, it waits for the work to end, unless it is cancelled again.

        An exception from the work then takes the place of the cancellation, as it would in a task.
        """
        try:
            result, error = await asyncio.shield(ended)
        except asyncio.CancelledError:
            self.must_stop = True
            self._on_stop()
            await asyncio.wait([ended], timeout=self._patience)
            while not ended.done() and not self._interrupt():
                await asyncio.wait([ended], timeout=_LOOK_SECONDS)
            _, error = await ended
            if not isinstance(error, Exception):
                raise
        finally:
            ended.cancel()
        if error is None:
            return result
        raise fit_to_raise(error)

    def _interrupt(self) -> bool:
        """False if that is not safe just now."""
        raise NotImplementedError

    def _is_own(self, frame: FrameType) -> bool:
        return str(frame.f_globals.get("__name__")).partition(".")[0] == self._package

    def _cleans_up(self, frames: Iterable[FrameType]) -> bool:
        return any(
            frame.f_code.co_name in ("__exit__", "__aexit__")
            or (self._is_own(frame) and frame.f_lineno in _lines_of_finally(frame.f_code))
            for frame in frames
        )


class OwnTask(_Stepper):
    _stepping: AsyncIterator[Any] | None = None

    async def run(self, name: str, work: Callable[[], Awaitable[Any]]) -> Any:
        async def perform() -> _Ending:
            try:
                return await work(), None
            except BaseException as error:  # SystemExit would end the loop
                return None, error

        self._task = asyncio.create_task(perform(), name=name)
        return await self._outcome(self._task)

    async def step(self, items: AsyncIterator[Any]) -> Any:
        self._stepping = items
        try:
            return await anext(items)
        finally:
            self._stepping = None

    def _interrupt(self) -> bool:
        if self._stepping is None or self._cleans_up(_awaiting(self._stepping)):
            return False
        return self._task.cancel()


class OwnThread(_Stepper):
    _patience = 0.25

    def __init__(self, package: str, on_stop: Callable[[], None]) -> None:
        super().__init__(package, on_stop)
        self._lock = threading.Lock()
        self._stepping: int | None = None

    async def run(self, name: str, work: Callable[[], Any]) -> Any:
        ending: Future[_Ending] = Future()
        ending.set_running_or_notify_cancel()

        def perform() -> None:
            try:
                ending.set_result((work(), None))
            except BaseException as error:
                ending.set_result((None, error))

        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(perform,), name=name, daemon=True).start()
        return await self._outcome(asyncio.wrap_future(ending))

    def step(self, items: Iterator[Any]) -> Any:
        self._stepping = threading.get_ident()
        try:
            return next(items)
        finally:
            with self._lock:
                self._stepping = None

    def _interrupt(self) -> bool:
        """Only in its own code: a library, such as logging, could be left holding a lock."""
        with self._lock:
            thread = self._stepping
            if thread is None or not self._is_own(top := sys._current_frames()[thread]):
                return False
            line, frames = top.f_lineno, (frame for frame, _ in traceback.walk_stack(top))
            return not self._cleans_up(frames) and _raise_at(thread, top, line)


def _raise_at(thread: int, frame: FrameType, line: int) -> bool:
    """Raise `GeneratorExit` in a thread as soon as it runs Python, if it is still at that place."""
    import ctypes

    signal, error = ctypes.pythonapi.PyThreadState_SetAsyncExc, ctypes.py_object(GeneratorExit)
    # Made of C functions alone, so that no thread can run between the look and the signal.
    tops = map(operator.itemgetter(thread), starmap(sys._current_frames, [()]))
    places = map(operator.attrgetter("f_code", "f_lineno"), tops)
    errors = compress([error], map(operator.eq, places, [(frame.f_code, line)]))
    if not any(map(partial(signal, ctypes.c_ulong(thread)), errors)):
        return False
    if sys.version_info < (3, 13):
        # Until some thread has taken such an exception, all that run under a debugger hang.
        with suppress(GeneratorExit):
            signal(ctypes.c_ulong(threading.get_ident()), error)
    return True


def _awaiting(link: Any) -> Iterator[FrameType]:
    """The frames of an async generator, and of all that it waits for."""
    while frame := getattr(link, "ag_frame", None) or getattr(link, "cr_frame", None):
        yield frame
        link = getattr(link, "ag_await", None) or getattr(link, "cr_await", None)
        if type(link).__name__ == "async_generator_asend":  # it does not name its generator
            link = gc.get_referents(link)[0]


@lru_cache(256)
def _lines_of_finally(code: CodeType) -> frozenset[int]:
    """In its file. Bytecode does not tell, since it has a plain copy of each `finally`."""
    linecache.checkcache(code.co_filename)
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(code.co_filename))))
    except (SyntaxError, ValueError):  # it is being edited
        return frozenset()
    statements = (statement for node in nodes for statement in getattr(node, "finalbody", ()))
    return frozenset(n for one in statements for n in range(one.lineno, one.end_lineno + 1))
