"""Allowing for how models write arguments."""

from typing import Any

from pydantic_core import from_json

from plughost._engine.base.faults import MAX_NESTING
from plughost._engine.base.json_schema import (
    Schema,
    alternatives,
    item_schemas,
    member_schema,
    object_schema,
    types_of,
)


def as_meant(value: Any, schema: Any, root: Schema, depth: int = 0) -> Any:
    """Undo two habits of models, where the schema leaves no doubt.

    They send an object or a list as a JSON string, and in OpenAI's strict mode they must send
    null for an argument that they mean to leave out.
    """
    if depth > MAX_NESTING:
        return value  # validation refuses it
    options = alternatives(schema, root)
    if isinstance(value, str):
        kinds = types_of(options)
        if kinds & {"object", "array"} and not kinds & {"string", None}:
            value = _container_in(value)
    if isinstance(value, list):
        first, rest = item_schemas(options)
        return [
            as_meant(item, first[index] if index < len(first) else rest, root, depth + 1)
            for index, item in enumerate(value)
        ]
    if isinstance(value, dict):
        fitting = object_schema(value, options)
        return {
            key: as_meant(member, member_schema(fitting, key), root, depth + 1)
            for key, member in value.items()
            if member is not None or not _null_means_absent(fitting, key, root)
        }
    return value


def _container_in(text: str) -> Any:
    try:
        value = from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):
        return text
    return value if isinstance(value, dict | list) else text


def _null_means_absent(schema: Schema, key: str, root: Schema) -> bool:
    if key not in schema.get("properties", ()) or key in schema.get("required", ()):
        return False
    return not types_of(alternatives(schema["properties"][key], root)) & {"null", None}
