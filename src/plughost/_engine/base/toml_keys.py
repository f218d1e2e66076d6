"""Keys and values as TOML spells them."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

Key = tuple[str, ...]


def dotted(key: Key, *, single_quotes: bool = False) -> str:
    """The key as TOML spells it."""
    return ".".join(_spelt(part, single_quotes) for part in key)


def _spelt(text: str, single_quotes: bool) -> str:
    return text if re.fullmatch("[A-Za-z0-9_-]+", text) else quoted(text, single_quotes)


def quoted(text: str, single_quotes: bool) -> str:
    if single_quotes and text.isprintable() and "'" not in text:
        return f"'{text}'"
    # A JSON string is a TOML string, except that TOML also wants DEL escaped.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def leaves(table: Mapping[str, Any], key: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*key, name))
        else:
            yield (*key, name), value


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself."""
    try:
        [value] = tomllib.loads(f"value = {text}").values()
    except (ValueError, RecursionError):
        return text
    return value


def why_not_toml(error: Exception) -> str:
    """What tomllib has said, and the likely cause if that is a Windows path in double quotes."""
    is_escape = re.match("Invalid hex value|Unescaped '.' in a string", str(error))
    advice = " Put a path with backslashes in single quotes." if is_escape else ""
    return f"not valid TOML: {error}.{advice}"
