import json
from collections.abc import Callable, Mapping
from typing import Any

from plughost._engine.base.toml_keys import dotted, leaves
from plughost._engine.base.wording import clipped

_MOST_CHARACTERS = 4000


def differing_lines(
    before: Mapping[str, Any], after: Mapping[str, Any], mask: Callable[[str], str] = str
) -> list[str]:
    """A line that starts with - or + for each value that only one of two documents has."""

    def lines(sign: str, own: list[str], others: set[str]) -> list[str]:
        differing = (line for line in own if line not in others)
        return [f"{sign} {clipped(mask(line), _MOST_CHARACTERS)}" for line in differing]

    old, new = _lines(before), _lines(after)
    return lines("-", old, set(new)) + lines("+", new, set(old))


def _lines(document: Mapping[str, Any]) -> list[str]:
    # As ASCII, so that a character that cannot be seen is spelt out.
    return [f"{dotted(key)} = {json.dumps(one, sort_keys=True)}" for key, one in leaves(document)]
