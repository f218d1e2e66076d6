"""`OUT.resume`: what a batch is, and what it has started that the output does not yet show.

It has a line of JSON that identifies the batch; a line that counts the rows with side effects that
have been started; a line with a mark for each row; and then the journal of a retry that is under
way. Format 1 ends after the second line.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO
from zlib import crc32

from plughost._batches.formats import Record
from plughost._engine.base.files import write_atomically

FORMAT = 2
START = b'{"format":'
MARK_BYTES = 16
STARTED, ENDED = b"started", b"ended"
_IN_FORMAT_1: dict[str, Any] = {"input_format": "lines", "set_keys": [], "set": None, "keep": []}

Entry = tuple[int, bytes]
"""A journal entry: a row's index, and its `meta` or its new envelope as a line of JSON."""


class UnusableState(Exception):
    """The state file cannot be used. The message says why."""


def mark_of(record: Record) -> bytes:
    """Return a row's line and checksum, by which a retry recognises it in an edited input."""
    return b"%08x%08x" % (record[0], crc32(record[1]))


def read_mark(mark: bytes) -> tuple[int, bytes]:
    return int(mark[:8], 16), mark[8:]


class State:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer: BinaryIO | None = None
        self._read()

    @classmethod
    def create(cls, path: Path, batch: dict[str, Any], marks: Iterable[bytes]) -> "State":
        write_atomically(path, _content(batch, 0, marks, ()))
        return cls(path)

    def replace(
        self, batch: dict[str, Any], marks: Iterable[bytes], ended: Iterable[Entry]
    ) -> None:
        """Replace the file atomically with the state of a changed batch."""
        self.close()
        write_atomically(self.path, _content(batch, self.started, marks, ended))
        self._read()

    def close(self) -> None:
        if self._writer:
            with suppress(OSError):  # each write was flushed, and any failure reported then
                self._writer.close()
        self._writer = None

    def note_started(self, rows: int) -> None:
        self._write(_counter(rows), self._counter_at)
        self.started = rows

    def marks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self._marks_at)
            for _ in range(self.batch["rows"]):
                yield file.read(MARK_BYTES)

    @property
    def has_journal(self) -> bool:
        return self.path.stat().st_size > self._journal_at

    def add_to_journal(self, kind: bytes, entries: Iterable[Entry]) -> None:
        self._write(b"".join(_journal_lines(kind, entries)), None)

    def journal(self, kind: bytes) -> Iterator[Entry]:
        """Yield the entries of one kind, in the order of the rows."""
        with self.path.open("rb") as file:
            file.seek(self._journal_at)
            for line in file:
                if line.startswith(kind) and line.endswith(b"\n"):  # skip a partial line
                    _, index, content = line.split(b" ", 2)
                    yield int(index), content

    def clear_journal(self) -> None:
        self.close()
        os.truncate(self.path, self._journal_at)

    def _write(self, content: bytes, at: int | None) -> None:
        file = self._writer = self._writer or self.path.open("r+b")
        file.seek(at or 0, os.SEEK_END if at is None else os.SEEK_SET)
        file.write(content)
        file.flush()

    def _read(self) -> None:
        try:
            with self.path.open("rb") as file:
                self.batch: dict[str, Any] = dict(json.loads(file.readline()))
                if self.batch["format"] > FORMAT:
                    raise UnusableState("it was started by a later version")
                self._counter_at, counter = file.tell(), file.readline()
                # A counter that was cut short would have rows with side effects run again.
                is_whole = bool(re.fullmatch(rb"\d{20}\s*", counter))
                self.started, self._marks_at = int(counter), file.tell()
                if self.batch["format"] == 1:
                    self.batch |= _IN_FORMAT_1
                    self._journal_at = file.seek(0, os.SEEK_END)
                else:
                    self._journal_at = file.seek(self.batch["rows"] * MARK_BYTES, os.SEEK_CUR) + 1
                    is_whole &= file.read(1) == b"\n"
        except (OSError, ValueError, TypeError, KeyError):
            is_whole = False
        if not is_whole:
            raise UnusableState(f"{self.path.name} is missing or damaged")


def _content(
    batch: dict[str, Any], started: int, marks: Iterable[bytes], ended: Iterable[Entry]
) -> Iterator[bytes]:
    header = json.dumps({"format": FORMAT, **batch}).encode()
    return chain([header, b"\n", _counter(started)], marks, [b"\n"], _journal_lines(ENDED, ended))


def _journal_lines(kind: bytes, entries: Iterable[Entry]) -> Iterator[bytes]:
    return (b"%s %d %s" % (kind, index, content) for index, content in entries)


def _counter(rows: int) -> bytes:
    # The width is fixed, so that one small write replaces the whole counter.
    return b"%020d\n" % rows
