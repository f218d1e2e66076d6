"""Changing modes and times, which Landlock cannot confine to some paths.

Each change is made through a handle on the file, after the kernel has said where that file lies.
"""

import errno
import os
import stat
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager

from plughost._engine.runtimes.sandbox.kernel import AT_FDCWD, checked, closing, libc, path_of
from plughost._engine.runtimes.sandbox.paths import is_within
from plughost._engine.runtimes.sandbox.supervisor.requests import Request, as_int, failure

_AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = 0x100, 0x1000
_TWO_TIMES, _TWO_SECONDS = struct.Struct("llll"), struct.Struct("ll")
_DELETED = " (deleted)"

Handle = AbstractContextManager[int]


class Metadata:
    def __init__(self, roots: list[str], documents: list[str]) -> None:
        """Of the `documents`, only the content can be changed."""
        self._roots = roots
        self._documents = documents

    def handlers(self) -> dict[str, Callable[..., None]]:
        mode, owner, times = self._set_mode, self._keep_owner, self._set_times
        return {
            "chmod": lambda r, path, new, *_: mode(r, _named(r, path), new),
            "fchmod": lambda r, file, new, *_: mode(r, _opened(r, file), new),
            "fchmodat": lambda r, at, path, new, *_: mode(r, _named(r, path, at), new),
            "chown": lambda r, path, user, group, *_: owner(r, _named(r, path), user, group),
            "fchown": lambda r, file, user, group, *_: owner(r, _opened(r, file), user, group),
            "lchown": lambda r, path, user, group, *_: owner(
                r, _named(r, path, flags=_AT_SYMLINK_NOFOLLOW), user, group
            ),
            "fchownat": lambda r, at, path, user, group, flags, *_: owner(
                r, _named(r, path, at, flags), user, group
            ),
            "utime": lambda r, path, new, *_: times(r, _seconds(r, new), path),
            "utimes": lambda r, path, new, *_: times(r, _fractions(r, new, 1000), path),
            "futimesat": lambda r, at, path, new, *_: times(r, _fractions(r, new, 1000), path, at),
            "utimensat": lambda r, at, path, new, flags, *_: times(
                r, _fractions(r, new, 1), path, at, flags
            ),
            "truncate": self._truncate,
            **{
                f"{prefix}{verb}xattr": _refuse_attribute
                for prefix in ("", "l", "f")
                for verb in ("set", "remove")
            },
        }

    def _set_mode(self, request: Request, handle: Handle, mode: int) -> None:
        with handle as file:
            now = self._status_if_inside(file).st_mode
            # A folder inherits setgid, and programs that copy its mode pass the bit back.
            kept = now & stat.S_ISGID if stat.S_ISDIR(now) else 0
            if mode & (stat.S_ISUID | stat.S_ISGID) & ~kept:
                raise failure(errno.EPERM)
            os.chmod(path_of(file), mode & 0o7777)
        request.succeed()

    def _keep_owner(self, request: Request, handle: Handle, *ids: int) -> None:
        """Programs that copy a file set the owner that it already has, and stop if that fails."""
        with handle as file:
            status = self._status_if_inside(file)
        for wanted, present in zip(ids, (status.st_uid, status.st_gid), strict=True):
            if as_int(wanted) not in (-1, as_int(present)):
                raise failure(errno.EPERM)
        request.succeed()

    def _set_times(
        self, request: Request, times: bytes | None, path: int, at: int = AT_FDCWD, flags: int = 0
    ) -> None:
        with _named(request, path, at, flags) if path else _opened(request, at) as file:
            self._status_if_inside(file)
            checked(libc.utimensat(AT_FDCWD, path_of(file).encode(), times, 0))
        request.succeed()

    def _truncate(self, request: Request, path: int, length: int, *_: int) -> None:
        """Landlock does this itself from ABI 3, with this error."""
        with _named(request, path) as file:
            if not is_within(os.readlink(path_of(file)), [*self._roots, *self._documents]):
                raise failure(errno.EACCES)
            os.truncate(path_of(file), struct.unpack("l", struct.pack("L", length))[0])
        request.succeed()

    def _status_if_inside(self, file: int) -> os.stat_result:
        status, place = os.fstat(file), os.readlink(path_of(file))
        if not is_within(place, self._roots):
            raise failure(errno.EPERM)
        if status.st_nlink and not stat.S_ISDIR(status.st_mode):
            # Its one name must be the one inside, not a hard link elsewhere. Renaming it to itself
            # changes nothing, but waits for an unlink that has already lowered the count.
            if status.st_nlink > 1 or place.endswith(_DELETED):
                raise failure(errno.EPERM)
            os.rename(place, place)
            if os.readlink(path_of(file)) != place:
                raise failure(errno.EPERM)
        return status


def _refuse_attribute(request: Request, _file: int, name: int, *_: int) -> None:
    # `cp -p` sets a mode as an access list, and turns to chmod only if told that there are none.
    is_access_list = request.text(name).startswith(b"system.posix_acl_")
    request.answer(errno.ENOTSUP if is_access_list else errno.EPERM)


def _opened(request: Request, descriptor: int) -> Handle:
    if as_int(descriptor) < 0:
        raise failure(errno.EBADF)
    return closing(request.open_descriptor(as_int(descriptor)))


def _named(request: Request, address: int, at: int = AT_FDCWD, flags: int = 0) -> Handle:
    if as_int(flags) & ~(_AT_SYMLINK_NOFOLLOW | _AT_EMPTY_PATH):
        raise failure(errno.EINVAL)
    if not (path := request.text(address)) and flags & _AT_EMPTY_PATH:
        return closing(request.open_descriptor(as_int(at)))
    return closing(request.open_path(as_int(at), path, follow=not flags & _AT_SYMLINK_NOFOLLOW))


def _fractions(request: Request, address: int, nanoseconds: int) -> bytes | None:
    """Two times, each as seconds and a count of so many `nanoseconds`. None means now."""
    if not address:
        return None
    read, read_part, changed, changed_part = _TWO_TIMES.unpack(
        request.memory(address, _TWO_TIMES.size)
    )
    return _TWO_TIMES.pack(read, read_part * nanoseconds, changed, changed_part * nanoseconds)


def _seconds(request: Request, address: int) -> bytes | None:
    if not address:
        return None
    read, changed = _TWO_SECONDS.unpack(request.memory(address, _TWO_SECONDS.size))
    return _TWO_TIMES.pack(read, 0, changed, 0)
