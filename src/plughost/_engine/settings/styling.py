"""Changing TOML text while keeping its comments and layout."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, InlineTable

from plughost._engine.base.toml_keys import Key, leaves

Change = tuple[Key, Any]
"""A key and its new value. None removes it."""


def rewritten(text: str, changes: Sequence[Change], meant: dict[str, Any]) -> str | None:
    """`text` with the changes made, checked to mean `meant`; or None if that cannot be done."""
    # Among dotted keys, a new [table] would swallow the keys after it. An inline one cannot.
    for is_inline in (False, True):
        with suppress(TOMLKitError, KeyError, ValueError):
            result = text.replace("\r\n", "\n")
            for key, value in changes:
                document = tomlkit.parse(result)
                _apply(document, key, value, is_inline)
                result = document.as_string()
            if _meaning(tomllib.loads(result)) == _meaning(meant):
                return result.replace("\n", "\r\n") if "\r\n" in text else result
    return None


def _apply(table: Any, key: Key, value: Any, is_inline: bool) -> None:
    *parents, last = key
    for depth, part in enumerate(parents, start=1):
        if part not in table:
            table[part] = (
                tomlkit.inline_table() if is_inline else tomlkit.table(depth < len(parents))
            )
        table = table[part]
        is_inline = is_inline or isinstance(table, InlineTable)
    if value is None:
        del table[last]
    elif not _edited_in_place(table.get(last), value):
        table[last] = inline(value)


def _edited_in_place(array: Any, wanted: Any) -> bool:
    """Change the list in place if that is possible, to keep the comments between its items."""
    if not isinstance(array, Array) or not isinstance(wanted, list):
        return False
    for index in reversed(range(len(array))):
        if array[index] not in wanted:
            del array[index]
    array.extend(inline(item) for item in wanted[len(array) :])
    return repr(array.unwrap()) == repr(wanted)


def inline(value: Any) -> Any:
    container: Any
    if isinstance(value, dict):
        container = tomlkit.inline_table()
        container.update({name: inline(inner) for name, inner in value.items()})
    elif isinstance(value, list):
        container = tomlkit.array()
        container.extend(map(inline, value))
    else:
        return value
    return container


def _meaning(table: dict[str, Any]) -> dict[Key, str]:
    # repr tells 1 from true, and takes nan as equal to itself.
    return {key: repr(value) for key, value in leaves(table) if value != {}}
