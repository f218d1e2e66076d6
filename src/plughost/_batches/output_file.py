"""A batch's output file, which has one envelope on each line and can be resumed.

The output itself says how many rows have finished. The rest is in its `State`.
"""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout
from pydantic_core import from_json, to_json

from plughost._batches.save_folder import SaveFolder, summarized
from plughost._batches.state import ENDED, START, STARTED, State, UnusableState
from plughost._engine.base.files import cure_for, write_atomically
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError

_OUTPUT_START = b'{"ok":'
_ALWAYS_THE_SAME = {
    "operation": "it was started for another operation",
    "open_field": "it was started with another --open-field",
    "document": "it was started with another --open",
    "keep": "it was started with another --keep",
    "set_keys": "it was started with --set for other keys",
}
_MAY_CHANGE_FOR_A_RETRY = {
    "input": "the input file has changed",
    "version": "the operation or its plugin has changed",
    "set": "it was started with other values for --set",
}


@dataclass(frozen=True)
class Target:
    """The output that the user has named, and what is to happen if it exists."""

    name: str
    path: Path
    """This is absolute, since a plugin in this process may change the working folder."""
    resume: bool
    retry: bool
    overwrite: bool
    save: SaveFolder | None = None

    @property
    def state_file(self) -> Path:
        return self.path.with_name(f"{self.path.name}.resume")

    @property
    def flag(self) -> str:
        """The command-line flag that continues this run."""
        return "--retry-failed" if self.retry else "--resume"

    def earlier_batch(self) -> dict[str, Any]:
        """Return the identity of the batch that is being continued, or {} if there is none."""
        with suppress(UnusableState):
            return State(self.state_file).batch if self.resume or self.retry else {}
        return {}

    def cannot_continue(self, reason: object, hint: str = "") -> PluginError:
        verb = "retry the rows of" if self.retry else "resume"
        again = "To run every row again, also those that have taken effect, pass --overwrite."
        return PluginError(f"Cannot {verb} {self.name}: {reason}.", f"{hint}\n{again}".lstrip())


class OutputFile:
    def __init__(self, target: Target, state: State) -> None:
        self.target, self.state = target, state
        self._file: BinaryIO | None = None
        self.rows = self.failed = 0
        self.saved_files = self.held_files = 0
        """How many files the output lists by path, and how many it holds as base64."""
        self.first_failure: str | None = None
        self.save_failure: PluginError | None = None
        self.last_good: int | None = None
        """The index of the last row that succeeded in an earlier run."""
        self._count_finished()

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # closing tries a write that has failed again
                self._file.close()
        self._file = None

    def with_files_saved(self, index: int, envelope: Envelope) -> Envelope:
        """Save a row's files. If that fails, keep them in the row, which may not run again."""
        if self.target.save is None:
            return envelope
        try:
            # Use the output's line number, since editing the input can change the row's own.
            self.target.save.save(envelope, str(index + 1))
        except PluginError as error:
            self.save_failure = error
            return envelope
        return summarized(envelope)

    def write(self, envelopes: Sequence[Envelope]) -> None:
        if self.target.save:
            envelopes = list(map(self.with_files_saved, count(self.rows), envelopes))
        documents = list(map(Envelope.to_dict, envelopes))
        with self.writing():
            self._file = self._file or self.target.path.open("ab")
            self._file.write(b"\n".join([*map(to_json, documents), b""]))
            self._file.flush()
        self.rows += len(envelopes)
        for document in documents:
            self._count_files(document["meta"])
        errors = [one.error for one in envelopes if one.error]
        self.failed += len(errors)
        if errors and self.first_failure is None:
            self.first_failure = errors[0].message

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"Cannot write {self.target.name}: {error.strerror}."
            hint = f"{cure_for(error, 'Make room')}, and continue with {self.target.flag}."
            raise PluginError(message, hint, code="os_error") from None

    def envelopes(self) -> Iterator[Envelope]:
        return (self._parsed(index, line) for index, line in self._lines())

    def apply_journal(self, cut_off: Callable[[dict[str, Any]], Envelope] | None) -> None:
        """Merge a retry's results into the output. This is safe to repeat if it is interrupted.

        `cut_off` makes the envelope of a row that started and has no result. Pass None if no such
        row really ran.
        """
        if not self.state.has_journal:
            return
        self.close()
        with self.writing():
            write_atomically(self.target.path, self._merged(cut_off))
            self.state.clear_journal()
        self._count_finished()

    def edited(self, index: int) -> PluginError:
        return self.target.cannot_continue(f"its line {index + 1} was edited")

    def _merged(self, cut_off: Callable[[dict[str, Any]], Envelope] | None) -> Iterator[bytes]:
        def tagged(kind: bytes) -> Iterator[tuple[int, bytes, bytes]]:
            return ((index, kind, content) for index, content in self.state.journal(kind))

        written = ((index, b"", line) for index, line in self._lines())
        merged = heapq.merge(written, tagged(STARTED), tagged(ENDED), key=itemgetter(0))
        for index, entries in groupby(merged, itemgetter(0)):
            found = {kind: content for _, kind, content in entries}
            line = old = found.get(b"", b"")
            if ENDED in found:
                line = found[ENDED]
            elif STARTED in found and cut_off:
                line = as_line(cut_off(from_json(found[STARTED])).to_dict())
            if line != old:
                # A successful row may be replaced only by itself with a new line number.
                was, now = self._parsed(index, old), self._parsed(index, line)
                if was.ok and was.meta.get("correlation_id") != now.meta.get("correlation_id"):
                    raise self.edited(index)
            yield line

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        with self.target.path.open("rb") as file:
            for index, line in enumerate(file):
                if line.endswith(b"\n"):  # skip a line that was only partly written
                    yield index, line

    def _parsed(self, index: int, line: bytes) -> Envelope:
        try:
            return Envelope.from_dict(from_json(line))
        except (ValueError, KeyError, TypeError):
            raise self.edited(index) from None

    def _count_files(self, meta: dict[str, Any]) -> None:
        if "saved" in meta:
            self.saved_files += len(meta["saved"])
        elif "files" in meta:
            self.held_files += len(meta["files"])

    def _count_finished(self) -> None:
        self.rows = self.failed = self.saved_files = self.held_files = whole = 0
        self.first_failure = self.last_good = None
        for index, line in self._lines():
            envelope = self._parsed(index, line)
            self._count_files(envelope.meta)
            if error := envelope.error:
                self.failed += 1
                self.first_failure = self.first_failure or error.message
            else:
                self.last_good = index
            self.rows += 1
            whole += len(line)
        os.truncate(self.target.path, whole)


def as_line(document: dict[str, Any]) -> bytes:
    return to_json(document) + b"\n"


@contextmanager
def open_output(
    target: Target, batch: dict[str, Any], marks: Iterable[bytes]
) -> Iterator[OutputFile]:
    """`batch` identifies the batch, and `marks` its rows."""
    name, path, state_file = target.name, target.path, target.state_file
    if path.exists() and not path.is_file():
        raise PluginError(f"{name} is not a regular file.", "Name one for --out.")
    if state_file.exists() and not _is_ours(state_file, path):
        raise PluginError(
            f"{name}.resume is in the way: it is no batch's state.",
            "Move it, or name another file for --out.",
        )
    if not path.parent.is_dir():
        raise PluginError(f"Cannot write {name}: its folder does not exist.", "Create it first.")
    with _sole_writer(target):
        if target.retry and not target.resume and not path.exists():
            raise PluginError(
                f"{name} does not exist, so it has no failed rows.",
                "Name an earlier batch's output, or leave out --retry-failed to run every row.",
            )
        if (target.resume or target.retry) and (path.exists() or state_file.exists()):
            state = _continued(target, batch)
            path.open("ab").close()
        elif path.exists() and not target.overwrite:
            either = ""
            with suppress(PluginError):
                _continued(target, batch)
                either = "--resume to continue it, --retry-failed to run failed rows again, or "
            raise PluginError(f"{name} already exists.", f"Pass {either}--overwrite to replace it.")
        else:
            with path.open("ab") as file:  # open it first, so that a failure keeps the state
                state_file.unlink(missing_ok=True)
                file.truncate(0)
            state = State.create(state_file, batch, marks)
        with closing(state), closing(OutputFile(target, state)) as output:
            yield output


def _continued(target: Target, batch: dict[str, Any]) -> State:
    try:
        state = State(target.state_file)
    except UnusableState as reason:
        raise target.cannot_continue(reason) from None
    for key, change in _ALWAYS_THE_SAME.items():
        if state.batch.get(key) != batch[key]:
            raise target.cannot_continue(change, "Give the command as you did then.")
    for key, change in _MAY_CHANGE_FOR_A_RETRY.items():
        if state.batch.get(key) != batch[key] and not target.retry:
            hint = "If that was a fix, --retry-failed runs the failed rows and the rest."
            raise target.cannot_continue(change, hint)
    return state


def _is_ours(state_file: Path, output: Path) -> bool:
    """Recognise a state file by its start or, since it may be damaged, by the output beside it."""
    if not state_file.is_file():
        return False
    start = _start_of(state_file).rstrip(b"\0")
    if start.startswith(START) or START.startswith(start):
        return True
    return output.exists() and _start_of(output).startswith(_OUTPUT_START)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(len(START))


@contextmanager
def _sole_writer(target: Target) -> Iterator[None]:
    lock = FileLock(target.path.with_name(f".{target.path.name}.batch-lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        message = f"Another batch is writing {target.name}."
        raise PluginError(message, "Wait for it, or stop it.") from None
    except OSError as error:
        error.filename = target.name  # the lock's own name means nothing to the user
        raise
    try:
        yield
    finally:
        if os.name != "nt":  # there, releasing deletes it
            os.unlink(lock.lock_file)
        lock.release()
