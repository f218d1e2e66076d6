"""The host's side of warm starts: its fork servers, and the guardians that they fork."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from plughost._engine.base.identity import PACKAGE

# The system libraries of macOS crash in a process that was forked and has not called exec.
FORK_IS_SAFE = sys.platform == "linux"

PRELOADED = (
    "annotated_types",
    "docstring_parser",
    "landlockpy",
    "lazy_importer",
    "pydantic",
    "pydantic_core",
    "pyseccomp",
    "typing_extensions",
    "typing_inspection",
)
"""The packages that a fork server imports. Its workers cannot have other copies of them."""

# A process reads these as it starts, or as it imports those packages. None is a secret. Python
# itself ignores the rest of its variables in a worker.
_READ_AT_START = {
    *("LANG", "LC_ALL", "LC_CTYPE", "LOCPATH", "PYTHONTZPATH", "PYTHONUSERBASE"),
    *("GLIBC_TUNABLES", "LD_LIBRARY_PATH", "OPENSSL_CONF"),
    *("MALLOC_ARENA_MAX", "MALLOC_TRIM_THRESHOLD_"),  # Dask sets the second
}
_MAY_BE_READ_AT_START = ("LD_", "MALLOC_", "OPENSSL_")
_INHERITED = re.compile(r"^(?:Umask|Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|Cpus_allowed).*", re.M)


def can_fork(plan: dict[str, Any], variables: dict[str, str]) -> bool:
    if not FORK_IS_SAFE or plan["server"]:
        return False
    if any(name.startswith(_MAY_BE_READ_AT_START) for name in variables.keys() - _READ_AT_START):
        return False
    own = os.listdir(plan["environment"]) if plan["environment"] else ()
    return not any(entry.partition(".")[0] in PRELOADED for entry in own)


class ForkServers:
    """Those of one host. Workers share one only if they would have been started alike."""

    def __init__(self) -> None:
        self._servers: dict[str, _ForkServer] = {}

    def fork(
        self,
        arguments: list[str],
        plan: dict[str, Any],
        variables: dict[str, str],
        lines: Sequence[socket.socket],
    ) -> "ForkedProcess":
        """`arguments` are the interpreter's. `lines` are the channel, and any to a gateway."""
        at_start = {key: value for key, value in variables.items() if key in _READ_AT_START}
        imports = {
            "prefixes": plan["imports"]["prefixes"],
            "own": _only(plan["imports"]["own"], [PACKAGE]),
            "fallback": _only(plan["imports"]["fallback"], PRELOADED),
        }
        own_plan = {"imports": imports, "sandboxes": bool(plan["sandbox"]), "host": os.getpid()}
        # An application may give up its rights after its first worker has started.
        kind = ascii((arguments, sorted(at_start.items()), own_plan, _inherited()))
        with ExitStack() as if_failed, ExitStack() as their_ends:
            forked = ForkedProcess(if_failed, their_ends)
            if kind in self._servers and not self._servers[kind].is_alive:
                self._servers.pop(kind).close()
            if kind not in self._servers:
                self._servers[kind] = _ForkServer(arguments, own_plan, at_start, forked.their_ends)
            forked.server = server = self._servers[kind]
            server.request([*forked.their_ends, *(line.fileno() for line in lines)])
            if_failed.pop_all()
        return forked

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close()


class _ForkServer:
    def __init__(
        self,
        arguments: list[str],
        plan: dict[str, Any],
        variables: dict[str, str],
        first_workers_ends: list[int],
    ) -> None:
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, ExitStack() as if_failed:
            if_failed.enter_context(self._requests)
            self.process = subprocess.Popen(
                [sys.executable, *arguments],
                stdin=subprocess.PIPE,
                stdout=first_workers_ends[2],
                stderr=first_workers_ends[3],
                pass_fds=[theirs.fileno()],
                env=variables,
                cwd="/",
                start_new_session=True,
            )
            assert self.process.stdin is not None
            with suppress(OSError), self.process.stdin as stdin:
                stdin.write(json.dumps(plan | {"requests": theirs.fileno()}).encode() + b"\n")
            if_failed.pop_all()

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def request(self, descriptors: list[int]) -> None:
        with suppress(ConnectionError):  # if it has just died, the line will tell
            socket.send_fds(self._requests, [b"\0"], descriptors)

    def close(self) -> None:
        self._requests.close()
        self.process.kill()
        self.process.wait()


class ForkedProcess:
    """What is used of `Popen`, for a process that is a fork server's child and not the host's."""

    server: _ForkServer

    def __init__(self, if_failed: ExitStack, their_ends: ExitStack) -> None:
        self._line, line = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if_failed.enter_context(self._line)
        self.their_ends = [their_ends.enter_context(line).fileno()]

        def pipe(mode: str) -> Any:
            ours, theirs = os.pipe()[:: 1 if mode == "rb" else -1]
            their_ends.callback(os.close, theirs)
            self.their_ends.append(theirs)
            return if_failed.enter_context(open(ours, mode))

        self.stdin, self.stdout, self.stderr = pipe("wb"), pipe("rb"), pipe("rb")
        self._lock = threading.Lock()
        self._heard: list[int | None] = []

    @property
    def pid(self) -> int | None:
        """It waits for the fork. None if that has failed."""
        return self._number(0)

    def terminate(self) -> None:
        with suppress(OSError):  # it has been waited for
            self._line.shutdown(socket.SHUT_WR)

    def wait(self) -> int:
        was_forked, code = self.pid is not None, self._number(1)
        self._line.close()
        if code is not None:
            return code
        if was_forked:  # the server has gone, at which a guardian kills its worker
            return -signal.SIGKILL
        with suppress(subprocess.TimeoutExpired):
            return self.server.process.wait(1)
        return 1

    def _number(self, place: int) -> int | None:
        if len(self._heard) <= place:
            with self._lock:
                while len(self._heard) <= place:
                    said = self._line.recv(32)
                    self._heard.append(int(said) if said else None)
        return self._heard[place]


def _only(finder: Sequence[Any], packages: Sequence[str]) -> list[Any]:
    return [{name: folder for name, folder in finder[0].items() if name in packages}, []]


def _inherited() -> list[object]:
    """What a new process would take from the host as it is now."""
    with suppress(OSError):
        status, limits = (Path("/proc/self", name).read_text() for name in ("status", "limits"))
        return [*_INHERITED.findall(status), limits, os.nice(0)]
    return [os.geteuid(), os.getegid()]
