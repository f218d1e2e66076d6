"""Rewriting a schema for OpenAI's strict mode, in which every key must be sent.

An optional key becomes a required one that takes null, and the call path drops that null again.
"""

from plughost._engine.base.json_schema import Schema, alternatives, types_of
from plughost.contract._file import FILE_KEYWORD
from plughost.llm._repair import move_to_description, repaired_input
from plughost.llm._walk import has_type, walk

_MOVED_TO_DESCRIPTION = ("default", "examples", "deprecated", "contentMediaType", "contentEncoding")
_DROPPED = (
    "title",
    "discriminator",
    "readOnly",
    "writeOnly",
    "$schema",
    "$comment",
    FILE_KEYWORD,
)
ANNOTATIONS = (*_MOVED_TO_DESCRIPTION, *_DROPPED)
"""Keywords that constrain nothing, so they can go without a change in what is valid."""

_FORMATS = ("date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid")


def strict_schema(input_schema: Schema) -> Schema:
    """The strict form of a schema that has no `strict_problems`."""
    root = repaired_input(input_schema)
    schemas = [schema for _, schema in walk(root)]
    optional = [
        schema["properties"][name]
        for schema in schemas
        for name in schema.get("properties", ())
        if gains_null(schema, name, root)
    ]
    for schema in schemas:
        _remove_annotations(schema)
        if has_type(schema, "object"):
            schema["required"] = list(schema.setdefault("properties", {}))
            schema["additionalProperties"] = False
        if "oneOf" in schema:
            schema["anyOf"] = schema.pop("oneOf")
        if "$ref" in schema and len(schema) > 1:  # a reference must stand alone
            schema["anyOf"] = [{"$ref": schema.pop("$ref")}]
    for schema in optional:
        allow_null(schema)
    return root


def is_nullable(schema: Schema, root: Schema) -> bool:
    return bool(types_of(alternatives(schema, root)) & {"null", None})


def gains_null(owner: Schema, name: str, root: Schema) -> bool:
    """Whether null has to stand in for leaving out this key."""
    member = owner["properties"][name]
    if name in owner.get("required", ()) or is_nullable(member, root):
        return False
    # The tag of a union's member has a default, yet the union cannot be read without it.
    return "const" not in member or member["const"] != member.get("default")


def _remove_annotations(schema: Schema) -> None:
    for keyword in _DROPPED:
        schema.pop(keyword, None)
    move_to_description(schema, _MOVED_TO_DESCRIPTION)
    if schema.get("format") not in _FORMATS:
        move_to_description(schema, ["format"])


def allow_null(schema: Schema) -> None:
    rules = {key: schema.pop(key) for key in list(schema) if key != "description"}
    options = rules["anyOf"] if rules.keys() == {"anyOf"} else [rules]
    schema["anyOf"] = [*options, {"type": "null"}]
