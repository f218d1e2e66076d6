"""A system call that waits for its answer, as seccomp_unotify(2) describes."""

import ctypes
import errno
import fcntl
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from select import POLLIN, poll

from plughost._engine.runtimes.sandbox.kernel import (
    AT_FDCWD,
    RESOLVE_NO_MAGICLINKS,
    closing,
    open_handle,
)

_RECEIVE, _SEND, _ID_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_SET_FLAGS, _SYNC_WAKE_UP = 0x40082104, 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_ADDITION = struct.Struct("QIIII")
_CONTINUE, _IN_PLACE_OF, _AS_RESULT = 1, 1, 2
_PATH_MAX = 4096
_OWN_DESCRIPTOR = re.compile(rb"/(?:proc/self|proc/thread-self|dev)/fd/([0-9]+)(?:/+(.*))?", re.S)


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def as_int(argument: int) -> int:
    """An argument as the kernel reads an `int`."""
    return ctypes.c_int(argument).value


class Request:
    def __init__(self, listener: int, notification: bytes) -> None:
        self._listener = listener
        self._id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        self.thread: int = thread
        self.number: int = number
        self.arguments: list[int] = arguments

    def memory(self, address: int, size: int) -> bytes:
        content = self._read(address, size)
        if len(content) < size:
            raise failure(errno.EFAULT)
        return content

    def text(self, address: int) -> bytes:
        text, end, _ = self._read(address, _PATH_MAX).partition(b"\0")
        if not end:
            raise failure(errno.ENAMETOOLONG if len(text) == _PATH_MAX else errno.EFAULT)
        return text

    def field(self, file: str, name: str) -> str:
        """A line of one of the caller's files in /proc, such as `status`."""
        with open(self._open(file, os.O_RDONLY), "rb") as lines:
            found = (line for line in lines if line.startswith(f"{name}:".encode()))
            return next(found).split()[1].decode()

    def open_descriptor(self, descriptor: int) -> int:
        """A handle on the file that the caller has open under this number."""
        try:
            return self._open("cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}", os.O_PATH)
        except FileNotFoundError:
            raise failure(errno.EBADF) from None

    def open_path(self, start: int, path: bytes, *, follow: bool = True) -> int:
        """A handle on the file that the caller means, by its descriptor of a folder and a path."""
        if own := _OWN_DESCRIPTOR.fullmatch(path):
            start, path = int(own[1]), own[2]
            if not path:
                if not follow:
                    raise failure(errno.EPERM)
                return self.open_descriptor(start)
        # Any other link of /proc would lead where only the supervisor may go.
        with closing(self.open_descriptor(AT_FDCWD if path[:1] == b"/" else start)) as folder:
            return open_handle(folder, path, RESOLVE_NO_MAGICLINKS, 0 if follow else os.O_NOFOLLOW)

    def succeed(self) -> None:
        self._respond(0, 0)

    def answer(self, number: int) -> None:
        """The call fails with this errno, unless it is 0."""
        self._respond(-number, 0)

    def proceed(self) -> None:
        """Leave it to the kernel, which reads the arguments again."""
        self._respond(0, _CONTINUE)

    def succeed_with(self, descriptor: int, flags: int) -> None:
        """The call returns a copy of `descriptor`. Of the `flags`, only O_CLOEXEC counts."""
        self._add(_AS_RESULT, descriptor, 0, flags)

    def replace(self, theirs: int, descriptor: int, flags: int) -> None:
        self._add(_IN_PLACE_OF, descriptor, theirs, flags)

    def _add(self, how: int, descriptor: int, theirs: int, flags: int) -> None:
        addition = _ADDITION.pack(self._id, how, descriptor, theirs, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, addition)

    def _respond(self, error: int, flags: int) -> None:
        with suppress(FileNotFoundError):  # the caller has been killed
            fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(self._id, 0, error, flags))

    def _read(self, address: int, size: int) -> bytes:
        with closing(self._open("mem", os.O_RDONLY)) as memory:
            try:
                return os.pread(memory, size, address)
            except (OSError, OverflowError):
                raise failure(errno.EFAULT) from None

    def _open(self, file: str, flags: int) -> int:
        descriptor = os.open(f"/proc/{self.thread}/{file}", flags)
        try:
            # If the caller still waits, its id was not another process's during the open.
            fcntl.ioctl(self._listener, _ID_VALID, struct.pack("Q", self._id))
        except OSError:
            os.close(descriptor)
            raise
        return descriptor


def requests_of(listener: int) -> Iterator[Request]:
    """Each call as it comes, until no process is left in the sandbox."""
    with suppress(OSError):  # from Linux 6.6, the two sides can take turns on one processor
        fcntl.ioctl(listener, _SET_FLAGS, _SYNC_WAKE_UP)
    waiting = poll()
    waiting.register(listener, POLLIN)
    while waiting.poll()[0][1] & POLLIN:
        try:
            notification = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
        except (FileNotFoundError, InterruptedError):  # a signal has ended the caller's wait
            continue
        yield Request(listener, notification)
