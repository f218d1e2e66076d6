"""The files that Landlock cannot grant. Any other path is left to it.

They are those of the plugin's children in /proc, and a /dev/shm of the plugin's own for the
semaphores of `multiprocessing`, whose files exist only in the supervisor's memory.
"""

import errno
import os
import re
from collections.abc import Callable

from plughost._engine.runtimes.sandbox.kernel import closing, memory_file, path_of
from plughost._engine.runtimes.sandbox.paths import is_within
from plughost._engine.runtimes.sandbox.supervisor.processes import open_figures
from plughost._engine.runtimes.sandbox.supervisor.requests import Request, failure

_IN_SHARED_MEMORY = re.compile(rb"/dev/shm/([^/]{1,255})")


class Files:
    def __init__(self, granted: list[str]) -> None:
        self._granted = granted
        self._shared: dict[bytes, int] = {}

    def handlers(self) -> dict[str, Callable[..., None]]:
        return {
            "open": lambda r, path, flags, *_: self._open(r, path, flags),
            "openat": lambda r, _at, path, flags, *_: self._open(r, path, flags),
            "link": lambda r, old, new, *_: self._link(r, old, new),
            "linkat": lambda r, _at, old, _new_at, new, *_: self._link(r, old, new),
            "unlink": lambda r, path, *_: self._unlink(r, path),
            "unlinkat": lambda r, _at, path, *_: self._unlink(r, path),
        }

    def _open(self, request: Request, address: int, flags: int) -> None:
        file = None
        if name := self._shared_name(path := _path_at(request, address)):
            file = self._open_shared(name, flags)
        elif flags & os.O_ACCMODE == os.O_RDONLY:
            file = open_figures(request, path)
        if file is None:
            return request.proceed()
        with closing(file):
            return request.succeed_with(file, flags)

    def _open_shared(self, name: bytes, flags: int) -> int:
        if flags & os.O_CREAT and (flags & os.O_EXCL or name not in self._shared):
            self._require_free(name)
            self._shared[name] = memory_file(b"shared")
        return os.open(path_of(self._file(name)), flags & (os.O_ACCMODE | os.O_TRUNC | os.O_APPEND))

    def _link(self, request: Request, old_path: int, new_path: int) -> None:
        old, new = (self._shared_name(_path_at(request, path)) for path in (old_path, new_path))
        if not (old and new):
            return request.proceed()
        self._require_free(new)
        self._shared[new] = os.dup(self._file(old))
        return request.succeed()

    def _unlink(self, request: Request, path: int) -> None:
        if not (name := self._shared_name(_path_at(request, path))):
            return request.proceed()
        os.close(self._file(name))
        del self._shared[name]
        return request.succeed()

    def _shared_name(self, path: bytes) -> bytes | None:
        """A file of the real /dev/shm that the user has granted is not hidden."""
        found = _IN_SHARED_MEMORY.fullmatch(path)
        return found[1] if found and not is_within(os.fsdecode(path), self._granted) else None

    def _file(self, name: bytes) -> int:
        if name not in self._shared:
            raise failure(errno.ENOENT)
        return self._shared[name]

    def _require_free(self, name: bytes) -> None:
        if name in self._shared:
            raise failure(errno.EEXIST)


def _path_at(request: Request, address: int) -> bytes:
    try:
        return request.text(address)
    except OSError:  # a program may hide its memory, and must still open its files
        return b""
