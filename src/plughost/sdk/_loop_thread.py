import asyncio
import logging
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import Any, TypeVar
from weakref import WeakSet

from plughost._engine.base.cancellation import GaveUp
from plughost._engine.base.explaining import explain
from plughost._engine.base.guests import Guest, SharedLoop, is_guest
from plughost._engine.base.main_thread import Waiter
from plughost._engine.base.secrets import mask_all
from plughost._engine.base.threads import DaemonExecutor, after_fork, settle

Result = TypeVar("Result")
_FINALIZING_SECONDS = 2


class LoopThread:
    """An event loop on a thread. It lasts as long as the workbench, for plugins' async clients."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self.was_forked = False
        _loops.add(self)
        self._accepting = threading.RLock()  # a finalizer may run while it is held
        self._stopped = False
        # On Windows, a loop made on the main thread would take over the application's signals.
        made: Future[SharedLoop] = Future()
        name = f"{log.name} loop"
        self._thread = threading.Thread(target=self._run, args=(made,), name=name, daemon=True)
        self._thread.start()
        self._shared = made.result()
        self._loop = self._shared.loop

    @property
    def is_current(self) -> bool:
        """Whether the calling thread is the loop's own, or has borrowed the loop."""
        return threading.current_thread() is self._thread or (
            is_guest() and asyncio.get_running_loop() is self._loop
        )

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Await `work` on the loop, and block until it is done. Ctrl-C cancels it."""
        try:
            self._require_usable()
        except RuntimeError:
            work.close()
            raise
        return self._finish(Guest(self._shared, work, copy_context()), may_run_here=False)

    def call(
        self, make: Callable[[GaveUp], Coroutine[Any, Any, Result]], as_guest: bool = True
    ) -> Result:
        """Like `run`, but with `as_guest` the work may start on the caller's own thread.

        `make` gets a function that says whether this caller has given up, so that the work can
        tell the caller's cancellation from one that a plugin caused.
        """
        is_in_a_loop = asyncio._get_running_loop() is not None
        if is_in_a_loop or self.was_forked:
            self._require_usable()
        guest: Guest[Result] = Guest(self._shared, make(lambda: guest.is_given_up), copy_context())
        return self._finish(guest, may_run_here=as_guest and not is_in_a_loop)

    def _finish(self, guest: Guest[Result], *, may_run_here: bool) -> Result:
        try:
            if not (may_run_here and guest.run_here()):
                with Waiter() as waiter:
                    if not self._send(guest.adopt, waiter.wake):
                        return _without_a_loop(guest.work)
                    waiter.wait()
        except BaseException:
            guest.is_given_up = True
            self._send(guest.cancel)
            raise
        return guest.result()

    def _send(self, function: Callable[..., object], *arguments: object) -> bool:
        with self._accepting:
            if not self._stopped:
                self._loop.call_soon_threadsafe(function, *arguments)
            return not self._stopped

    def finalize(self, work: Coroutine[Any, Any, None]) -> None:
        """Run a clean-up that the garbage collector may start on any thread, at any time."""
        with self._accepting:
            if self._stopped or self.was_forked or sys.is_finalizing():
                work.close()
                return
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        if not self.is_current:
            wait([future], _FINALIZING_SECONDS)

    def stop(self) -> None:
        with self._accepting:
            if self._stopped:
                return
            self._stopped = True
            self._loop.call_soon_threadsafe(lambda: asyncio.ensure_future(self._wind_down()))
        if not self.is_current:
            self._thread.join(timeout=2)

    def _require_usable(self) -> None:
        if self.is_current:
            raise RuntimeError(
                "A Workbench cannot be called from one of its own async handlers or hooks, which "
                "would wait for itself. Make the handler sync, or use AsyncWorkbench."
            )
        if self.was_forked:
            raise RuntimeError("A Workbench does not survive a fork. Open one in each process.")

    def _run(self, made: Future[SharedLoop]) -> None:
        settle(made, lambda: SharedLoop(asyncio.new_event_loop()))
        if made.exception():
            return
        loop = made.result().loop
        loop.set_default_executor(DaemonExecutor())
        loop.set_exception_handler(self._report)
        asyncio.set_event_loop(loop)
        while True:
            try:
                loop.run_forever()
                break
            except (SystemExit, KeyboardInterrupt) as error:
                # asyncio lets these escape from a task, and here only a plugin can raise them.
                self._log.error("A plugin's background task raised %s.", type(error).__name__)
        loop.close()

    def _report(self, loop: object, context: dict[str, Any]) -> None:
        """Log an unhandled error with secrets masked, which asyncio's own handler would print."""
        cause = f": {explain(context['exception'])}" if "exception" in context else ""
        self._log.error("%s", mask_all(f"{context['message']}{cause}"))

    async def _wind_down(self) -> None:
        try:
            if others := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in others:
                    task.cancel()
                await asyncio.wait(others, timeout=1)
            await self._loop.shutdown_asyncgens()
        finally:
            self._loop.stop()


def _without_a_loop(work: Coroutine[Any, Any, Result]) -> Result:
    """Run work for a closed host, which answers without awaiting anything."""
    try:
        work.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    work.close()
    raise RuntimeError("This Workbench is closed. Open a new one.")


def _note_fork() -> None:
    for loop in _loops:
        loop.was_forked = True


_loops: WeakSet[LoopThread] = WeakSet()
after_fork(_note_fork)
