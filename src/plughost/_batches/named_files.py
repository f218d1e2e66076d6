"""Reads `@PATH` where a schema has a `File`. The host opens an argument's file only here."""

import errno
import os
import stat
import sys
import unicodedata
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from plughost._engine.base.failures import host_error
from plughost._engine.base.files import cure_for
from plughost._engine.base.json_schema import (
    Schema,
    alternatives,
    is_file,
    item_schemas,
    types_of,
    with_files_as,
)
from plughost._engine.base.wording import clipped, encodable
from plughost.contract._errors import ErrorCode, PluginError
from plughost.contract._file import File
from plughost.contract._paths import expand_home

_JSON_ONLY = {"object", "array", "null"}


def as_path(text: str, schema: Any, root: Schema) -> str | list[str] | None:
    """Return an argument or a cell in the form that `NamedFiles` takes, if it names a file."""
    options = alternatives(schema, root)
    is_marked, takes_only_json = text.startswith("@"), types_of(options) <= _JSON_ONLY
    if any(map(is_file, options)):
        is_json = text.lstrip().startswith(("{", "[")) or text.strip() == "null"
        return text if is_marked or (takes_only_json and not is_json) else None
    items = alternatives(item_schemas(options)[1], root)
    if is_marked and takes_only_json and any(map(is_file, items)):
        return [text]
    return None


def holds_path(value: Any, schema: Any, root: Schema) -> bool:
    """Return whether the value has text in a place that takes a file and does not take text."""
    found: list[bool] = []
    with_files_as(lambda *member: found.append(_is_path(*member)), value, schema, root)
    return any(found)


class NamedFiles:
    """Reads the files that the user named in a call. A relative path starts at `folder`."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder = folder
        self._most_bytes = self._room = most_bytes

    def fill(self, key: str, value: Any, schema: Any, root: Schema) -> Any:
        """Return the value of the parameter `key`, with each `@PATH` replaced by its file."""
        return with_files_as(partial(self._filled, key), value, schema, root)

    def _filled(self, key: str, value: Any, options: list[Schema]) -> Any:
        if isinstance(value, str) and value.startswith("@") and value != "@":
            return self._read(key, value[1:]).to_dict()
        if _is_path(value, options):
            # The message leaves out the value, which may be a file's content or a secret.
            raise host_error(
                ErrorCode.INVALID_ARGUMENTS,
                f"The argument {key!r} takes a file, as @PATH, not text.",
                "Write @ and then the file's path, as in @photo.png.",
                record="An argument takes a file, not text.",
                fields={key: "must be @PATH"},
            )
        return value

    def _read(self, key: str, name: str) -> File:
        most = self._room // 4 * 3
        try:
            with self._open(key, name) as file:
                # A pipe or a device reports no size, and may never end.
                data = None if os.fstat(file.fileno()).st_size > most else file.read(most + 1)
        except ValueError:
            raise _refusal(key, name, "cannot be a file's name", "Correct the path.") from None
        except FileNotFoundError:
            hint = f"Check the path. A relative one starts at {self._folder}."
            if "\\" in name and os.sep != "\\":
                hint += " Write / between folders."
            if not unicodedata.is_normalized("NFC", name):
                hint += " Its accents are separate characters (NFD), which makes it another name."
            raise _refusal(key, name, "does not exist", hint) from None
        except IsADirectoryError:
            raise _refusal(key, name, "is a folder", "Name a file in it.") from None
        except OSError as error:
            hint = f"{cure_for(error, 'Check the path')}."
            raise _refusal(key, name, f"cannot be read: {error.strerror}", hint) from None
        if data is None or len(data) > most:
            others = ", with the other files," if self._room < self._most_bytes else ""
            raise _refusal(
                key,
                name,
                f"is{others} over {self._most_bytes // 4 * 3} bytes, "
                f"which as base64 fill the limit of {self._most_bytes}",
                "Send less, or raise limits.input_bytes in the settings.",
                ErrorCode.INPUT_TOO_LARGE,
            )
        self._room -= (len(data) + 2) // 3 * 4
        return File(data, name=Path(name).name)

    def _open(self, key: str, name: str) -> BinaryIO:
        path = self._folder / expand_home(name)
        if path.is_dir():  # Windows would say that access is denied
            raise IsADirectoryError
        return path.open("rb")


class RowFiles(NamedFiles):
    """Reads a row's files. Anyone may have written the row, so it is kept to the input's folder."""

    def __init__(self, folder: Path | None, most_bytes: int) -> None:
        """`folder` must have its links resolved. It is None for piped input."""
        super().__init__(folder or Path(), most_bytes)
        self._has_folder = folder is not None

    def _open(self, key: str, name: str) -> BinaryIO:
        if not self._has_folder:
            hint = "Save the input in a folder that holds the files, and give map that file."
            raise _refusal(key, name, "is not read, since piped input has no folder", hint)
        folder, path = self._folder, self._folder / name
        # To resolve a path on another machine, Windows would log in there.
        if path.drive == folder.drive or not path.drive.startswith("\\\\"):
            path = Path(os.path.realpath(path))
        if not path.is_relative_to(folder):
            hint = f"Copy the file to below {folder}, or move the input. Links are resolved first."
            raise _refusal(key, name, "lies outside the input's folder", hint)
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise IsADirectoryError
        if not stat.S_ISREG(mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        return _opened_below(folder, path)


def _opened_below(folder: Path, path: Path) -> BinaryIO:
    """Open without following links, since a plugin could have made one after the check."""
    if sys.platform == "win32":
        return path.open("rb")
    descriptor = os.open(folder, os.O_RDONLY)
    for part in path.relative_to(folder).parts:
        parent = descriptor
        try:
            descriptor = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        finally:
            os.close(parent)
    return open(descriptor, "rb")


def _is_path(value: Any, options: list[Schema]) -> bool:
    return isinstance(value, str) and not types_of(options) & {"string", None}


def _refusal(
    key: str, name: str, problem: str, hint: str, code: str = ErrorCode.INVALID_ARGUMENTS
) -> PluginError:
    return host_error(
        code,
        encodable(f"The file for {key!r}, {clipped(name, 300)}, {problem}."),
        encodable(hint),
        record=f"An argument's file {problem}.",
        fields={key: problem},
    )
