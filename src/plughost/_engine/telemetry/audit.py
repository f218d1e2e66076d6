import itertools
import logging
import os
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import Any

from pydantic_core import to_json

from plughost._engine.base.files import locked, make_private_folder
from plughost._engine.telemetry import audit_files

_REOPEN_SECONDS = 1
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class AuditLog:
    """One JSON line an event, each in a single appending write, so that processes can share it."""

    def __init__(self, path: Path | None, log: logging.Logger) -> None:
        self._path = path
        self._log = log
        self._descriptor: int | None = None
        self._reopen_at = 0.0
        self._has_warned = False

    def write(self, event: str, plugin: str | None, details: dict[str, Any]) -> None:
        if self._path is None:
            return
        entry = {
            "format": audit_files.FORMAT,
            "time": datetime.now(UTC),
            "event": event,
            "plugin": plugin,
            **details,
        }
        try:
            os.write(self._current(self._path), to_json(entry) + b"\n")
        except (OSError, ValueError) as error:
            if not self._has_warned:
                self._has_warned = True
                self._log.error("Cannot write the audit log %s: %s", self._path, error)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _current(self, path: Path) -> int:
        if self._descriptor is not None:
            # A file that another process has rotated away is full, so this notices that too.
            # Opening afresh now and then follows a file that someone has moved or deleted.
            size = os.lseek(self._descriptor, 0, os.SEEK_END)
            if size < audit_files.ROTATE_BYTES and monotonic() < self._reopen_at:
                return self._descriptor
            self.close()
        if _is_full(path):
            _rotate(path)
        make_private_folder(path.parent)
        self._reopen_at = monotonic() + _REOPEN_SECONDS
        self._descriptor = os.open(path, _APPEND, 0o600)
        return self._descriptor


def _is_full(path: Path) -> bool:
    try:
        return path.stat().st_size >= audit_files.ROTATE_BYTES
    except FileNotFoundError:
        return False


def _rotate(path: Path) -> None:
    with locked(path):
        if _is_full(path):
            for older, newer in itertools.pairwise(reversed(audit_files.generations(path))):
                if newer.exists():
                    os.replace(newer, older)
