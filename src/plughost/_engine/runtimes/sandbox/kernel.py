"""The system calls of the sandbox that Python does not offer, and handles on files.

A Python that was built for an old system, as conda's is, also lacks memfd_create and pidfds.
"""

import ctypes
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long

AT_FDCWD = -100
SOCKET_TYPE_BITS = 0xF
RESOLVE_NO_MAGICLINKS, _RESOLVE_NO_SYMLINKS = 2, 4
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN, _OPENAT2 = 424, 434, 437
_MFD_CLOEXEC = 1
_CAPABILITY_VERSION_3 = 0x20080522


def checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result


def system_call(number: int, *arguments: Any) -> int:
    longs = (ctypes.c_long(one) if isinstance(one, int) else one for one in arguments)
    return checked(libc.syscall(ctypes.c_long(number), *longs))


def drop_root_powers() -> None:
    """Drop all capabilities, for this thread and for the threads and processes that it starts."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    checked(libc.capset(header, (ctypes.c_uint32 * 6)()))


def memory_file(name: bytes) -> int:
    return checked(libc.memfd_create(name, _MFD_CLOEXEC))


def open_process(process: int) -> int:
    return system_call(_PIDFD_OPEN, process, 0)


def send_signal(handle: int, number: int) -> None:
    system_call(_PIDFD_SEND_SIGNAL, handle, number, 0, 0)


def open_handle(folder: int, path: bytes, resolve: int, flags: int = 0) -> int:
    """A descriptor that stands for a file, and gives no access to it."""
    how = struct.pack("QQQ", os.O_PATH | os.O_CLOEXEC | flags, 0, resolve)
    return system_call(_OPENAT2, folder, path, how, len(how))


def open_real(path: str) -> int:
    """`open_handle`, which fails if a link has been put in a path that was found to have none."""
    return open_handle(AT_FDCWD, os.fsencode(path), _RESOLVE_NO_SYMLINKS)


def path_of(descriptor: int) -> str:
    """A path that leads to this very file, whatever has been renamed since it was opened."""
    return f"/proc/self/fd/{descriptor}"


@contextmanager
def closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)
