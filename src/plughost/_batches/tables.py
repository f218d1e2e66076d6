"""CSV and TSV: finding the delimiter, fitting the header to an operation, and reading the rows."""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from io import StringIO, TextIOWrapper
from itertools import islice, product
from typing import BinaryIO

from pydantic_core import to_json

from plughost._batches.formats import Record, Unreadable, not_utf8
from plughost._engine.base.shell import command_line
from plughost._engine.base.wording import clipped, did_you_mean, listed, sentences

SURPLUS = ""
"""The key of a row's cells that lie under no column's name."""

_DELIMITERS = ",;\t"
_MOST_HEADER_LINES = 100
# A row over the limit is read to its end so that it can fail alone, but only this much further.
_SPARE_CHARACTERS = 8 * 1024 * 1024
_QUOTING = 'Put a cell that has a quote in quotes, and double the quote, as in "a 5"" nail".'


@dataclass(frozen=True)
class Columns:
    """What a header may and must name."""

    known: Sequence[str]
    required: Sequence[str]
    kept: Sequence[str]
    takes_any: bool

    def meant_by(self, heading: str) -> str | None:
        if heading.strip() in self.known:
            return heading.strip()
        alike = {name for name in self.known if _folded(name) == _folded(heading)}
        return alike.pop() if len(alike) == 1 else None


class Table:
    """Each row is a JSON object of the cells that are not empty, all as text."""

    def __init__(
        self, file: BinaryIO, most_bytes: int, columns: Columns, is_sure: bool, likely: str = ","
    ) -> None:
        """Unless it `is_sure` to be a table, only a header with a known name makes it one.

        The `likely` delimiter is used if the header does not show one.
        """
        self._file = file
        self._most_characters = most_bytes + _SPARE_CHARACTERS
        # The limit is the whole process's, so it is never lowered.
        csv.field_size_limit(max(csv.field_size_limit(), min(self._most_characters, 2**31 - 1)))
        self._lines_above, self.delimiter, self._is_spaced = self._layout(columns, likely)
        with closing(self._rows()) as rows:
            headings = next(rows, (0, []))[1]
        self._has_one_heading = len(headings) == 1
        self._names = _fitted(headings, columns, is_sure)

    def records(self) -> Iterator[Record]:
        width = len(self._names)
        # In one order, so that a row stays the same when a column is moved.
        named = sorted((name, index) for index, name in enumerate(self._names) if name)
        unnamed = [index for index, name in enumerate(self._names) if not name]
        for line, cells in islice(self._rows(), 1, None):
            cells += [""] * (width - len(cells))
            row = {name: cells[index] for name, index in named if cells[index].strip()}
            for index in unnamed:
                if cells[index].strip():
                    raise Unreadable(
                        f"has values in column {index + 1}, which has no name",
                        "Name it, or delete it. If pandas wrote the file, pass index=False.",
                    )
            # A lone heading shows no delimiter, so a comma that ends a row may belong to its cell.
            is_unclear = self._has_one_heading and len(cells) > 1
            if (surplus := "".join(cells[width:]).strip()) or is_unclear:
                row[SURPLUS] = surplus
            if row:
                yield line, to_json(row)

    def _layout(self, columns: Columns, likely: str) -> tuple[int, str, bool]:
        """The number of lines above the header, its delimiter, and whether spaces follow that."""
        delimiters, above, header = likely + _DELIMITERS, 0, ""
        with closing(self._lines()) as lines:
            for header in lines:
                if declared := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', header):
                    delimiters = declared[1]
                elif re.search(r'[^\s,;"]', header):
                    break
                above += 1
            for _ in range(_MOST_HEADER_LINES):
                if header.count('"') % 2:  # a heading has a line break in it
                    header += next(lines, "")

        def sense(delimiter: str) -> tuple[int, int]:
            text = StringIO(header[: csv.field_size_limit()], newline="")
            headings = next(csv.reader(text, delimiter=delimiter, skipinitialspace=True), [])
            return sum(bool(columns.meant_by(one)) for one in headings), len(headings)

        delimiter = max(delimiters, key=sense)
        # Spaces after a delimiter are part of a cell, unless the header has them too.
        outline = re.sub(r'"[^"]*"', '""', header).splitlines()[:1]
        later = [one for one in "".join(outline).split(delimiter)[1:] if one.strip()]
        return above, delimiter, bool(later) and all(one.startswith(" ") for one in later)

    def _rows(self) -> Generator[tuple[int, list[str]], None, None]:
        """The header and what follows it, each with the line on which it starts."""
        start, size = self._lines_above + 1, 0

        def bounded(lines: Iterator[str]) -> Iterator[str]:
            nonlocal size
            for line in islice(lines, self._lines_above, None):
                if (size := size + len(line)) >= self._most_characters:
                    raise Unreadable(
                        f"has a row at line {start} that is far over limits.input_bytes",
                        "Close the quote that is open there, or else raise that setting.",
                    )
                yield line

        with closing(self._lines()) as lines:
            # Unless it is strict, an unclosed quote swallows the rows below it in silence.
            reader = csv.reader(
                bounded(lines),
                delimiter=self.delimiter,
                skipinitialspace=self._is_spaced,
                strict=True,
            )
            try:
                for cells in reader:
                    yield start, cells
                    start, size = self._lines_above + reader.line_num + 1, 0
            except csv.Error:
                problem = f"has a stray or unclosed quote in the row at line {start}"
                raise Unreadable(problem, _QUOTING) from None

    def _lines(self) -> Generator[str, None, None]:
        count = 0
        self._file.seek(0)
        text = TextIOWrapper(self._file, encoding="utf-8-sig", newline="")
        try:
            for line in iter(partial(text.readline, self._most_characters), ""):
                count += 1
                yield line
        except UnicodeDecodeError as error:
            raise not_utf8(error, count) from None
        finally:
            if not text.closed:
                text.detach()  # or it would close the file


def _fitted(headings: list[str], columns: Columns, is_sure: bool) -> list[str]:
    """The key for each column up to the last that has a name."""
    while headings and not headings[-1].strip():
        headings.pop()
    meant = [columns.meant_by(heading) for heading in headings]
    names = [name or heading.strip() for name, heading in zip(meant, headings, strict=True)]
    unknown = [name for name, known in zip(names, meant, strict=True) if name and not known]
    if not any(meant) and not (is_sure and columns.takes_any and not columns.required):
        raise Unreadable(
            f"has no header that fits: its first row is {clipped(', '.join(names), 80)!r}",
            "Give JSON Lines, a JSON array, or a .csv or .tsv whose first row names the columns, "
            f"with no title above it. The names here are: {listed(columns.known, 20) or 'none'}.",
        )
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise Unreadable(f"has two columns for {twice[0]!r}", "Rename or delete one of them.")
    unused = [name for name in columns.known if name not in names]
    if absent := [name for name in columns.kept if name not in names]:
        cure = did_you_mean(absent[0], names) or f"Its columns are: {listed(names, 20)}."
        raise Unreadable(f"has no column {absent[0]!r} to keep", cure)
    for kept, name in product(columns.kept, unused):
        if _folded(kept) == _folded(name):
            raise Unreadable(
                f"has one column for both --keep {kept} and the parameter {name!r}",
                "A kept column does not reach the operation. Keep a copy under another name.",
            )
    if unknown and not columns.takes_any:
        flags = " ".join(command_line(["--keep", name]) for name in unknown[:20])
        raise Unreadable(
            f"has columns that the operation does not take: {listed(map(repr, unknown))}",
            sentences(
                next(filter(None, (did_you_mean(name, unused) for name in unknown[:20])), ""),
                f"Rename or delete them, or carry them into the output with: {flags}",
            ),
        )
    if missing := [name for name in columns.required if name not in names]:
        raise Unreadable(
            f"has no column for {listed(map(repr, missing))}, which each row needs",
            f"Add the column, or give every row the same value with --set {missing[0]}=VALUE.",
        )
    return names


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
