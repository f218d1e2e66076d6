"""pydantic's validators. For a large value, one that stops at a container's first bad member."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic_core import SchemaValidator

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_CONTAINERS = (
    "list",
    "tuple",
    "set",
    "frozenset",
    "deque",
    "dict",
    "frozendict",
    "ordered-dict",
    "counter",
)
_NOT_SCHEMAS = ("default", "metadata", "serialization", "expected", "members")


class Validators:
    def __init__(self, adapter: "TypeAdapter[Any]") -> None:
        self.thorough: Any = adapter.validator
        self._schema = adapter.core_schema

    @cached_property
    def failing_fast(self) -> SchemaValidator:
        schema = _failing_fast(self._schema)
        try:
            # Or a model would be checked by its own validator, which is a thorough one.
            return SchemaValidator(schema, _use_prebuilt=False)
        except TypeError:  # pydantic 2.12 always does that
            return SchemaValidator(schema)


def _failing_fast(schema: Any) -> Any:
    if type(schema) in (list, tuple):
        return type(schema)(map(_failing_fast, schema))
    if type(schema) is not dict:
        return schema
    kind = schema.get("type")
    kept = _NOT_SCHEMAS if isinstance(kind, str) else ()  # else the keys are the names of fields
    copy = {key: part if key in kept else _failing_fast(part) for key, part in schema.items()}
    return copy | {"fail_fast": True} if kind in _CONTAINERS else copy
