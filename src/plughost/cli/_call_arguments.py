"""From the words of a command line to the JSON text of a call's arguments."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO

from plughost._engine.base.json_input import parse_json, read_arguments
from plughost._engine.base.json_schema import Schema, alternatives, member_schema, types_of
from plughost.contract._errors import PluginValidationError

_SCHEMA_TYPES: dict[type, set[str]] = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
}


def split_pairs(words: Iterable[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for position, word in enumerate(words, start=1):
        key, equals, text = word.partition("=")
        if not key or not equals:
            # The word is not quoted back: it may be half of a password.
            raise PluginValidationError(
                f"Argument {position} is not of the form KEY=VALUE.",
                "Quote a value that has spaces, as in text='two words'. JSON goes after --args.",
            )
        if key in pairs:
            raise PluginValidationError(
                f"The argument {key!r} is given twice.",
                "Give it once. A list is JSON, as in items='[1, 2]'.",
            )
        pairs[key] = text
    return pairs


def gather_arguments(
    pairs: dict[str, str], source: str | None, schema: Schema, most_bytes: int
) -> str | bytes:
    """The object that `--args` gave as `source`, with `pairs` laid over it."""
    given = "{}" if source is None else _read(source, most_bytes)
    if not given.strip():  # a pipe that gave nothing is broken JSON, not a call without arguments
        parse_json(given, most_bytes)
    if not pairs:
        return given
    arguments = read_arguments(given, most_bytes)
    for key, text in pairs.items():
        kinds = types_of(alternatives(member_schema(schema, key), schema))
        arguments[key] = _value(key, text, kinds, most_bytes)
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))


def _read(source: str, most_bytes: int) -> str | bytes:
    """One byte past the limit is enough to be refused, and the stream may never end."""
    if source != "-" and not source.startswith("@"):
        return source
    try:
        with _open(source) as file:
            return file.read(most_bytes + 1)
    except OSError as error:
        raise PluginValidationError(
            f"Cannot read the arguments from {source}: {error.strerror or error}.",
            "Give --args a JSON object, @FILE, or - for standard input.",
        ) from None


def _open(source: str) -> AbstractContextManager[BinaryIO]:
    if source != "-":
        return open(os.path.expanduser(source.removeprefix("@")), "rb")
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return nullcontext(sys.stdin.buffer)


def _value(key: str, text: str, kinds: set[str | None], most_bytes: int) -> Any:
    """What `text` means for a parameter that takes the JSON types `kinds`."""
    try:
        value = parse_json(text, most_bytes)
    except PluginValidationError as error:
        if not kinds or not kinds <= {"array", "object", "null"}:
            return text  # validation says so if text will not do
        raise PluginValidationError(
            f"The argument {key!r} takes JSON. {error.message}",
            'Quote it for the shell, as in items=\'["a", "b"]\'.',
            code=error.code,
            fields={key: "must be JSON"},
        ) from None
    if "string" not in kinds:
        return value
    # Where text would also do, a number counts only if nothing is lost: a Decimal keeps "1.10".
    lossless = not isinstance(value, float) or repr(value) == text
    return value if lossless and kinds & _SCHEMA_TYPES.get(type(value), set()) else text
