"""From the words of a command line to the JSON text of a call's arguments."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, repeat
from pathlib import Path
from typing import Any, BinaryIO

from plughost._engine.base.json_input import parse_json, read_arguments
from plughost._engine.base.json_schema import Schema, alternatives, item_schemas, member_schema
from plughost._engine.base.text_values import TextReader
from plughost.contract._errors import PluginValidationError
from plughost.contract._paths import expand_home


def split_pairs(words: Iterable[str], option: str | None = None) -> dict[str, str]:
    """The words are those of `call`, or else each is the value of `option`."""
    pairs: dict[str, str] = {}
    for position, word in enumerate(words, start=1):
        key, equals, text = word.partition("=")
        if not key or not equals:
            # The word is not quoted back: it may be half of a password.
            raise PluginValidationError(
                f"{f'{option} number' if option else 'Argument'} {position} "
                "is not of the form KEY=VALUE.",
                "Quote a value that has spaces, as in text='two words'."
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
    """The object that `--args` gave as `source`, with `pairs` laid over it.

    Several texts for one key are the items of a list. The path of a file starts at `folder`.
    """
    given = "{}" if source is None else _read(source, folder, most_bytes)
    if not given.strip():  # a pipe that gave nothing is broken JSON, not a call without arguments
        parse_json(given, most_bytes)
    if not pairs:
        return given
    arguments = read_arguments(given, most_bytes)
    for key, text in pairs.items():
        try:
            arguments[key] = _value(key, text, schema, most_bytes)
        except (AttributeError, TypeError):  # a worker can send any JSON as a schema
            arguments[key] = _value(key, text, {}, most_bytes)
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))


def _value(key: str, typed: str | Sequence[str], schema: Schema, most_bytes: int) -> Any:
    if isinstance(typed, str):
        return TextReader.for_parameter(key, schema, most_bytes).typed(typed)
    first, rest = item_schemas(alternatives(member_schema(schema, key), schema))
    return [
        TextReader(key, alternatives(item, schema), most_bytes).typed(text)
        for text, item in zip(typed, chain(first, repeat(rest)), strict=False)
    ]


def _read(source: str, folder: Path, most_bytes: int) -> str | bytes:
    """One byte past the limit is enough to be refused, and the stream may never end."""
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
