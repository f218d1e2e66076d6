"""A command that runs plugins in its own process must end, whatever they leave behind."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any

import typer

from plughost._engine.base.signals import STOP_SIGNALS

_CLEANUP_SECONDS = 5
_THREAD_SECONDS = 2


@dataclass
class Ending:
    signal: int = signal.SIGINT
    """The signal that stopped the command, if one did."""
    last_resort: Callable[[], object] = lambda: None
    """Called from another thread if the command must end without its clean-up."""

    @property
    def exit_code(self) -> int:
        return 128 + self.signal


@contextmanager
def sure_to_exit() -> Iterator[Ending]:
    """Treat every stop signal as Ctrl-C, and limit the wait for clean-up and for threads."""
    ending = Ending()
    on_main_thread = threading.current_thread() is threading.main_thread()
    if sys.stdout is not sys.__stdout__ or not on_main_thread:  # another program owns the process
        yield ending
        return
    own = [t for t in threading.enumerate() if not t.daemon and t is not threading.main_thread()]
    code = 0
    try:
        with _deadline_after_signal(ending):
            yield ending
    except KeyboardInterrupt:
        raise typer.Exit(code := ending.exit_code) from None
    except BaseException as error:
        code = error.exit_code if isinstance(error, typer.Exit) else 1
        raise
    finally:
        _wait_only_for(own, code)


@contextmanager
def handling(
    numbers: Iterable[int], handler: Callable[[int, FrameType | None], None]
) -> Iterator[dict[int, Any]]:
    """Install a handler for these signals, and yield the handlers that it replaces."""
    process = os.getpid()

    def handle(number: int, frame: FrameType | None) -> None:
        if os.getpid() == process:
            handler(number, frame)
        else:  # a child that a plugin has forked, as a process pool does, must just end
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield previous
    finally:
        for number, replaced in previous.items():
            signal.signal(number, replaced)


@contextmanager
def _deadline_after_signal(ending: Ending) -> Iterator[None]:
    """Exit if the clean-up after a signal stalls, as when a handler blocks the event loop."""

    def leave() -> None:
        try:
            ending.last_resort()
        finally:
            _leave(ending.exit_code)

    def interrupt(number: int, frame: FrameType | None) -> None:
        if deadline.is_alive():  # a second signal
            leave()
        ending.signal = number
        deadline.start()
        raise KeyboardInterrupt

    deadline = threading.Timer(_CLEANUP_SECONDS, leave)
    deadline.daemon = True
    defaults = (signal.SIG_DFL, signal.default_int_handler)
    try:
        with handling(
            [one for one in STOP_SIGNALS if signal.getsignal(one) in defaults], interrupt
        ):
            yield
    finally:
        deadline.cancel()


def _wait_only_for(own: list[threading.Thread], code: int) -> None:
    joining, joined = threading.Event(), threading.Event()

    def watch() -> None:
        joining.wait()
        for thread in own:
            thread.join()
        if not joined.wait(_THREAD_SECONDS):
            _leave(code)

    threading.Thread(target=watch, name="exit watch", daemon=True).start()
    # Python joins threads and executors between these two hooks. The first has no public API.
    threading._register_atexit(joining.set)  # type: ignore[attr-defined]
    atexit.register(joined.set)


def _leave(code: int) -> None:
    # The stuck thread may hold the lock of sys.stderr.
    try:
        os.write(2, b"Leaving without waiting for a plugin that is still running.\n")
    finally:
        os._exit(code)
