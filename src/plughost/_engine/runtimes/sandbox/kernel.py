"""The system calls of the sandbox that Python does not offer."""

import ctypes
import os
from typing import Any

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long

AT_FDCWD = -100
_CAPABILITY_VERSION_3 = 0x20080522


def checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result


def system_call(number: int, *arguments: Any) -> int:
    longs = (ctypes.c_long(one) if isinstance(one, int) else one for one in arguments)
    return checked(libc.syscall(ctypes.c_long(number), *longs))


def drop_root_powers() -> None:
    """For this thread, and for the threads and processes that it starts."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    checked(libc.capset(header, (ctypes.c_uint32 * 6)()))
