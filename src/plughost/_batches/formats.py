"""Telling an input's format from its content, and reading the two that are JSON."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from pydantic_core import from_json

Record = tuple[int, bytes]
"""A row as it is in the file: its line, and a JSON object unless the row is bad."""

_SAMPLE_LINES = 1000
_AS_CSV = "Save or export it as CSV in UTF-8."
_AS_UTF8 = 'Save it as UTF-8, which Excel calls "CSV UTF-8".'
_UNPACK = "Unpack it first, or pipe it in with - as the input."
_OTHER_FORMATS = [
    (rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff", "is UTF-16 or UTF-32", _AS_UTF8),
    (rb"PK\x03\x04", "is a workbook, such as .xlsx or .ods, or a zip archive", _AS_CSV),
    (rb"\xd0\xcf\x11\xe0", "is an .xls workbook", _AS_CSV),
    (rb"PAR1[\0-\x1f]", "is a Parquet file", _AS_CSV),
    (rb"SQLite format 3\0", "is a SQLite database", _AS_CSV),
    (rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", "is compressed", _UNPACK),
    (rb"\s*```", "starts with a Markdown code fence", "Delete the lines that start with ```."),
]
_SPACE = re.compile(r"[ \t\r\n]*")


class Format(StrEnum):
    LINES = "lines"
    ARRAY = "array"
    TABLE = "table"


class Unreadable(Exception):
    """The file is wrong as a whole. It holds a predicate for the file's name, and the cure."""


def format_of(
    file: BinaryIO, most_bytes: int, *, may_be_table: bool, has_header: Callable[[], bool]
) -> Format:
    """JSON Lines may have any name, and its first line may be a bad one."""
    start = _rewound(file).read(4096)
    for signature, problem, cure in _OTHER_FORMATS:
        if re.match(signature, start):
            raise Unreadable(problem, cure)
    lines = (line.lstrip() for _, line in json_lines(file, most_bytes))
    first, second = next(lines, b"{}"), next(lines, b"")
    if re.match(rb"\[\s*([{\]]|$)", first) and not (second and _is_json(first)):
        return Format.ARRAY

    def is_object(line: bytes) -> bool:
        return line.startswith(b"{") and (len(line) > most_bytes or _is_json(line))

    objects = map(is_object, chain([first], [second] if second else [], lines))
    if first.startswith(b"{"):
        if not second and re.search(rb"}\s*\r\s*{", first):
            raise Unreadable("ends its lines with CR alone", "Save it with LF or CRLF line ends.")
        if second and ((first.rstrip() == b"{" and second.startswith(b'"')) or not any(objects)):
            raise Unreadable(
                "does not have one JSON object on each line",
                "Write each row as valid JSON on one line, as `jq -c .` does, or as a JSON array.",
            )
        return Format.LINES
    if may_be_table:  # a cell may hold a JSON object too
        sample = list(islice(objects, _SAMPLE_LINES))
        if 2 * sum(sample) >= len(sample) and not has_header():
            return Format.LINES
    elif any(objects):
        return Format.LINES
    if b"\0" in first[:4096].partition(b"\r")[0]:
        raise Unreadable("is not UTF-8 text: it may be UTF-16, or a binary format", _AS_CSV)
    return Format.ARRAY if first.startswith(b"[") and not may_be_table else Format.TABLE


def json_lines(file: BinaryIO, most_bytes: int) -> Iterator[Record]:
    lines = iter(partial(_rewound(file).readline, most_bytes + 2), b"")
    for number, line in enumerate(lines, start=1):
        rest, is_blank = line, line.isspace()
        while rest and rest[-1] != 10:  # too long: its start is enough to refuse
            rest = file.readline(1 << 20)
            is_blank = is_blank and not rest.strip()
        if not is_blank:
            yield number, line.rstrip(b"\r\n")


def json_array(file: BinaryIO) -> list[Record]:
    """Each item as it is written, with the line on which it starts."""
    # Only the items' bounds are wanted here. What is wrong within one fails its own row.
    decoder = json.JSONDecoder(parse_int=str, strict=False)
    items: list[Record] = []
    try:
        text = _rewound(file).read().decode()
        decoder.decode(text)
        line, counted, at = 1, 0, _after_space(text, text.index("[") + 1)
        while text[at] != "]":
            end = decoder.raw_decode(text, at)[1]
            line, counted = line + text.count("\n", counted, at), at
            items.append((line, text[at:end].encode()))
            at = _after_space(text, end)
            at = _after_space(text, at + 1) if text[at] == "," else at
    except UnicodeDecodeError as error:
        raise not_utf8(error) from None
    except json.JSONDecodeError as error:
        place = f"at line {error.lineno}, column {error.colno}"
        raise Unreadable(
            f"is not a valid JSON array {place}: {error.msg}", "Mend it there."
        ) from None
    except RecursionError:
        raise Unreadable("is nested too deep", "Give each row as a flat JSON object.") from None
    return items


def not_utf8(error: UnicodeDecodeError, lines_before: int = 0) -> Unreadable:
    line = lines_before + len(error.object[: error.end].splitlines())
    return Unreadable(f"is not UTF-8, as line {line} shows", _AS_UTF8)


def _rewound(file: BinaryIO) -> BinaryIO:
    file.seek(0)
    if file.read(len(BOM_UTF8)) != BOM_UTF8:
        file.seek(0)
    return file


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _is_json(line: bytes) -> bool:
    try:
        from_json(line)
    except ValueError:
        return False
    return True
