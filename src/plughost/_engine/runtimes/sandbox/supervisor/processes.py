"""Which processes are in the sandbox, their files in /proc, and the start of a server."""

import errno
import os
import re
from collections.abc import Callable
from contextlib import suppress

from plughost._engine.runtimes.sandbox.kernel import closing
from plughost._engine.runtimes.sandbox.supervisor.requests import Request, failure

_FIGURES = re.compile(
    rb"/proc/(self|[0-9]{1,9})/(stat|statm|status|cmdline|comm|maps|smaps_rollup|limits|cgroup)"
)


class FirstProgram:
    """Lets one `execve` through. Ours comes first, as it is what starts the server's code."""

    def __init__(self) -> None:
        self._has_started = False

    def handlers(self) -> dict[str, Callable[..., None]]:
        return {"execve": self._start}

    def _start(self, request: Request, *_: int) -> None:
        if self._has_started:
            raise failure(errno.EPERM)
        self._has_started = True
        request.proceed()


def process_of(request: Request) -> int:
    return int(request.field("status", "Tgid"))


def is_inside(process: int) -> bool:
    """Whether it descends from the guardian, to which the sandbox's orphans fall.

    The answer is about whichever process has that id now, so take a handle on it before asking.
    """
    while (parent := _parent_of(process)) not in (0, os.getpid()):
        has_parent_inside = is_inside(parent)
        # Or else the parent has died meanwhile, and its id may be a stranger's by now.
        if _parent_of(process) == parent:
            return has_parent_inside
    return parent != 0


def open_figures(request: Request, path: bytes) -> int | None:
    """Open a file such as /proc/self/statm for reading, if it is about a process inside.

    Landlock's rule for /proc/self holds for the worker alone, and none can be added for a child.
    """
    if found := _FIGURES.fullmatch(path):
        process = process_of(request) if found[1] == b"self" else int(found[1])
        with closing(os.open(f"/proc/{process}", os.O_PATH)) as folder:
            if is_inside(process):
                return os.open(found[2], os.O_RDONLY, dir_fd=folder)
    return None


def _parent_of(process: int) -> int:
    with suppress(OSError), open(f"/proc/{process}/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[1])
    return 0
