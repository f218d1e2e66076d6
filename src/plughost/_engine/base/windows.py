"""What Windows offers and the standard library does not. Import it only there."""

import ctypes
import msvcrt
import os
import sys
from collections.abc import Callable
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID
from typing import Any

assert sys.platform == "win32"

_KERNEL32 = ctypes.WinDLL("kernel32", use_last_error=True)
_FAILED = (0, None, HANDLE(-1).value)
_READ, _APPEND = 0x80000000, 0x0004
_SHARE_ALL = 0x7
_OPEN_EXISTING, _OPEN_ALWAYS = 3, 4
_EXCLUSIVE = 0x2
_READ_ATTRIBUTES, _BASIC_INFO = 0x80, 0
_TICKS_UNTIL_1970 = 116_444_736_000_000_000


def kernel32(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """A function of the system's that raises `OSError` when it fails."""

    def checked(returned: Any, *_: object) -> Any:
        if returned in _FAILED:
            raise ctypes.WinError(ctypes.get_last_error())
        return returned

    function = _KERNEL32[name]
    function.restype, function.argtypes, function.errcheck = result, parameters, checked
    return function


close_handle = kernel32("CloseHandle", BOOL, HANDLE)
_create_file = kernel32("CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE)
_lock_range = kernel32("LockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, LPVOID)
_unlock_range = kernel32("UnlockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, LPVOID)
_console_mode = kernel32("GetConsoleMode", BOOL, HANDLE, LPVOID)
_file_information = kernel32("GetFileInformationByHandleEx", BOOL, HANDLE, DWORD, LPVOID, DWORD)


class _Overlapped(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_size_t * 2), ("offset", ctypes.c_uint64), ("event", HANDLE))


def is_console(descriptor: int) -> bool:
    try:
        _console_mode(msvcrt.get_osfhandle(descriptor), ctypes.byref(DWORD()))
    except OSError:
        return False
    return True


def change_time(path: str) -> int:
    """When its content or its attributes last changed, in nanoseconds as `os.stat` counts them."""
    handle = _create_file(path, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, 0, None)
    try:
        times = (ctypes.c_int64 * 5)()
        _file_information(handle, _BASIC_INFO, ctypes.byref(times), ctypes.sizeof(times))
    finally:
        close_handle(handle)
    return int(times[3] - _TICKS_UNTIL_1970) * 100


def open_shared(path: str | os.PathLike[str], *, append: bool) -> int:
    # `os.open` would forbid a rename, and would append by a seek and a write, which is a race.
    access, creation = (_READ | _APPEND, _OPEN_ALWAYS) if append else (_READ, _OPEN_EXISTING)
    try:
        handle = _create_file(os.fspath(path), access, _SHARE_ALL, None, creation, 0, None)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def append_shared(descriptor: int, content: bytes) -> int:
    # A locked byte cannot be read by others, so this one lies far past the end of any file.
    handle, byte = msvcrt.get_osfhandle(descriptor), ctypes.byref(_Overlapped(offset=2**62))
    # Without the lock, an append is atomic only on a local disk, and not under Wine.
    _lock_range(handle, _EXCLUSIVE, 0, 1, 0, byte)
    try:
        return os.write(descriptor, content)
    finally:
        _unlock_range(handle, 0, 1, 0, byte)
