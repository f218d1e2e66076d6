"""The file that a batch reads: opened before any plugin runs, and checked whole before any row."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO, BinaryIO

from plughost._batches.formats import Format, Record, Unreadable, format_of, json_array, json_lines
from plughost._batches.state import MARK_BYTES, mark_of
from plughost._batches.tables import Columns, Table
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home

_TABLE_SUFFIXES = (".csv", ".tsv", "")
_MARKS_IN_MEMORY = 1024 * 1024


class InputFile:
    """Call `survey` first. The file has one position, so only one pass goes on at a time."""

    def __init__(
        self,
        name: str,
        folder: Path | None,
        file: BinaryIO,
        status: os.stat_result | None,
        marks: IO[bytes],
    ) -> None:
        self.name, self.file = name, file
        self.folder = folder
        """Where the files that its rows name must lie. A pipe has none."""
        self.digest: str = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        self.total = 0
        self.format = Format.LINES
        self.delimiter: str | None = None
        self.unit = "line"
        """What a row's number counts."""
        self.records: Callable[[], Iterator[Record]]
        self._status, self._marks = status, marks

    def survey(self, columns: Columns, most_bytes: int, known: Format | None) -> None:
        """Count the rows, or raise `Unreadable`. A batch that continues has a `known` format."""
        suffix = Path(self.name).suffix.lower()
        may_be_table, likely = suffix in _TABLE_SUFFIXES, "\t" if suffix == ".tsv" else ","
        as_table = partial(Table, self.file, most_bytes, columns, likely=likely)

        def has_header() -> bool:
            with suppress(Unreadable):
                return bool(as_table(is_sure=False))
            return False

        self.format = known or format_of(
            self.file, most_bytes, may_be_table=may_be_table, has_header=has_header
        )
        if self.format is Format.LINES:
            self.records = partial(json_lines, self.file, most_bytes)
        elif self.format is Format.TABLE:
            table = as_table(is_sure=may_be_table)
            self.records, self.delimiter = table.records, table.delimiter
        else:
            items = json_array(self.file)
            if len({line for line, _ in items}) < len(items):
                items = [(number, item) for number, (_, item) in enumerate(items, start=1)]
                self.unit = "item"
            self.records = items.__iter__
        marks = map(mark_of, self.records())
        while some := list(islice(marks, 4096)):
            self._marks.write(b"".join(some))
            self.total += len(some)

    def marks(self) -> Iterator[bytes]:
        self._marks.seek(0)
        return iter(partial(self._marks.read, MARK_BYTES), b"")

    def is_file(self, path: Path) -> bool:
        return self._status is not None and os.path.samestat(self._status, path.stat())


@contextmanager
def open_input(name: str) -> Iterator[InputFile]:
    path = expand_home(name)
    with ExitStack() as stack:
        if name == "-" and sys.stdin:
            file = sys.stdin.buffer
        elif name != "-" and (path.is_file() or path.is_fifo()):
            file = stack.enter_context(path.open("rb"))
        else:
            raise PluginError(
                "Standard input is closed." if name == "-" else f"{name} is not a file.",
                "Give a JSON Lines, JSON, CSV or TSV file, or - for standard input."
                + " For a folder's files, list them in a CSV file as @PATH." * path.is_dir(),
            )
        status = None
        with suppress(OSError):  # standard input may have been replaced by an object
            status = os.fstat(file.fileno())
        is_piped = name == "-" or not file.seekable()
        if is_piped:
            # It is read more than once. The copy has no name, so even a kill leaves nothing.
            stream, file = file, stack.enter_context(TemporaryFile())
            shutil.copyfileobj(stream, file)
            file.seek(0)
        # The folder of /dev/stdin is not that of the input either.
        folder = None if is_piped or path.parent == Path("/dev") else path.parent.resolve()
        marks = stack.enter_context(SpooledTemporaryFile(_MARKS_IN_MEMORY))
        try:
            yield InputFile(name, folder, file, status, marks)
        except Unreadable as fault:
            problem, cure = fault.args
            subject = "Standard input" if name == "-" else name
            raise PluginError(f"{subject} {problem}.", cure) from None
