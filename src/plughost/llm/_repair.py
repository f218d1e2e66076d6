"""Repairing a schema for models and MCP clients, which refuse some valid JSON Schema.

It works on a copy, so the host still checks each call against the operation's own schema.
"""

import copy
import json
from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json, to_json

from plughost._engine.base.json_schema import (
    Schema,
    alternatives,
    has_files,
    is_file,
    types_of,
)
from plughost._engine.base.wording import sentences
from plughost._engine.model.files import with_files_described
from plughost.llm._patterns import is_portable
from plughost.llm._walk import all_children, has_type, referred, walk

_KINDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("description", "title", "format"), (str,)),
    **dict.fromkeys(("required", "examples", "enum"), (list,)),
    **dict.fromkeys(("anyOf", "oneOf", "allOf", "prefixItems"), (list,)),
    **dict.fromkeys(("properties", "patternProperties", "dependentSchemas"), (dict,)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), (int, float)),
}
NOT_AT_THE_ROOT = ("anyOf", "oneOf", "allOf", "not", "enum")
"""Providers refuse a whole request for one of these."""


def repaired_input(input_schema: Schema) -> Schema:
    root = repaired(input_schema)
    named = root.setdefault("properties", {})  # OpenAI refuses a tool without it
    for name, members in arguments_in_parts(root).items():
        named.setdefault(name, _any_of(members))
    move_to_description(root, NOT_AT_THE_ROOT)
    return root


def arguments_in_parts(root: Schema) -> dict[str, list[Any]]:
    """Collect each argument's schemas from the root and its anyOf, oneOf, allOf and $ref."""
    found: dict[str, list[Any]] = {}
    parts = [root]
    for part in parts:
        for name, member in part.get("properties", {}).items():
            found.setdefault(name, []).append(member)
        inner = [one for key in ("anyOf", "oneOf", "allOf") for one in part.get(key, ())]
        inner.append(referred(part.get("$ref", ""), root))
        parts.extend(one for one in inner if isinstance(one, dict) and one not in parts)
    return found


def repaired(original: Schema) -> Schema:
    """Return a copy in which each rule that some reader refuses has moved to a description."""
    root: Schema = from_json(to_json(original))
    for _, schema in walk(root, all_children):
        _repair_malformed(schema)
        _repair_patterns(schema)
        _repair_key_names(schema, root)
        if has_type(schema, "array"):
            _repair_items(schema)
    if has_files(root):
        for _, schema in walk(root, all_children):
            _repair_files(schema, root)
    return root


def is_file_schema(schema: Schema) -> bool:
    """Also check for `base64`, because an author may put the file keyword on another schema."""
    return is_file(schema) and isinstance(schema.get("properties", {}).get("base64"), dict)


def move_to_description(schema: Schema, keywords: Iterable[str]) -> None:
    """Move these keywords, where the schema has them, to its description."""
    for keyword in keywords:
        if keyword in schema:
            _add_to_description(schema, keyword, schema.pop(keyword))


def move_key_patterns_to_description(schema: Schema) -> None:
    """Replace `patternProperties` with a schema that allows the same values under any key."""
    if not (by_pattern := schema.pop("patternProperties", None)):
        return
    for pattern in by_pattern:
        _add_to_description(schema, "pattern of keys", pattern)
    # pydantic leaves this out for a dict whose keys must all match.
    rest = schema.get("additionalProperties", bool(schema.get("properties")))
    schema["additionalProperties"] = _any_of([*by_pattern.values(), rest]) or True


def _add_to_description(schema: Schema, label: str, value: Any) -> None:
    # As JSON, each backslash of a pattern would be doubled.
    is_pattern = label.startswith("pattern") and isinstance(value, str)
    shown = value if is_pattern else json.dumps(value, ensure_ascii=False)
    schema["description"] = sentences(schema.get("description"), f"({label}: {shown})")


def _repair_malformed(schema: Schema) -> None:
    """VS Code checks each schema against draft 7, and one that fails stops every tool."""
    # `Field(required=True)` and the like are published as they were written.
    for keyword in [key for key in _KINDS if key in schema]:
        if type(schema[keyword]) not in _KINDS[keyword]:
            move_to_description(schema, [keyword])
    if schema.get("enum") == []:
        move_to_description(schema, ["enum"])
    if "enum" in schema:  # pydantic repeats the value of an alias
        schema["enum"] = _distinct(schema["enum"])


def _repair_files(schema: Schema, root: Schema) -> None:
    """Keep base64 out of defaults and examples, and warn the model not to send a path."""
    if is_file_schema(schema):
        schema["properties"]["base64"]["description"] = "The content itself, never a path or a URL."
    for keyword, shape in (("default", schema), ("examples", {"items": schema})):
        value = schema.get(keyword)
        if (described := with_files_described(value, shape, root)) != value:
            del schema[keyword]
            _add_to_description(schema, keyword, described)


def _repair_patterns(schema: Schema) -> None:
    if not is_portable(schema.get("pattern", "")):
        move_to_description(schema, ["pattern"])
    if not all(map(is_portable, schema.get("patternProperties", ()))):
        move_key_patterns_to_description(schema)
    # Without its pattern, a condition would hold more often, and so refuse more.
    for keywords in (["not"], ["if", "then", "else"]):
        if isinstance(condition := schema.get(keywords[0]), dict) and _has_unportable_pattern(
            condition
        ):
            move_to_description(schema, keywords)


def _has_unportable_pattern(root: Schema) -> bool:
    return not all(
        is_portable(pattern)
        for _, schema in walk(root, all_children)
        for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ()))
    )


def _repair_key_names(schema: Schema, root: Schema) -> None:
    """pydantic asks for numeric keys if they are an enum of numbers, but JSON keys are text."""
    if "propertyNames" not in schema:
        return
    options = alternatives(schema["propertyNames"], root)
    values = [value for option in options for value in option.get("enum", ())]
    if types_of(options) - {"string", None} or not all(isinstance(one, str) for one in values):
        del schema["propertyNames"]
        if values:
            _add_to_description(schema, "keys", values)


def _repair_items(schema: Schema) -> None:
    """OpenAI and VS Code refuse an array that has no `items`, such as a tuple.

    A reader of draft 7 knows no `prefixItems` and holds every item to `items`, so that has to
    cover the first ones too.
    """
    first = schema.get("prefixItems", [])
    if schema.get("items") is False:
        schema["maxItems"] = min(len(first), schema.get("maxItems", len(first)))
    rest = schema.get("items", schema.get("maxItems") != len(first))
    schema["items"] = _any_of([*copy.deepcopy(first), rest])


def _any_of(options: list[Any]) -> Schema:
    """Return the union of these schemas. True allows any value, and False allows none."""
    options = _distinct(option for option in options if option is not False)
    if not options or True in options or {} in options:
        return {}
    return options[0] if len(options) == 1 else {"anyOf": options}


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({json.dumps(value): value for value in values}.values())
