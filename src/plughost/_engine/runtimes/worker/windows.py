"""A worker and all that it starts, on Windows: they end through a job object.

Only the host holds the job's handle, so the system also ends them if the host is killed.
"""

import ctypes
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from ctypes.wintypes import BOOL, DWORD, HANDLE, LARGE_INTEGER, LPCWSTR, LPVOID, UINT
from typing import Any

assert sys.platform == "win32"

from plughost._engine.base.windows import close_handle, kernel32  # noqa: E402

_SET_QUOTA_AND_TERMINATE = 0x0100 | 0x0001
_KILL_ON_CLOSE = 0x2000
_NO_CRASH_DIALOG = 0x0400
_PROCESS_ID_LIST, _EXTENDED_LIMITS = 3, 9
_MOST_LISTED = 4096
_SECONDS_TO_EXIT = 0.5
_SECONDS_TO_DIE = 2

_FAULTS = {
    0x80000003: "a breakpoint",
    0xC0000005: "an access violation",
    0xC0000006: "an error in reading a mapped file",
    0xC0000017: "a lack of memory",
    0xC000001D: "an illegal instruction",
    0xC0000094: "an integer division by zero",
    0xC0000096: "a privileged instruction",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a missing DLL",
    0xC0000139: "a function that is missing from a DLL",
    0xC000013A: "Ctrl-C",
    0xC0000142: "a DLL that failed to start",
    0xC0000374: "heap corruption",
    0xC0000409: "an abort or a stack buffer overrun",
    0xE06D7363: "an uncaught C++ exception",
}
_FIRST_ERROR_STATUS = 0xC0000000

_create_job = kernel32("CreateJobObjectW", HANDLE, LPVOID, LPCWSTR)
_set_job = kernel32("SetInformationJobObject", BOOL, HANDLE, ctypes.c_int, LPVOID, DWORD)
_query_job = kernel32(
    "QueryInformationJobObject", BOOL, HANDLE, ctypes.c_int, LPVOID, DWORD, LPVOID
)
_assign_to_job = kernel32("AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
_terminate_job = kernel32("TerminateJobObject", BOOL, HANDLE, UINT)
_open_process = kernel32("OpenProcess", HANDLE, DWORD, BOOL, DWORD)


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are used."""

    _fields_ = (
        ("time_limits", LARGE_INTEGER * 2),
        ("flags", DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("most_processes", DWORD),
        ("affinity", ctypes.c_size_t),
        ("scheduling", DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _ProcessIds(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST."""

    _fields_ = (("assigned", DWORD), ("listed", DWORD), ("ids", ctypes.c_size_t * _MOST_LISTED))


class ProcessTree:
    def __init__(self, arguments: list[str], channel: socket.socket, **options: Any) -> None:
        """`arguments` are the interpreter's, and `options` are those of `Popen`."""
        # A virtual environment's python.exe only starts the real one, which must get the socket.
        interpreter = sys.executable
        if sys.prefix != sys.base_prefix:
            interpreter = sys._base_executable  # type: ignore[attr-defined]
            options["env"] = options["env"] | {"__PYVENV_LAUNCHER__": sys.executable}
        self._lock = threading.Lock()
        self._job: int | None = _create_job(None, None)
        with ExitStack() as on_failure:
            on_failure.callback(close_handle, self._job)
            limits = _Limits(flags=_KILL_ON_CLOSE | _NO_CRASH_DIALOG)
            _set_job(self._job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
            # With a hidden console of its own, it hears no Ctrl-C and its children open no window.
            self.root: subprocess.Popen[bytes] = subprocess.Popen(
                [interpreter, *arguments], creationflags=subprocess.CREATE_NO_WINDOW, **options
            )
            on_failure.enter_context(self.root)
            on_failure.callback(self.root.kill)
            # It is waiting for its plan, so it cannot have started anything outside the job.
            process = _open_process(_SET_QUOTA_AND_TERMINATE, False, self.root.pid)
            try:
                _assign_to_job(self._job, process)
            finally:
                close_handle(process)
            self.plan = {"channel": channel.share(self.root.pid).hex(), "guardian": None}
            on_failure.pop_all()

    def members(self) -> list[int]:
        """The ids of the worker and its descendants."""
        found = _ProcessIds()
        with self._lock, suppress(OSError):  # there are more, and the first are listed
            if self._job:
                size = ctypes.sizeof(found)
                _query_job(self._job, _PROCESS_ID_LIST, ctypes.byref(found), size, None)
        return list(found.ids[: found.listed])

    def kill(self) -> None:
        with self._lock:
            if self._job:
                _terminate_job(self._job, 1)

    def wait(self) -> int:
        """End whatever is left, and return the worker's exit code."""
        # A process that is exiting closes its socket first, and a kill would replace its code.
        with suppress(subprocess.TimeoutExpired):
            self.root.wait(_SECONDS_TO_EXIT)
        self.kill()
        code = self.root.wait()
        # Until its children are gone too, the files that they have open cannot be removed.
        deadline = time.monotonic() + _SECONDS_TO_DIE
        while self.members() and time.monotonic() < deadline:
            time.sleep(0.005)
        with self._lock:
            if self._job:
                close_handle(self._job)
            self._job = None
        return code


def fault_named(exit_code: int) -> str | None:
    """What ended a process, unless it chose to exit."""
    if exit_code in _FAULTS:
        return f"{_FAULTS[exit_code]} (0x{exit_code:08X})"
    # The last codes are those of exit(-1) and its like.
    return f"the fault 0x{exit_code:08X}" if _FIRST_ERROR_STATUS <= exit_code < 0xF0000000 else None
