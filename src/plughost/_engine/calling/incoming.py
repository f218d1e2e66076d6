"""Arguments that travel as JSON."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from plughost._engine.calling.arguments import invalid_arguments, too_large
from plughost._engine.calling.output import first_fault
from plughost._engine.calling.shape import (
    TooDeep,
    alternatives,
    item_schemas,
    member_schema,
    object_schema,
    types_of,
)
from plughost._engine.registry.operation import Schema
from plughost._engine.settings.model import MAX_NESTING
from plughost.contract.errors import PluginValidationError

Arguments = Mapping[str, Any] | str | bytes | None
"""A mapping, or the JSON text of one."""


def read_arguments(arguments: Arguments, most_bytes: int) -> dict[str, Any]:
    value: Any = arguments
    if isinstance(arguments, str | bytes):
        is_blank = len(arguments) <= most_bytes and not arguments.strip()
        value = {} if is_blank else parse_json(arguments, most_bytes)
        if type(value) is dict:
            return value
    if arguments is None or isinstance(value, Mapping):
        return dict(value or {})
    raise PluginValidationError(
        f"The arguments must be a JSON object, not {type(value).__name__}.",
        'Name each one, as in {"name": "value"}.',
    )


def parse_json(text: str | bytes, most_bytes: int) -> Any:
    """Parse JSON within the limits on size and nesting."""
    try:
        content = text.encode() if isinstance(text, str) else text
        if len(content) > most_bytes:
            raise too_large(
                f"The input is larger than the limit of {most_bytes} bytes.",
                "Send less, or raise limits.input_bytes in the settings.",
            )
        value = from_json(content.removeprefix(BOM_UTF8), allow_inf_nan=False)
        brackets = len(content) > 2 * MAX_NESTING and content.count(b"[") + content.count(b"{")
        if brackets > MAX_NESTING and _is_too_deep(value):
            raise TooDeep
    except (ValueError, TooDeep) as error:
        if isinstance(error, TooDeep) or "recursion limit" in str(error):
            raise too_large(f"The input is {TooDeep()}.") from None
        reason = error.reason if isinstance(error, UnicodeEncodeError) else error
        raise PluginValidationError(
            f"The input is not valid JSON: {reason}.", "Send one JSON object, encoded as UTF-8."
        ) from None
    return value


def require_plain(operation: str, arguments: dict[str, Any]) -> None:
    """Raise unless these can travel to another process as JSON, unaltered."""
    try:
        fault = first_fault(arguments)
    except TooDeep as error:
        raise too_large(f"The arguments are {error}.") from None
    if fault:
        advice = "Only what JSON can hold crosses into another process."
        raise invalid_arguments(operation, [fault._replace(advice=advice)])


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


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [one for one in level if isinstance(one, dict | list)]
        if not containers:
            return False
        level = [x for one in containers for x in (one.values() if isinstance(one, dict) else one)]
    return True
