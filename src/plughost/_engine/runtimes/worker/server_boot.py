"""Inside a worker that is guarded and confined: becoming an MCP server.

The channel becomes the server's standard input. Its standard output is the worker's own.
"""

import os
import runpy
import signal
import sys
from typing import Any, NoReturn

from plughost._engine.base.packages import load_target
from plughost._engine.runtimes.verified import VerifiedFinder

if sys.platform == "win32":
    import ctypes
    import socket
    import subprocess
    import threading
    from contextlib import suppress

    def _readable(channel: str) -> int:
        """A socket cannot be a standard input here, so a thread copies it to a pipe."""
        connection, (reading, writing) = socket.fromshare(bytes.fromhex(channel)), os.pipe()
        connection.set_inheritable(False)

        def relay() -> None:
            with suppress(OSError), open(writing, "wb") as pipe:
                while content := connection.recv(64 * 1024):
                    pipe.write(content)
                    pipe.flush()

        threading.Thread(target=relay, daemon=True).start()
        return reading

    def _start(words: list[str]) -> NoReturn:
        os._exit(ctypes.c_int(subprocess.call(words, stdin=0, stdout=1, stderr=2)).value)

else:
    _readable = int

    def _start(words: list[str]) -> NoReturn:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # or it would ignore them, as Python does
            signal.signal(number, signal.SIG_DFL)
        os.execv(words[0], words)


def begin(plan: dict[str, Any]) -> None:
    """Return only for a server that this Python is to run."""
    server, reading = plan["server"], _readable(plan["channel"])
    os.dup2(reading, 0)
    os.close(reading)
    try:
        # Only now, so that a variable such as LD_PRELOAD acts on nothing outside the sandbox.
        os.environ.update(server["variables"])
        if not server["in_python"]:
            _start(server["words"])
    except (OSError, ValueError) as error:
        sys.exit(f"cannot start {server['words'][0]}: {getattr(error, 'strerror', None) or error}")


def run_in_python(server: dict[str, Any]) -> NoReturn:
    sys.argv, (kind, target) = server["words"], server["in_python"]
    if server["pinned"]:
        sys.meta_path.insert(0, VerifiedFinder(*server["pinned"]))
    if kind == "entry":
        sys.exit(load_target(target)())
    if kind == "module":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        sys.path.insert(0, os.path.dirname(os.path.realpath(target)))
        runpy.run_path(target, run_name="__main__")
    sys.exit()
