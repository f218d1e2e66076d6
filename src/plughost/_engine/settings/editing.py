import tomllib
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

from plughost._engine.files import locked, write_atomically
from plughost._engine.settings.keys import Key, dotted, faults, leaves, unknown_part
from plughost._engine.settings.reading import read_text, user_table
from plughost.contract.errors import SettingsError

_UNCHANGED = "The settings were not changed."


def parse_key(text: str) -> Key:
    try:
        [(key, _)] = leaves(tomllib.loads(f"{text} = 0"))
    except ValueError:
        raise SettingsError(
            f"{text!r} is not a settings key.",
            'Write it as in TOML, such as limits.timeout or plugin."my.plugin".grant.',
        ) from None
    if reason := unknown_part(key):
        raise SettingsError(reason)
    return key


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself."""
    try:
        [value] = tomllib.loads(f"value = {text}").values()
    except (ValueError, RecursionError):
        return text
    return value


class Draft:
    """The user's file while it is being edited.

    Each change is made twice: to the styled document that keeps the comments, and to plain data
    that shows what the saved file must mean.
    """

    def __init__(self, text: str, table: dict[str, Any]) -> None:
        self.document = tomlkit.parse(text)
        self.table = table

    def get(self, key: Key, default: Any = None) -> Any:
        value: Any = self.table
        for part in key:
            if not isinstance(value, dict) or part not in value:
                return default
            value = value[part]
        return value

    def set(self, key: Key, value: Any) -> None:
        plain = self.table
        for depth, part in enumerate(key[:-1], start=1):
            plain = plain.setdefault(part, {})
            if not isinstance(plain, dict):
                raise SettingsError(f"{dotted(key[:depth])} is not a table.", _UNCHANGED)
        plain[key[-1]] = value

        styled: Any = self.document
        inline = False
        for depth, part in enumerate(key[:-1], start=1):
            if part not in styled:
                holds_tables = depth < len(key) - 1
                styled[part] = tomlkit.inline_table() if inline else tomlkit.table(holds_tables)
            styled = styled[part]
            inline = inline or isinstance(styled, InlineTable)
        existing = styled.get(key[-1])
        if isinstance(existing, Array) and isinstance(value, list) and _edited(existing, value):
            return
        styled[key[-1]] = _inline(value)

    def unset(self, key: Key) -> bool:
        """Remove a key, and say whether it was there."""
        if self.get(key) is None:
            return False
        for root in (self.table, self.document):
            parent: Any = root
            for part in key[:-1]:
                parent = parent[part]
            del parent[key[-1]]
        return True


@contextmanager
def editing(path: Path) -> Iterator[Draft]:
    """Edit the user's file under a lock, and save it only if the result is valid."""
    try:
        with locked(path):
            original = read_text(path)
            table = user_table(original, path)
            draft = Draft(original.replace("\r\n", "\n"), table)
            yield draft
            if found := list(faults(draft.table)):
                raise SettingsError(" ".join(found), _UNCHANGED)
            text = _rendered(draft, path)
            text = text.replace("\n", "\r\n") if "\r\n" in original else text
            if text != original:
                write_atomically(path, text.encode())
    except (OSError, UnicodeEncodeError) as error:
        reason = error.strerror or error if isinstance(error, OSError) else error.reason
        raise SettingsError(f"Cannot write {path}: {reason}.", _UNCHANGED) from None


def _rendered(draft: Draft, path: Path) -> str:
    text = draft.document.as_string()
    try:
        faithful = _meaning(tomllib.loads(text)) == _meaning(draft.table)
    except ValueError:
        faithful = False
    if not faithful:
        raise SettingsError(
            f"This change cannot be written into {path} as the file is laid out.",
            f"{_UNCHANGED} Make the change in an editor.",
        )
    return text


def _meaning(table: dict[str, Any]) -> dict[Key, str]:
    return {key: repr(value) for key, value in leaves(table) if value != {}}


def _edited(array: Array, wanted: list[Any]) -> bool:
    """Try to reach `wanted` in place, which keeps the comments between the items."""
    for index in reversed(range(len(array))):
        if array[index] not in wanted:
            del array[index]
    array.extend(_inline(item) for item in wanted[len(array) :])
    return repr(array.unwrap()) == repr(wanted)


def _inline(value: Any) -> Any:
    container: Any
    if isinstance(value, MutableMapping):
        container = tomlkit.inline_table()
        container.update({name: _inline(inner) for name, inner in value.items()})
    elif isinstance(value, list):
        container = tomlkit.array()
        container.extend(map(_inline, value))
    else:
        return value
    return container
