import binascii
import os
import re
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

from plughost.contract._file_names import media_type_of, names_on_disk
from plughost.contract._paths import expand_home

FILE_KEYWORD = "x-file"
"""Marks the JSON schema of a `File`, which a model of the same shape does not have."""

MARK = f"File-{os.urandom(16).hex()}"
set_aside: ContextVar[list["File"] | None] = ContextVar("files", default=None)
"""While the host writes a result, a file goes here, and `{MARK: index}` goes in its place."""

_MEDIA_TYPE = re.compile(r"[\w!#$&^.+-]{1,127}/[\w!#$&^.+-]{1,127}( ?;[ -~]{0,255})?", re.ASCII)
_KEYS = ("name", "media_type", "base64")


class File:
    """A file's content, with its name and media type, as an argument or in a result.

    The media type defaults to the one that the name has.
    """

    # Not a dataclass, which pydantic would take apart wherever a type says `Any`.
    __slots__ = ("_data", "_media_type", "_name")

    def __init__(self, data: bytes, *, name: str = "", media_type: str | None = None) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(
                f"A File's data is bytes, not {type(data).__name__}. "
                "Use text.encode(), buffer.getvalue() or File.from_path(path)."
            )
        if not isinstance(name, str):
            raise TypeError(f"A File's name is text, not {type(name).__name__}.")
        if media_type and not (isinstance(media_type, str) and _MEDIA_TYPE.fullmatch(media_type)):
            raise ValueError("A File's media_type has the form image/png.")
        self._data = bytes(data)
        # An undecodable name holds surrogates, which JSON refuses.
        self._name = name.encode(errors="replace").decode()
        self._media_type = media_type or media_type_of(name)

    @property
    def data(self) -> bytes:
        return self._data

    @property
    def name(self) -> str:
        """As its sender gave it, so no safe path. `save` makes one of it."""
        return self._name

    @property
    def media_type(self) -> str:
        return self._media_type

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file. Only its name is kept, not its folder."""
        file = expand_home(path)
        return cls(file.read_bytes(), name=file.name)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """From a file as JSON has it, as in `Envelope.data`. Raises `ValueError` if it is none."""
        if not isinstance(data, Mapping):
            raise ValueError(
                "A file is an object with name, media_type and base64, never a path. "
                f"This is of type {type(data).__name__}. In Python, use File.from_path(path)."
            )
        if not isinstance(data.get("base64"), str):
            raise ValueError("A file needs its content, as base64. A name or a path will not do.")
        if not isinstance(name := data.get("name") or "", str):
            raise ValueError("A file's name is text.")
        return cls(_decoded(data["base64"]), name=name, media_type=data.get("media_type"))

    def to_dict(self) -> dict[str, str]:
        """The file as JSON has it: `name`, `media_type` and `base64`."""
        content = binascii.b2a_base64(self.data, newline=False).decode("ascii")
        return {"name": self.name, "media_type": self.media_type, "base64": content}

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write it into `folder`, which is made if need be, and return its path.

        Whatever its name, it lands directly in that folder and replaces nothing.
        """
        parent = expand_home(folder)
        parent.mkdir(parents=True, exist_ok=True)
        names = names_on_disk(self.name, self.media_type)
        while True:
            path = parent / next(names)
            # Windows refuses a folder's name in another way, and would follow a broken link.
            if os.path.lexists(path):
                continue
            try:
                file = path.open("xb")
            except FileExistsError:
                continue
            try:
                with file:
                    file.write(self.data)
            except BaseException:
                path.unlink()
                raise
            return path

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and self._parts() == other._parts()

    def __hash__(self) -> int:
        return hash(self._parts())

    def __repr__(self) -> str:
        return f"File(<{len(self.data)} bytes>, name={self.name!r}, media_type={self.media_type!r})"

    def _parts(self) -> tuple[str, str, bytes]:
        return self.name, self.media_type, self.data

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import PydanticSerializationUnexpectedValue, core_schema

        def write(value: Any) -> Any:
            if not isinstance(value, File):  # a union tries each of its members
                raise PydanticSerializationUnexpectedValue("Expected `File`")
            return written(value)

        def read(value: Any, info: Any) -> File:
            if isinstance(value, cls):
                return value
            if isinstance(value, File):  # a subclass is wanted, as a worker would make it
                return cls(value.data, name=value.name, media_type=value.media_type)
            if (files := set_aside.get()) is not None:
                # In Python's mode, so that a dict stays a dict where its type allows one.
                if info.mode == "python" or not isinstance(value, dict):
                    raise ValueError("It must be File(data, name=…) or File.from_path(path).")
                if MARK in value:
                    return files[int(value[MARK])]
            file = cls.from_dict(value)
            if not all(key in _KEYS for key in value):
                raise ValueError("A file has only the keys name, media_type and base64.")
            return file

        serializer = core_schema.plain_serializer_function_ser_schema(write, when_used="json")
        return core_schema.with_info_plain_validator_function(read, serialization=serializer)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {
            "type": "object",
            "title": "File",
            FILE_KEYWORD: True,
            "properties": {
                "name": {"type": "string"},
                "media_type": {"type": "string"},
                "base64": {"type": "string", "contentEncoding": "base64"},
            },
            "required": ["base64"] if handler.mode == "validation" else list(_KEYS),
            "additionalProperties": False,
        }


def written(file: File) -> dict[str, Any]:
    if (files := set_aside.get()) is None:
        return file.to_dict()
    files.append(file)
    return {MARK: len(files) - 1}


def _decoded(text: str) -> bytes:
    # The `base64` command breaks its output into lines.
    whole = "".join(text.split()) if "\n" in text else text
    try:
        return binascii.a2b_base64(whole, strict_mode=True)
    except ValueError:
        cure = " Leave out the data: URL's start, up to its comma." * text.startswith("data:")
        raise ValueError(f"A file's base64 is not valid base64.{cure}") from None
