"""The files of a result, which travel beside its JSON, so that each is known by its type.

An output without files is plain JSON. One with files has null in their places, and goes on with
a zero byte, the JSON list of `[path, name, media_type, size]`, a zero byte, and their contents.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from plughost._engine.base.faults import Location
from plughost.contract._file import MARK, File
from plughost.contract._file_names import bare_type

SEPARATOR = 0
"""No JSON holds this byte."""
_KEYS = len('{"name":"","media_type":"","base64":""}')
_TEXT_FORMATS = ("json", "/jsonl", "/xml", "+xml", "/yaml", "/toml")


class Attachment(NamedTuple):
    path: Location
    file: File


def without_marks(marked: bytes, files: Sequence[File]) -> tuple[bytes, list[Attachment]]:
    """From JSON that was written while these files were set aside."""
    holder = [from_json(marked)]
    found = [Attachment(path[1:], files[index]) for path, index in _take_marks(holder, ())]
    if MARK.encode() in (text := to_json(holder[0])):
        raise ValueError("a serializer has made something else of a File")
    return text, found


def joined(text: bytes, attachments: Sequence[Attachment]) -> bytes:
    if not attachments:
        return text
    listing = [(path, file.name, file.media_type, len(file.data)) for path, file in attachments]
    return b"".join([text, b"\0", to_json(listing), b"\0", *(one.file.data for one in attachments)])


def parted(output: bytes) -> tuple[bytes, list[Attachment]]:
    """The reverse of `joined`. Raises `ValueError`, since a worker can send anything."""
    if (end := output.find(SEPARATOR)) < 0:
        return output, []
    start = output.index(SEPARATOR, end + 1) + 1
    attachments = []
    try:
        for path, name, media_type, size in from_json(output[end + 1 : start - 1]):
            if size < 0 or not all(type(step) is str or step >= 0 for step in path):
                raise TypeError
            file = File(output[start : (start := start + size)], name=name, media_type=media_type)
            attachments.append(Attachment(tuple(path), file))
    except TypeError:
        raise ValueError("its list of files is not valid") from None
    if start != len(output):
        raise ValueError("its files do not have the sizes that it lists")
    return output[:end], attachments


def placed(data: Any, attachments: Sequence[Attachment], form: Callable[[File], Any]) -> Any:
    """`data`, changed so that each file stands in its place, in the given form."""
    holder = [data]
    try:
        for path, file in attachments:
            container, last = holder, 0
            for step in path:
                container, last = container[last], step  # type: ignore[assignment]
            if container[last] is not None:
                raise LookupError
            container[last] = form(file)
    except (LookupError, TypeError):
        raise ValueError("one of its files has no place") from None
    return holder[0]


def json_size(file: File) -> int:
    return _KEYS + len(file.name.encode()) + len(file.media_type) + (len(file.data) + 2) // 3 * 4


def text_of(file: File) -> str | None:
    """Its content, if it is of a type that holds text, and is UTF-8."""
    kind = bare_type(file.media_type)
    if not (kind.startswith("text/") or kind.endswith(_TEXT_FORMATS)):
        return None
    try:
        return file.data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


def _take_marks(container: Any, path: Location) -> Iterator[tuple[Location, int]]:
    for key, member in container.items() if type(container) is dict else enumerate(container):
        if type(member) is dict and len(member) == 1 and MARK in member:
            container[key] = None
            yield (*path, key), member[MARK]
        elif type(member) in (dict, list):
            yield from _take_marks(member, (*path, key))
