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
"""This keyword tells the JSON schema of a `File` from that of a model with the same fields."""

MARK = f"File-{os.urandom(16).hex()}"
set_aside: ContextVar[list["File"] | None] = ContextVar("files", default=None)
"""While the host encodes a result, each file is added here and encoded as `{MARK: index}`."""

_MEDIA_TYPE = re.compile(r"[\w!#$&^.+-]{1,127}/[\w!#$&^.+-]{1,127}( ?;[ -~]{0,255})?", re.ASCII)
_KEYS = ("name", "media_type", "base64")


class File:
    """A `File` carries a file's content, name and media type into or out of a call.

    Use it as the type of a parameter or a result, at any depth. It is immutable. As JSON, and so
    in `Envelope.data`, it is an object with the keys `name`, `media_type` and `base64`.

    Args:
        data: The content.
        name: The file's name.
        media_type: A type such as `image/png`. The default follows from the name's suffix, and
            is `application/octet-stream` if the suffix is unknown.

    Raises:
        TypeError: `data` is not bytes, or `name` is not a string.
        ValueError: `media_type` is malformed.
    """

    # If this were a dataclass, pydantic would turn it into a dict wherever a type is `Any`.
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
        """The file's content."""
        return self._data

    @property
    def name(self) -> str:
        """The name that the sender gave. It is not safe to use as a path, so use `save`."""
        return self._name

    @property
    def media_type(self) -> str:
        """The media type that the sender gave. It has not been checked against the content."""
        return self._media_type

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file from disk, keeping its name but not its folder.

        Raises:
            OSError: The file cannot be read.
        """
        file = expand_home(path)
        return cls(file.read_bytes(), name=file.name)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Make a `File` from its JSON form, as found in `Envelope.data`.

        Raises:
            ValueError: `data` is not the JSON form of a file.
        """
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
        """Return the JSON form, which has the keys `name`, `media_type` and `base64`."""
        content = binascii.b2a_base64(self.data, newline=False).decode("ascii")
        return {"name": self.name, "media_type": self.media_type, "base64": content}

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the file directly into `folder`, and return its path.

        The folder is created if necessary. Any folders in the file's name are dropped, and
        characters that a system would refuse are replaced. Nothing is overwritten: a second
        `a.png` is saved as `a-2.png`.

        Raises:
            OSError: The file cannot be written. No partial file is left.
        """
        parent = expand_home(folder)
        parent.mkdir(parents=True, exist_ok=True)
        names = names_on_disk(self.name, self.media_type)
        while True:
            path = parent / next(names)
            # On Windows, "x" raises another error for a folder, and follows a broken link.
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
            if isinstance(value, File):  # The type is a subclass, so convert as a worker would.
                return cls(value.data, name=value.name, media_type=value.media_type)
            if (files := set_aside.get()) is not None:
                # A dict is refused in Python mode, so that a union with dict keeps it a dict.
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
    """Return the file's JSON form, or its placeholder if files are being set aside."""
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
        hint = " Leave out the data: URL's start, up to its comma." * text.startswith("data:")
        raise ValueError(f"A file's base64 is not valid base64.{hint}") from None
