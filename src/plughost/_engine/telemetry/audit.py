import logging
import os
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from pydantic_core import to_json

from plughost._engine.base.files import append_shared, make_private_folder, open_shared
from plughost._engine.telemetry import audit_files

_REOPEN_SECONDS = 1


class AuditLog:
    """One JSON line an event, each in a single appending write, so that processes can share it."""

    def __init__(self, path: Path | None, log: logging.Logger) -> None:
        self.path = path
        self._log = log
        self._descriptor: int | None = None
        self._own_end = 0
        """The size of the file if nobody else has written to it, and no write was cut short."""
        self._reopen_at = 0.0
        self._is_overfull = False
        self._warnings: set[str] = set()

    def write(self, event: str, plugin: str | None, details: dict[str, Any]) -> None:
        if self.path is None:
            return
        now = datetime.now(UTC)
        entry = {
            "format": audit_files.FORMAT,
            "time": now,
            "event": event,
            "plugin": plugin,
            **details,
        }
        try:
            line = to_json(entry) + b"\n"
            descriptor, size = self._current(self.path)
            if size and size != self._own_end and _ends_in_torn_line(descriptor):
                line = b"\n" + line
            self._own_end = size + len(line)
            if append_shared(descriptor, line) < len(line):
                raise OSError("the disk is full")
        except (OSError, ValueError) as error:
            self._warn_once("write", error)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _current(self, path: Path) -> tuple[int, int]:
        """The file's descriptor and its size."""
        if self._descriptor is not None:
            # A file that another process has rotated away is full, so this notices that too.
            # Opening afresh now and then follows a file that someone has moved or deleted.
            size = os.lseek(self._descriptor, 0, os.SEEK_END)
            has_room = size < audit_files.ROTATE_BYTES or self._is_overfull
            if has_room and monotonic() < self._reopen_at:
                return self._descriptor, size
            self.close()
        try:
            audit_files.rotate_if_full(path)
            self._is_overfull = False
        except OSError as error:
            self._is_overfull = True
            self._warn_once("rotate", error)
        make_private_folder(path.parent)
        self._reopen_at, self._own_end = monotonic() + _REOPEN_SECONDS, 0
        self._descriptor = open_shared(path, append=True)
        return self._descriptor, os.lseek(self._descriptor, 0, os.SEEK_END)

    def _warn_once(self, verb: str, error: Exception) -> None:
        if verb not in self._warnings:
            self._warnings.add(verb)
            self._log.error("Cannot %s the audit log %s: %s", verb, self.path, error)


def _ends_in_torn_line(descriptor: int) -> bool:
    for pause in (0, 0.002):  # another process may be in the middle of its write
        if pause:
            sleep(pause)
        os.lseek(descriptor, -1, os.SEEK_END)
        if os.read(descriptor, 1) == b"\n":
            return False
    return True
