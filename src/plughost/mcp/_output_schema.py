"""An output schema that is true of every result, whichever client checks it.

A client discards a result that fails validation, although the operation has run. So the schema
keeps the result's shape, and moves to its description the rules that a good result can break:

- `format`: a naive datetime, 1.5 seconds and a URL with a `|` all break JSON Schema's formats.
- `pattern`: JavaScript's `\\w` and `\\d` are ASCII, and a compiled pattern loses its flags.
- Lengths and `uniqueItems` hold for the Python value, not for a masked secret or encoded bytes.
- `multipleOf`: in floating point, 0.3 is no multiple of 0.1.
"""

from plughost._engine.base.json_schema import Schema
from plughost.contract._file import FILE_KEYWORD
from plughost.llm._repair import (
    is_file_schema,
    move_key_patterns_to_description,
    move_to_description,
    repaired,
)
from plughost.llm._strict import allow_null, is_nullable
from plughost.llm._walk import all_children, walk

_LIMITS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minItems", "maxItems", "minProperties", "maxProperties"),
)
_KEPT = {
    *_LIMITS,
    *("type", "enum", "const", "anyOf", "allOf", "$ref", "$defs", "discriminator"),
    *("properties", "required", "additionalProperties", "propertyNames", "items", "prefixItems"),
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("contentMediaType", "contentEncoding"),
}


def for_clients(output_schema: Schema) -> Schema:
    root = repaired(output_schema)
    for _, schema in walk(root, all_children):
        if is_file_schema(schema):
            _describe_file(schema)
        move_key_patterns_to_description(schema)
        # A result may fit two choices, as when only a pattern told them apart.
        if "oneOf" in schema and "anyOf" not in schema:
            schema["anyOf"] = schema.pop("oneOf")
        # An author's own keyword may mean something to a client: Ajv refuses `id`, for one.
        others = [key for key in schema if key not in _KEPT and not key.startswith("x-")]
        move_to_description(schema, others)
        if "default" in schema and schema is not root:
            _allow_default(schema, root)
    return root


def _describe_file(schema: Schema) -> None:
    """A file's content has a block of its own, so the result holds only what describes it."""
    del schema[FILE_KEYWORD], schema["properties"]["base64"]
    schema["properties"]["size"] = {"type": "integer", "description": "In bytes."}
    schema["required"] = list(schema["properties"])


def _allow_default(schema: Schema, root: Schema) -> None:
    """pydantic does not check a default, so `name: str = None` and `Field(0, gt=0)` are sent."""
    default = schema.pop("default")
    if default is not None:
        move_to_description(schema, _LIMITS)
    elif not is_nullable(schema, root):
        allow_null(schema)
    schema["default"] = default
