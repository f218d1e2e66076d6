"""Finding the servers in the file of Claude Desktop, Cursor or VS Code.

Such a file holds keys, so no error quotes it.
"""

import hashlib
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from plughost._engine.base.credentials import masked_words
from plughost.contract._errors import PluginError
from plughost.contract._manifest import PLUGIN_NAME

_MOST_BYTES = 1024 * 1024
_SECTIONS = (
    ["mcpServers"],
    ["servers"],
    ["mcp", "servers"],  # VS Code's settings.json
    ["settings", "mcp", "servers"],  # a .code-workspace file
    ["customizations", "vscode", "mcp", "servers"],  # devcontainer.json
)
# A string or a comment with no end still matches, or each would be searched to the end again.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)|\xa0)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[}}\]])")


class JsonObject(dict[str, Any]):
    """As in the clients, the last of a repeated key counts. `pairs` has them all."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs

    @property
    def repeated(self) -> list[str]:
        return [key for key, count in Counter(key for key, _ in self.pairs).items() if count > 1]


class Entry(NamedTuple):
    label: str
    """Its name in the file, fit to show."""
    name: str
    """Its name as a plugin."""
    body: Any
    workspace: Path | None
    """The project that the file belongs to. None for a file that holds for every project."""
    is_replaced: bool
    """Whether a later entry has the same name."""


def read_entries(path: Path) -> list[Entry]:
    found = list(_servers_in(_parse(path), []))
    if not found:
        raise PluginError(
            f"{path} has no MCP servers.",
            'They must be in an object named "mcpServers" or "servers", by their names.',
        )
    last = {key: index for index, (key, _) in enumerate(found)}
    names, workspace = _plugin_names(list(last)), _workspace(Path(os.path.abspath(path)))
    return [
        Entry(_label(key), names[key], body, workspace, is_replaced=index != last[key])
        for index, (key, body) in enumerate(found)
    ]


def _parse(path: Path) -> Any:
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise PluginError(
            f"{path} is larger than {_MOST_BYTES >> 20} MB.",
            "Copy its servers into a file of their own, and import that.",
        )
    try:
        text = content.decode("utf-8-sig")
        # Not a JSON5 parser, which would read "C:\Users\me" as "C:Usersme" and say nothing.
        text = _TRAILING_COMMA.sub(_blanked, _COMMENT.sub(_blanked, text))
        # Numbers stay as they were typed, since they end as text in a command or a variable.
        return json.loads(
            text if text.strip() else "{}",
            object_pairs_hook=JsonObject,
            parse_int=str,
            parse_float=str,
        )
    except UnicodeDecodeError:
        raise PluginError(f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    except RecursionError:
        raise PluginError(f"{path} is nested too deep.", "Name a client's file.") from None
    except json.JSONDecodeError as error:
        raise PluginError(
            f"{path} is not valid JSON: {error.msg.removesuffix(' at')} "
            f"at line {error.lineno}, column {error.colno}.",
            "Write each backslash in a path twice, and try again."
            if "escape" in error.msg
            else "Mend it, and try again. Comments and trailing commas may stay.",
        ) from None


def _blanked(found: re.Match[str]) -> str:
    """Spaces take its place, so that an error names the right line and column."""
    return re.sub(".", " ", found[1]) if found[1] else found[0]


def _servers_in(value: Any, place: list[str]) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, JsonObject):
        return
    if place in _SECTIONS:
        yield from value.pairs
    elif any(section[: len(place)] == place for section in _SECTIONS):
        for key, inner in value.pairs:
            yield from _servers_in(inner, [*place, *key.split(".")])  # VS Code's keys have dots


def _workspace(path: Path) -> Path | None:
    if path.parent.name in (".vscode", ".cursor") and path.parents[1] != Path.home():
        return path.parents[1]
    return path.parent if path.name == ".mcp.json" else None


def _label(key: str) -> str:
    # Some servers are named after their URL.
    return masked_words([key])[0] if re.search("[:=]", key) else key


def _plugin_names(keys: list[str]) -> dict[str, str]:
    """They do not depend on the order, and a name that fits as it is stays its server's."""
    fitted = {key: _fitted(_label(key)) for key in keys}
    claims = Counter(fitted.values())
    return {
        key: name
        if name and (name == key or claims[name] == 1)
        else f"{name[:57] or 'mcp'}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:6]}"
        for key, name in fitted.items()
    }


def _fitted(label: str) -> str:
    if PLUGIN_NAME.fullmatch(label):
        return label
    letters = (
        one for one in unicodedata.normalize("NFKD", label) if not unicodedata.combining(one)
    )
    name = re.sub(r"[^A-Za-z0-9_.]+", "-", "".join(letters)).strip("-.")
    return (f"mcp-{name}" if name[:1].isdigit() else name)[:64]
