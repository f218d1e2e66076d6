"""Marking a folder as in use. The system takes the mark away when its process ends."""

import os
import shutil
import sys
import weakref
from contextlib import suppress
from pathlib import Path

from plughost._engine.base.files import when_free

if sys.platform != "win32":
    import fcntl

LEASE_FILE = ".in-use"


class Lease:
    """It never fails: a folder that cannot be marked, such as a read-only one, is still usable."""

    def __init__(self, folder: Path) -> None:
        self._close: weakref.finalize[..., Lease] | None = None
        with suppress(OSError):
            descriptor = _open(folder)
            self._close = weakref.finalize(self, os.close, descriptor)
            if sys.platform != "win32":
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def release(self) -> None:
        if self._close:
            self._close()


def remove_unless_leased(folder: Path) -> None:
    if not _is_leased(folder):
        shutil.rmtree(folder, ignore_errors=True)


def _open(folder: Path) -> int:
    return os.open(folder / LEASE_FILE, os.O_RDWR | os.O_CREAT, 0o600)


def _is_leased(folder: Path) -> bool:
    try:
        if sys.platform == "win32":  # an open file cannot be removed there
            when_free((folder / LEASE_FILE).unlink, 0.1)
        else:
            with open(_open(folder), "rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError | PermissionError)
    return False
