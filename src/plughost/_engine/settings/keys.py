"""Which settings exist and what each accepts.

Checked by hand, because importing pydantic would double the time of `plugins list`.
"""

import math
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from plughost._engine.base.hosts import is_entry
from plughost._engine.base.secrets import is_reference
from plughost._engine.base.toml_keys import Key, dotted, leaves
from plughost._engine.base.wording import listed, nearest
from plughost._engine.model.settings import AUDITED_CALLS, ISOLATION_MODES
from plughost.contract._errors import SettingsError

ANY_NAME = "*"


class Kind(NamedTuple):
    expected: str
    accepts: Callable[[Any], object]


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_value(value: Any) -> bool:
    parts = value if isinstance(value, list) else [value]
    return all(isinstance(part, str | int | float) or is_reference(part) for part in parts)


FLAG = Kind("true or false", lambda value: isinstance(value, bool))
TEXT = Kind("a string", _is_text)
TEXTS = Kind(
    'a list of strings, such as ["a", "b"]',
    lambda value: isinstance(value, list) and all(map(_is_text, value)),
)
HOSTS = Kind(
    'a list of hosts without "https://" or a path, such as ["example.com", "*.example.org:8443"]',
    lambda value: isinstance(value, list) and all(map(is_entry, value)),
)
VARIABLES = Kind(
    'a list of names of variables, such as ["ACME_REGION"]',
    lambda value: TEXTS.accepts(value) and all(re.fullmatch(r"[\w.-]+", one) for one in value),
)
SECONDS = Kind(
    "a number of seconds above 0",
    lambda value: type(value) in (int, float) and 0 < value < math.inf,
)
COUNT = Kind("a whole number above 0", lambda value: type(value) is int and value > 0)
TABLE = Kind("a table", lambda value: isinstance(value, dict))
WORDS = Kind(
    'a list of the program and its arguments, such as ["node", "server.js"]',
    lambda value: isinstance(value, list) and all(isinstance(word, str) for word in value),
)
VALUES = Kind(
    'a table whose values are strings, { env = "NAME" }, { file = "PATH" } or lists of these',
    lambda value: isinstance(value, dict) and all(map(_is_value, value.values())),
)
MODE = Kind(f"one of {listed(ISOLATION_MODES)}", lambda value: value in ISOLATION_MODES)
CALLS = Kind(f"one of {listed(AUDITED_CALLS)}", lambda value: value in AUDITED_CALLS)
DIGEST = Kind(
    '"sha256:" and 64 hex digits',
    lambda value: isinstance(value, str) and re.fullmatch("sha256:[0-9a-f]{64}", value),
)

LAYOUT: dict[str, Any] = {
    "plugins": {"enabled": FLAG, "allow": TEXTS, "deny": TEXTS},
    "plugin": {
        ANY_NAME: {
            "distribution": TEXT,
            "digest": DIGEST,
            "grant": TEXTS,
            "isolation": MODE,
            "timeout": SECONDS,
            "memory_mb": COUNT,
            "max_workers": COUNT,
            "idle_seconds": SECONDS,
            "read": TEXTS,
            "write": TEXTS,
            "hosts": HOSTS,
            "pass_env": VARIABLES,
            "operations": TEXTS,
            "confirm": TEXTS,
            "config": TABLE,
            "mcp": {"command": WORDS, "env": VALUES, "url": TEXT, "headers": VALUES},
        }
    },
    "audit": {"calls": CALLS},
    "selection": {"model": TEXT},
    "chat": {"model": TEXT, "base_url": TEXT, "max_rounds": COUNT},
    "limits": {
        "timeout": SECONDS,
        "input_bytes": COUNT,
        "output_bytes": COUNT,
        "model_chars": COUNT,
    },
}


def unknown_part(key: Key) -> str | None:
    """Why no setting has this key, or None if one does."""
    layout: Any = LAYOUT
    for depth, part in enumerate(key):
        if layout is TABLE or layout is VALUES:
            return None
        if isinstance(layout, Kind):
            return f"{dotted(key[:depth])} is {layout.expected}, so it has no {part!r} inside."
        if part not in layout and ANY_NAME not in layout:
            match = nearest(part, layout)
            advice = (
                f"Did you mean {dotted((*key[:depth], match))}?"
                if match
                else f"The keys here are {listed(layout, most=20)}."
            )
            return f"{dotted(key[: depth + 1])} is not a setting. {advice}"
        layout = layout.get(part) or layout[ANY_NAME]
    return None


def faults(value: Any, layout: Any = LAYOUT, key: Key = ()) -> Iterator[str]:
    """Every unknown key and wrong type. Values are never quoted: one may be a secret."""
    kind = layout if isinstance(layout, Kind) else TABLE
    if not kind.accepts(value):
        yield f"{dotted(key)} must be {kind.expected}."
    elif not isinstance(layout, Kind):
        for name, inner in value.items():
            if inner_layout := layout.get(name) or layout.get(ANY_NAME):
                yield from faults(inner, inner_layout, (*key, name))
            else:
                yield str(unknown_part((*key, name)))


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


def all_keys(plugins: list[str], layout: Any = LAYOUT, key: Key = ()) -> Iterator[Key]:
    if not isinstance(layout, dict):
        yield key
        return
    for part, inner in layout.items():
        for name in plugins if part == ANY_NAME else [part]:
            yield from all_keys(plugins, inner, (*key, name))
