"""JSON schemas as every surface publishes them."""

import json
from contextlib import suppress
from enum import Flag
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from plughost._engine.base.json_schema import Schema


def load_pydantic_plugins() -> None:
    """pydantic reads every installed package's entry points when it builds its first validator.

    It fails once if any of them is malformed, and that once must not fall on an innocent plugin.
    """
    with suppress(TypeError, ValueError):
        TypeAdapter(int)


load_pydantic_plugins()


class _Published(GenerateJsonSchema):
    ignored_warning_kinds = {"non-serializable-default", "skipped-choice"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def default_schema(self, schema: Any) -> Any:
        published = super().default_schema(schema)
        try:
            json.dumps(published.get("default"), allow_nan=False)
        except ValueError:  # a default of infinity is fine in Python, but is not JSON
            del published["default"]
        return published

    def ser_schema(self, schema: Any) -> Any:
        # An author's serializer with no return type may give anything, and so may SerializeAsAny.
        module = getattr(schema.get("function"), "__module__", "pydantic") or ""
        is_open = schema["type"] == "any" or module.partition(".")[0] != "pydantic"
        published = super().ser_schema(schema)
        return {"description": "Any value."} if published is None and is_open else published

    def enum_schema(self, schema: Any) -> Any:
        is_combined = issubclass(schema["cls"], Flag) and self.mode == "serialization"
        return {"type": "integer"} if is_combined else super().enum_schema(schema)

    def model_schema(self, schema: Any) -> Any:
        ignores_extras = schema["cls"].model_config.get("extra") == "ignore"
        return _closed(super().model_schema(schema), allow=ignores_extras)

    def dataclass_schema(self, schema: Any) -> Any:
        return _closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> Any:
        return _closed(super().typed_dict_schema(schema))


def _closed(schema: Schema, *, allow: bool = False) -> Schema:
    """pydantic drops a misspelt key in silence; the host refuses it, so the schema says so."""
    if "properties" in schema:
        schema.setdefault("additionalProperties", allow)
    return schema


def schema_of(adapter: TypeAdapter[Any], mode: Literal["validation", "serialization"]) -> Schema:
    schema = adapter.json_schema(schema_generator=_Published, mode=mode)
    if reference := schema.pop("$ref", None):
        # A recursive model is only a reference, and providers need its type at the root.
        schema = schema["$defs"][reference.rpartition("/")[2]] | schema
    published: Schema = json.loads(json.dumps(schema, allow_nan=False))
    return published
