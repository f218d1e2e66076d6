"""What it may cost to check a value. References can double that at each step, in the host."""

import math
from collections.abc import Iterator
from typing import Any

from plughost._engine.base.json_schema import Schema

OF_THE_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")
OF_ITS_MEMBERS = (
    *("properties", "patternProperties", "additionalProperties", "unevaluatedProperties"),
    *("propertyNames", "prefixItems", "items", "contains", "unevaluatedItems", "contentSchema"),
)
BY_KEY = ("properties", "patternProperties", "dependentSchemas")


def steps_to_check(root: Schema, depth: int) -> float:
    """At most how many schemas apply along one path through a value that is nested so deep."""
    known: dict[tuple[str, int], float] = {}

    def steps(schema: Any, depth: int) -> float:
        if not isinstance(schema, dict):
            return 1
        total = 1.0
        if name := schema.get("$ref", "").removeprefix("#/$defs/"):
            if (name, depth) not in known:
                known[name, depth] = 1  # for one that refers to itself, and not to a member
                known[name, depth] = steps(root["$defs"][name], depth)
            total += known[name, depth]
        total += sum([steps(one, depth) for one in _inside(schema, OF_THE_VALUE)])
        members = _inside(schema, OF_ITS_MEMBERS) if depth else ()
        return total + max([steps(one, depth - 1) for one in members], default=0)

    try:
        return steps(root, depth)
    except RecursionError:
        return math.inf


def _inside(schema: Schema, keywords: tuple[str, ...]) -> Iterator[Any]:
    for key in filter(schema.__contains__, keywords):
        value = schema[key]
        is_map = key in BY_KEY and isinstance(value, dict)
        yield from value.values() if is_map else value if isinstance(value, list) else [value]
