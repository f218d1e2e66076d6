"""A thread for one long piece of work, which can be told to stop."""

import asyncio
import contextvars
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from plughost._engine.base.threads import fit_to_raise

_PATIENCE_SECONDS = 0.25


class OwnThread:
    def __init__(self, name: str, on_stop: Callable[[], None]) -> None:
        self.must_stop = False
        self._name = name
        self._on_stop = on_stop
        self._lock = threading.Lock()
        self._interruptible: int | None = None

    async def run(self, work: Callable[[], Any]) -> Any:
        """If this is cancelled, it waits for `work` to end, unless it is cancelled again.

        An exception from `work` then takes the place of the cancellation, as it would in a task.
        """
        ending: Future[tuple[Any, BaseException | None]] = Future()
        ending.set_running_or_notify_cancel()

        def perform() -> None:
            try:
                ending.set_result((work(), None))
            except BaseException as error:
                ending.set_result((None, error))

        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(perform,), name=self._name, daemon=True).start()
        ended = asyncio.wrap_future(ending)
        try:
            result, error = await asyncio.shield(ended)
        except asyncio.CancelledError:
            self.must_stop = True
            self._on_stop()
            try:
                await asyncio.wait([ended], timeout=_PATIENCE_SECONDS)
            finally:
                self._interrupt()
            _, error = await ended
            if not isinstance(error, Exception):
                raise
        if error is None:
            return result
        raise fit_to_raise(error)

    def interruptibly(self, step: Callable[[], Any]) -> Any:
        """On the thread. If `step` goes on after a stop, `GeneratorExit` is raised within it.

        A generator that polls, as for a log's next line, may never reach another `yield`.
        """
        self._interruptible = threading.get_ident()
        try:
            return step()
        finally:
            with self._lock:  # an interruption that comes late lands here, not in the clean-up
                self._interruptible = None

    def _interrupt(self) -> None:
        with self._lock:
            if self._interruptible is not None:
                _raise_in(self._interruptible)


def _raise_in(thread: int) -> None:
    """It takes effect at the thread's next line of Python, as Ctrl-C does."""
    import ctypes

    signal, error = ctypes.pythonapi.PyThreadState_SetAsyncExc, ctypes.py_object(GeneratorExit)
    this_thread = ctypes.c_ulong(threading.get_ident())
    with suppress(GeneratorExit):
        signal(ctypes.c_ulong(thread), error)
        if sys.version_info < (3, 13):
            # Until some thread has taken such an exception, all that run under a debugger hang.
            signal(this_thread, error)
