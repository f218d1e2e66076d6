"""Turning the words of a command line into the JSON text of a call's arguments."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import chain, repeat
from pathlib import Path
from typing import Any, BinaryIO

from plughost._batches.named_files import NamedFiles, as_path, holds_path
from plughost._engine.base.failures import host_error
from plughost._engine.base.json_input import parse_json, read_arguments
from plughost._engine.base.json_schema import (
    Schema,
    alternatives,
    has_files,
    item_schemas,
    member_schema,
)
from plughost._engine.base.text_values import TextReader
from plughost.cli._common import note
from plughost.contract._errors import ErrorCode, PluginValidationError
from plughost.contract._paths import expand_home


def split_pairs(words: Iterable[str], option: str | None = None) -> dict[str, str]:
    """Split KEY=VALUE words. `option` names the option that they came from, for errors."""
    pairs: dict[str, str] = {}
    for position, word in enumerate(words, start=1):
        key, equals, text = word.partition("=")
        if not key or not equals:
            # The word is not quoted back: it may be half of a password.
            raise PluginValidationError(
                f"{f'{option} number' if option else 'Argument'} {position} "
                "is not of the form KEY=VALUE.",
                "A file needs its parameter's name too, as in image=@photo.png."
                if word.startswith("@")
                else "Quote a value that has spaces, as in text='two words'."
                + ("" if option else " JSON goes after --args."),
            )
        if key in pairs:
            raise PluginValidationError(
                f"The argument {key!r} is given twice.",
                "Give it once. A list is JSON, as in items='[1, 2]'.",
            )
        pairs[key] = text
    return pairs


def gather_arguments(
    pairs: Mapping[str, str | Sequence[str]],
    source: str | None,
    folder: Path,
    schema: Schema,
    most_bytes: int,
) -> str | bytes:
    """Return the object that `--args` gave as `source`, updated with `pairs`.

    Several texts for one key are the items of a list. The path of a file starts at `folder`.
    """
    given = "{}" if source is None else _read(source, folder, most_bytes)
    if not given.strip():  # a pipe that gave nothing is broken JSON, not a call without arguments
        parse_json(given, most_bytes)
    if not pairs and not has_files(schema):
        return given
    arguments = read_arguments(given, most_bytes)
    _refuse_paths({key: one for key, one in arguments.items() if key not in pairs}, schema)
    files = NamedFiles(folder, most_bytes)
    for key, text in pairs.items():
        arguments[key] = typed_value(key, text, schema, files, most_bytes)
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":")) if pairs else given


def typed_value(
    key: str, typed: str | Sequence[str], schema: Schema, files: NamedFiles, most_bytes: int
) -> Any:
    """Convert what the user typed for a parameter, and read any files that it names."""

    def read(text: str, member: Any) -> Any:
        if (path := as_path(text, member, schema)) is not None:
            return path
        options = alternatives(member, schema)
        if text.startswith("@") and any(one.get("format") in ("binary", "path") for one in options):
            note(f"Note: {key!r} is no File parameter, so it gets the text itself, with its @.")
        return TextReader(key, options, most_bytes).typed(text)

    try:
        member = member_schema(schema, key)
        if isinstance(typed, str):
            value = read(typed, member)
        else:
            first, rest = item_schemas(alternatives(member, schema))
            value = list(map(read, typed, chain(first, repeat(rest))))
        return files.fill(key, value, member, schema) if has_files(schema) else value
    except (AttributeError, TypeError):  # a worker can send any JSON as a schema
        return typed_value(key, typed, {}, files, most_bytes)


def with_files_read(
    pairs: Mapping[str, str], schema: Schema, folder: Path, most_bytes: int
) -> dict[str, str]:
    """Replace the paths in `map --set` with the files, so that a resume notices a changed one."""
    read, files = dict(pairs), NamedFiles(folder, most_bytes)
    for key, text in pairs.items():
        if isinstance(value := typed_value(key, text, schema, files, most_bytes), dict | list):
            read[key] = json.dumps(value)
    return read


def _refuse_paths(arguments: dict[str, Any], schema: Schema) -> None:
    """Refuse paths in `--args`, since a script may pass on JSON that a stranger wrote."""
    with suppress(AttributeError, TypeError):  # a worker can send any JSON as a schema
        for key, value in arguments.items() if has_files(schema) else ():
            if holds_path(value, member_schema(schema, key), schema):
                raise host_error(
                    ErrorCode.INVALID_ARGUMENTS,
                    f"The argument {key!r} takes a file, and no path in --args is opened.",
                    "Give it outside --args, as KEY=@PATH or with its option. "
                    "In --args, a file is an object with name, media_type and base64.",
                    record="An argument takes a file, and no path in --args is opened.",
                    fields={key: "must be a file"},
                )


def _read(source: str, folder: Path, most_bytes: int) -> str | bytes:
    """Read at most one byte past the limit, since the stream may never end."""
    if source != "-" and not source.startswith("@"):
        return source
    try:
        with _open(source, folder) as file:
            return file.read(most_bytes + 1)
    except OSError as error:
        raise PluginValidationError(
            f"Cannot read the arguments from {source}: {error.strerror or error}.",
            "Give --args a JSON object, @FILE, or - for standard input.",
        ) from None


def _open(source: str, folder: Path) -> AbstractContextManager[BinaryIO]:
    if source != "-":
        return open(folder / expand_home(source.removeprefix("@")), "rb")
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return nullcontext(sys.stdin.buffer)
