"""A command that runs plugins in its own process must end, whatever they leave behind."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import typer

_INTERRUPTED = 130
_CLEANUP_SECONDS = 5
_THREAD_SECONDS = 2


@contextmanager
def sure_to_exit() -> Iterator[None]:
    """Bound the clean-up after Ctrl-C, and Python's wait for threads when the program ends."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if sys.stdout is not sys.__stdout__ or not on_main_thread:  # the process is someone else's
        yield
        return
    own = [t for t in threading.enumerate() if not t.daemon and t is not threading.main_thread()]
    code = 0
    try:
        with _deadline_after_interrupt():
            yield
    except BaseException as error:
        code = _exit_code(error)
        raise
    finally:
        _wait_only_for(own, code)


@contextmanager
def _deadline_after_interrupt() -> Iterator[None]:
    """Clean-up runs on the event loop, which an async handler may be blocking for good."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    deadline = threading.Timer(_CLEANUP_SECONDS, _leave, [_INTERRUPTED])
    deadline.daemon = True

    def interrupt(number: int, frame: FrameType | None) -> None:
        if deadline.is_alive():  # a second Ctrl-C
            _leave(_INTERRUPTED)
        deadline.start()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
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
    # Python joins threads and executors between these two hooks. The first has no public twin.
    threading._register_atexit(joining.set)  # type: ignore[attr-defined]
    atexit.register(joined.set)


def _exit_code(error: BaseException) -> int:
    if isinstance(error, typer.Exit):
        return error.exit_code
    return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def _leave(code: int) -> None:
    # Not through sys.stderr, whose lock the stuck thread may hold.
    try:
        os.write(2, b"Leaving without waiting for a plugin that is still running.\n")
    finally:
        os._exit(code)
