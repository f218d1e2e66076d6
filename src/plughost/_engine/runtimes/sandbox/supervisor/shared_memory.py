"""A /dev/shm of the plugin's own, for the semaphores and shared memory of `multiprocessing`.

Its files exist only in the supervisor's memory. Any other path is left to Landlock.
"""

import errno
import os
import re
from collections.abc import Callable

from plughost._engine.runtimes.sandbox.supervisor.requests import Request, closing, failure, path_of

_IN_SHARED_MEMORY = re.compile(rb"/dev/shm/([^/]{1,255})")


class SharedMemory:
    def __init__(self) -> None:
        self._files: dict[bytes, int] = {}

    def handlers(self) -> dict[str, Callable[..., None]]:
        return {
            "open": lambda r, path, flags, *_: self._open(r, path, flags),
            "openat": lambda r, _at, path, flags, *_: self._open(r, path, flags),
            "link": lambda r, old, new, *_: self._link(r, old, new),
            "linkat": lambda r, _at, old, _new_at, new, *_: self._link(r, old, new),
            "unlink": lambda r, path, *_: self._unlink(r, path),
            "unlinkat": lambda r, _at, path, *_: self._unlink(r, path),
        }

    def _open(self, request: Request, path: int, flags: int) -> None:
        if not (name := _name_at(request, path)):
            return request.proceed()
        if flags & os.O_CREAT and (flags & os.O_EXCL or name not in self._files):
            self._require_free(name)
            self._files[name] = os.memfd_create("shared")
        mode = flags & (os.O_ACCMODE | os.O_TRUNC | os.O_APPEND)
        with closing(os.open(path_of(self._file(name)), mode)) as file:
            return request.succeed_with(file, flags)

    def _link(self, request: Request, old_path: int, new_path: int) -> None:
        old, new = _name_at(request, old_path), _name_at(request, new_path)
        if not (old and new):
            return request.proceed()
        self._require_free(new)
        self._files[new] = os.dup(self._file(old))
        return request.succeed()

    def _unlink(self, request: Request, path: int) -> None:
        if not (name := _name_at(request, path)):
            return request.proceed()
        os.close(self._file(name))
        del self._files[name]
        return request.succeed()

    def _file(self, name: bytes) -> int:
        if name not in self._files:
            raise failure(errno.ENOENT)
        return self._files[name]

    def _require_free(self, name: bytes) -> None:
        if name in self._files:
            raise failure(errno.EEXIST)


def _name_at(request: Request, address: int) -> bytes | None:
    try:
        found = _IN_SHARED_MEMORY.fullmatch(request.text(address))
    except OSError:  # a program may hide its memory, and must still open its files
        return None
    return found[1] if found else None
