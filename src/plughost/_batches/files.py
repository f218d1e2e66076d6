"""A batch from one JSON Lines file to another, which can be cut off and resumed.

`OUT.resume` holds two lines: what the batch is, and how many rows have been started. The output
itself says how many have finished.
"""

import hashlib
import json
import os
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from pydantic_core import from_json, to_json

from plughost._batches.rows import Row
from plughost._engine.base.files import write_atomically
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError

FORMAT = 1
_STATE_START = b'{"format":'
_START_OVER = "To start again from the first row, pass --overwrite."
_WHAT_CHANGED = {
    "input": "the input file has changed",
    "operation": "it was started for another operation",
    "version": "the operation or its plugin has changed",
    "open_field": "it was started with another --open-field",
    "document": "it was started with another --open",
}


@dataclass(frozen=True)
class InputFile:
    path: Path
    most_bytes: int

    def survey(self) -> tuple[str, int]:
        """Its digest, and its number of rows."""
        if not self.path.is_file():
            raise PluginError(
                f"{self.path} is not a file.", "Give a file with a JSON object a line."
            )
        with self.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return digest, sum(1 for _ in self.rows())

    def rows(self) -> Iterator[Row]:
        with self.path.open("rb") as file:
            if file.read(len(BOM_UTF8)) != BOM_UTF8:
                file.seek(0)
            lines = iter(lambda: file.readline(self.most_bytes + 2), b"")
            for number, line in enumerate(lines, start=1):
                rest = line
                while rest and not rest.endswith(b"\n"):  # too long: its start is enough to refuse
                    rest = file.readline(1 << 20)
                if not line.isspace():
                    yield number, line.rstrip(b"\r\n")


class OutputFile:
    def __init__(self, path: Path, output: BinaryIO, state: BinaryIO) -> None:
        self.rows = self.failed = 0
        self.first_failure: str | None = None
        self._path = path
        self._output = output
        self._state = state
        self._counter_at = len(state.readline())
        self.started = int(state.readline())
        self._count_finished()

    def note_started(self, rows: int) -> None:
        self._state.seek(self._counter_at)
        self._state.write(_counter(rows))
        self.started = rows

    def write(self, envelopes: Sequence[Envelope]) -> None:
        self._output.write(b"".join([to_json(one.to_dict()) + b"\n" for one in envelopes]))
        self._output.flush()
        self.rows += len(envelopes)
        errors = [one.error for one in envelopes if one.error]
        self.failed += len(errors)
        if errors and self.first_failure is None:
            self.first_failure = errors[0].message

    def _count_finished(self) -> None:
        self._output.seek(0)
        whole = 0
        for line in self._output:
            if not line.endswith(b"\n"):
                break  # cut off while it was being written
            try:
                self.failed += not from_json(line)["ok"]
            except (ValueError, KeyError, TypeError):
                raise _cannot_resume(self._path, f"its line {self.rows + 1} was edited") from None
            self.rows += 1
            whole += len(line)
        self._output.truncate(whole)


@contextmanager
def open_output(
    path: Path, batch: dict[str, str | None], *, resume: bool, overwrite: bool
) -> Iterator[OutputFile]:
    """`batch` has a value for each key of `_WHAT_CHANGED`."""
    if path.exists() and not path.is_file():
        raise PluginError(f"{path} is not a regular file.", "Name one for --out.")
    state_file = path.with_name(f"{path.name}.resume")
    if state_file.exists() and not (resume or _is_state(state_file)):
        raise PluginError(
            f"{state_file} is in the way.", "Move it, or name another file for --out."
        )
    if not path.parent.is_dir():
        raise PluginError(f"Cannot write {path}: its folder does not exist.", "Create it first.")
    with ExitStack() as stack:
        stack.enter_context(_sole_writer(path))
        if resume and (path.exists() or state_file.exists()):
            _require_same_batch(path, state_file, batch)
        elif path.exists() and not overwrite:
            raise PluginError(
                f"{path} already exists.",
                "Pass --resume to continue it, or --overwrite to replace it.",
            )
        else:
            state_file.unlink(missing_ok=True)
            path.write_bytes(b"")
            header = json.dumps({"format": FORMAT, **batch}).encode()
            write_atomically(state_file, header + b"\n" + _counter(0))
        state = stack.enter_context(state_file.open("r+b", buffering=0))
        yield OutputFile(path, stack.enter_context(path.open("a+b")), state)


def _is_state(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(len(_STATE_START)) == _STATE_START


def _require_same_batch(path: Path, state_file: Path, batch: dict[str, str | None]) -> None:
    try:
        header, counter = state_file.read_bytes().splitlines()
        started_as, _ = dict(json.loads(header)), int(counter)
    except (OSError, ValueError, TypeError):
        raise _cannot_resume(path, f"{state_file.name} is missing or damaged") from None
    if started_as.get("format") != FORMAT:
        raise _cannot_resume(path, "it was started by a later version")
    for key, change in _WHAT_CHANGED.items():
        if started_as.get(key) != batch[key]:
            raise _cannot_resume(path, change)


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    lock = FileLock(path.with_name(f".{path.name}.batch-lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise PluginError(f"Another batch is writing {path}.", "Wait for it, or stop it.") from None
    try:
        yield
    finally:
        if os.name != "nt":  # there, releasing deletes it
            os.unlink(lock.lock_file)
        lock.release()


def _counter(rows: int) -> bytes:
    # Of fixed width, so that one small write replaces it whole.
    return b"%020d\n" % rows


def _cannot_resume(path: Path, reason: str) -> PluginError:
    return PluginError(f"Cannot resume {path}: {reason}.", _START_OVER)
