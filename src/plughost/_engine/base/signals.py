"""The signals that ask a program to stop."""

import os
import signal
import sys

# SIGBREAK is Ctrl-Break, on Windows.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
STOP_SIGNALS: list[int] = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def signal_this_process(number: int) -> None:
    """From any thread, have the main thread run the handler of a signal."""
    if sys.platform == "win32":
        signal.raise_signal(number)  # there, os.kill would end the process on the spot
    else:
        os.kill(os.getpid(), number)
