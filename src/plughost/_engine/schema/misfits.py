"""What pydantic would let through or alter in silence, found by walking a value and its schema."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from plughost._engine.base.faults import (
    MAX_NESTING,
    MOST_FAULTS,
    Fault,
    Location,
    TooDeep,
    unknown_key,
)
from plughost._engine.base.json_schema import (
    Schema,
    alternatives,
    item_schemas,
    member_schema,
    object_schema,
    types_of,
    unknown_keys,
)

_LARGE = 1000
_NOTHING_TO_FIND = frozenset({str, int, type(None)})


class Misfits:
    """Unknown keys, NaN, and true or false where a number belongs. Raises `TooDeep`."""

    def __init__(self, value: Any, schema: Schema) -> None:
        self._root = schema
        self._members = 0
        self.faults = list(islice(self._walk(value, [schema], ()), MOST_FAULTS))

    @property
    def is_large(self) -> bool:
        """Whether listing every fault that the value may have would cost too much."""
        return self._members > _LARGE or len(self.faults) == MOST_FAULTS  # the walk stopped there

    def _walk(self, value: Any, options: list[Schema], path: Location) -> Iterator[Fault]:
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
            self._members += len(value)
            schema = object_schema(value, options)
            for key in unknown_keys(value, schema):
                yield unknown_key((*path, key), list(schema.get("properties", ())))
            for key, member in value.items():
                if type(member) not in _NOTHING_TO_FIND:
                    inner = alternatives(member_schema(schema, key), self._root)
                    yield from self._walk(member, inner, (*path, key))
        elif isinstance(value, list | tuple):
            self._members += len(value)
            first, rest = item_schemas(options)
            common = alternatives(rest, self._root)
            for index, item in enumerate(value):
                if type(item) not in _NOTHING_TO_FIND:
                    inner = alternatives(first[index], self._root) if index < len(first) else common
                    yield from self._walk(item, inner, (*path, index))
        elif isinstance(value, set | frozenset | deque):
            self._members += len(value)
