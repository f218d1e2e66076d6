"""What pydantic would let through or alter in silence, found by walking a value and its schema."""

import math
from collections.abc import Iterator
from typing import Any

from plughost._engine.base.faults import MAX_NESTING, Fault, Location, TooDeep, unknown_key
from plughost._engine.base.json_schema import (
    Schema,
    alternatives,
    item_schemas,
    member_schema,
    object_schema,
    types_of,
    unknown_keys,
)


def misfits(
    value: Any, options: list[Schema], root: Schema, path: Location = ()
) -> Iterator[Fault]:
    """Unknown keys, NaN, and true or false where a number belongs."""
    if isinstance(value, float):
        if not math.isfinite(value):
            yield Fault(path, "must be a finite number, not NaN or infinity")
    elif isinstance(value, bool):
        kinds = types_of(options)
        if kinds & {"integer", "number"} and not kinds & {"boolean", None}:
            yield Fault(path, "must be a number, not true or false")
    elif len(path) >= MAX_NESTING and isinstance(value, dict | list | tuple):
        raise TooDeep
    elif isinstance(value, dict):
        schema = object_schema(value, options)
        for key in unknown_keys(value, schema):
            yield unknown_key((*path, key), list(schema.get("properties", ())))
        for key, member in value.items():
            if type(member) not in (str, int):
                inner = alternatives(member_schema(schema, key), root)
                yield from misfits(member, inner, root, (*path, key))
    elif isinstance(value, list | tuple):
        first, rest = item_schemas(options)
        common = alternatives(rest, root)
        for index, item in enumerate(value):
            if type(item) not in (str, int):
                inner = alternatives(first[index], root) if index < len(first) else common
                yield from misfits(item, inner, root, (*path, index))
