"""A worker and all that it starts, on Linux and macOS: they end through its guardian."""

import os
import signal
import socket
import subprocess
import sys
from typing import Any, Self

from plughost._engine.runtimes.worker import forking

assert sys.platform != "win32"


class ProcessTree:
    def __init__(
        self, root: subprocess.Popen[bytes] | forking.ForkedProcess, plan: dict[str, Any]
    ) -> None:
        """`root` is the guardian, and `plan` is what it must be told beside the launch's."""
        self.root: Any = root
        self.plan = plan

    @classmethod
    def afresh(cls, arguments: list[str], channel: socket.socket, **options: Any) -> Self:
        """`arguments` are the interpreter's, and `options` are those of `Popen`."""
        root = subprocess.Popen(
            [sys.executable, *arguments],
            pass_fds=[channel.fileno(), *options.pop("pass_fds", ())],
            # Ctrl-C is the host's to handle, and the terminal is not the plugin's.
            start_new_session=True,
            **options,
        )
        guardian = {"host": os.getpid(), "fork": forking.FORK_IS_SAFE}
        return cls(root, {"channel": channel.fileno(), "guardian": guardian})

    def members(self) -> list[int]:
        """The ids of the worker and its descendants."""
        import psutil

        guardian = self.root.pid
        return [one.pid for one in psutil.Process(guardian).children(True)] if guardian else []

    def kill(self) -> None:
        self.root.terminate()  # to the guardian, which kills the worker and its children

    def wait(self) -> int:
        """End whatever is left, and return the worker's exit code."""
        self.kill()
        return int(self.root.wait())


def fault_named(exit_code: int) -> str | None:
    """What ended a process, unless it chose to exit."""
    if (number := -exit_code) <= 0:
        return None
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    return f"{name} ({signal.strsignal(number)})"
