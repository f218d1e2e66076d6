"""A worker and all that it starts, on Linux and macOS: they end through its guardian."""

import os
import signal
import socket
import subprocess
import sys
from typing import Any

assert sys.platform != "win32"

# The system libraries of macOS crash in a process that was forked and has not called exec.
FORK_IS_SAFE = sys.platform == "linux"


class ProcessTree:
    def __init__(self, arguments: list[str], channel: socket.socket, **options: Any) -> None:
        """`arguments` are the interpreter's, and `options` are those of `Popen`."""
        self.root: subprocess.Popen[bytes] = subprocess.Popen(
            [sys.executable, *arguments],
            pass_fds=[channel.fileno(), *options.pop("pass_fds", ())],
            # Ctrl-C is the host's to handle, and the terminal is not the plugin's.
            start_new_session=True,
            **options,
        )
        guardian = {"host": os.getpid(), "fork": FORK_IS_SAFE}
        self.plan = {"channel": channel.fileno(), "guardian": guardian}

    def members(self) -> list[int]:
        """The ids of the worker and its descendants."""
        import psutil

        return [child.pid for child in psutil.Process(self.root.pid).children(recursive=True)]

    def kill(self) -> None:
        self.root.terminate()  # to the guardian, which kills the worker and its children

    def wait(self) -> int:
        """End whatever is left, and return the worker's exit code."""
        self.kill()
        return self.root.wait()


def fault_named(exit_code: int) -> str | None:
    """What ended a process, unless it chose to exit."""
    if (number := -exit_code) <= 0:
        return None
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    return f"{name} ({signal.strsignal(number)})"
