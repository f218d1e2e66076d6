"""A batch from one JSON Lines file to another, which can be cut off and resumed.

`OUT.resume` holds two lines: what the batch is, and how many rows have been started. The output
itself says how many have finished.
"""

import hashlib
import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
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
_OUTPUT_START = b'{"ok":'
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
        self.last_good: int | None = None
        """The index of the last row that succeeded in an earlier run."""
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
        try:
            self._output.write(b"".join([to_json(one.to_dict()) + b"\n" for one in envelopes]))
            self._output.flush()
        except OSError as error:
            with suppress(OSError):  # closing tries the same write again
                self._output.close()
            message = f"Cannot write {self._path}: {error.strerror}."
            hint = "Make room, and continue with --resume."
            raise PluginError(message, hint, code="os_error") from None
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
                ok = from_json(line)["ok"]
            except (ValueError, KeyError, TypeError):
                raise _cannot_resume(self._path, f"its line {self.rows + 1} was edited") from None
            self.last_good = self.rows if ok else self.last_good
            self.failed += not ok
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
    if state_file.exists() and not _is_ours(state_file, path):
        raise PluginError(
            f"{state_file} is in the way: it is no batch's state.",
            "Move it, or name another file for --out.",
        )
    if not path.parent.is_dir():
        raise PluginError(f"Cannot write {path}: its folder does not exist.", "Create it first.")
    with ExitStack() as stack:
        stack.enter_context(_sole_writer(path))
        if resume and (path.exists() or state_file.exists()):
            if obstacle := _obstacle_to_resuming(state_file, batch):
                raise _cannot_resume(path, obstacle)
        elif path.exists() and not overwrite:
            resumable = not _obstacle_to_resuming(state_file, batch)
            either = "--resume to continue it, or " if resumable else ""
            raise PluginError(f"{path} already exists.", f"Pass {either}--overwrite to replace it.")
        else:
            state_file.unlink(missing_ok=True)
            path.write_bytes(b"")
            header = json.dumps({"format": FORMAT, **batch}).encode()
            write_atomically(state_file, header + b"\n" + _counter(0))
        state = stack.enter_context(state_file.open("r+b", buffering=0))
        yield OutputFile(path, stack.enter_context(path.open("a+b")), state)


def _is_ours(state_file: Path, output: Path) -> bool:
    """Damage can leave anything in a state file, so a batch's output beside it counts too."""
    if not state_file.is_file():
        return False
    start = _start_of(state_file).rstrip(b"\0")
    if start.startswith(_STATE_START) or _STATE_START.startswith(start):
        return True
    return output.exists() and _start_of(output).startswith(_OUTPUT_START)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(len(_STATE_START))


def _obstacle_to_resuming(state_file: Path, batch: dict[str, str | None]) -> str | None:
    try:
        header, counter = state_file.read_bytes().split(b"\n", 1)
        started_as = dict(json.loads(header))
        # A counter that was cut short would have rows with side effects run again.
        is_whole = bool(re.fullmatch(rb"\d{20}\s*", counter)) and type(started_as["format"]) is int
    except (OSError, ValueError, TypeError, KeyError):
        is_whole = False
    if not is_whole:
        return f"{state_file.name} is missing or damaged"
    if started_as["format"] != FORMAT:
        return "it was started by a later version"
    changes = (change for key, change in _WHAT_CHANGED.items() if started_as.get(key) != batch[key])
    return next(changes, None)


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
    hint = "To start again from the first row, pass --overwrite in its place."
    return PluginError(f"Cannot resume {path}: {reason}.", hint)
