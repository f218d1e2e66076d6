"""SIGINT, SIGTERM and Ctrl-Break as a request to stop, so that plugins get to clean up."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from plughost._engine.base.signals import STOP_SIGNALS

# A hang-up is left alone, since nohup or an application may have its own use for it.
_SIGNALS = [number for number in STOP_SIGNALS if number != getattr(signal, "SIGHUP", None)]


@contextmanager
def stopping_on_signal(stop: Callable[[], object]) -> Iterator[None]:
    """Call `stop` on the loop at the first signal. A second one acts as it did before."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    loop = asyncio.get_running_loop()

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        restore()
        loop.call_soon_threadsafe(stop)

    previous = {number: signal.signal(number, handle) for number in _SIGNALS}
    try:
        yield
    finally:
        restore()
