"""What providers demand of an input schema, and what OpenAI's strict mode demands on top."""

import re
from collections.abc import Iterator

from plughost._engine.base.json_schema import Schema, alternatives
from plughost.llm._repair import NOT_AT_THE_ROOT, arguments_in_parts, repaired
from plughost.llm._strict import ANNOTATIONS, gains_null, is_nullable
from plughost.llm._walk import children, has_type, named, referred, walk

_ANTHROPIC_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_ESCAPED_IN_JSON = re.compile(r'["\\\x00-\x1f]')
_STRICT_KEYWORDS = {
    *("type", "enum", "const", "anyOf", "$ref", "$defs", "description"),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("pattern", "format"),
    *ANNOTATIONS,
}
_LONG_ENUM = 250


def provider_problems(input_schema: Schema, format: str | None = None) -> list[str]:
    """List why the provider would reject this schema. With no `format`, check for all of them."""
    problems, arguments = [], arguments_in_parts(input_schema)
    if input_schema.get("type") != "object":
        problems.append('The input must have "type": "object".')
    if not arguments:  # the repair would leave a model nothing to go by
        problems += _at_the_root(input_schema)
    problems += [
        f"{named(place)} refers to {schema['$ref']!r}, which is not in the schema's $defs."
        for place, schema in walk(input_schema)
        if "$ref" in schema and referred(schema["$ref"], input_schema) is None
    ]
    if format in (None, "anthropic"):
        problems += [
            f"The argument name {name!r} must match {_ANTHROPIC_NAME.pattern} for Anthropic."
            for name in arguments
            if not _ANTHROPIC_NAME.fullmatch(name)
        ]
    return problems


def strict_problems(input_schema: Schema) -> list[str]:
    """List why OpenAI's strict mode cannot express this schema."""
    if rejected := provider_problems(input_schema, "openai") or _at_the_root(input_schema):
        return rejected
    root = repaired(input_schema)
    problems = [
        f"{named(place)} {problem}."
        for place, schema in walk(root)
        for problem in _inexpressible(schema, root)
    ]
    return list(dict.fromkeys([*problems, *_exceeded_limits(root)]))


def _at_the_root(input_schema: Schema) -> list[str]:
    return [
        f"The input has {keyword!r} at its root; put the choice inside an argument."
        for keyword in NOT_AT_THE_ROOT
        if keyword in input_schema
    ]


def _inexpressible(schema: Schema, root: Schema) -> Iterator[str]:
    # A discriminator makes the choices exclusive, so anyOf says the same as oneOf.
    known = _STRICT_KEYWORDS | ({"oneOf"} if "discriminator" in schema else set())
    yield from (f"uses {keyword!r}" for keyword in schema if keyword not in known)
    if not schema.keys() & {"type", "$ref", "anyOf", "oneOf", "allOf"}:
        yield "has no single type"
    for word in (*schema.get("enum", ()), schema.get("const"), *schema.get("properties", ())):
        if isinstance(word, str) and (found := _ESCAPED_IN_JSON.search(word)):
            yield f"has {found[0]!r} in a fixed value or a key"
    if has_type(schema, "object") and not _names_all_keys(schema):
        yield "takes keys that it does not name"
    if "properties" in schema and schema.keys() & {"anyOf", "$ref"}:
        yield "has its keys in more than one place"
    for name, member in schema.get("properties", {}).items():
        optional = name not in schema.get("required", ()) and isinstance(member, dict)
        if optional and "default" not in member and _has_own_null(member, root):
            yield f"tells a missing {name!r} from a null one"
    if any(_reaches_added_null(option, root) for option in _ambiguous_options(schema, root)):
        yield "is a choice between look-alikes that have optional keys"


def _names_all_keys(schema: Schema) -> bool:
    """An object that lists keys and says nothing of others counts as closed, as MCP tools do."""
    names = schema.get("properties", {})
    takes_others = schema.get("additionalProperties", not names) is not False
    return not takes_others and all(name in names for name in schema.get("required", ()))


def _has_own_null(schema: Schema, root: Schema) -> bool:
    return is_nullable(schema, root) and all("type" in one for one in alternatives(schema, root))


def _ambiguous_options(schema: Schema, root: Schema) -> list[Schema]:
    """Return the options that keys alone do not identify. The host cannot drop their nulls."""
    options = alternatives(schema, root)
    arrays = [option for option in options if has_type(option, "array")]
    objects = [option for option in options if has_type(option, "object")]
    keys = [option.get("properties", {}).keys() for option in objects]
    alike = [one for one, own in zip(objects, keys, strict=True) if sum(own <= k for k in keys) > 1]
    if len(objects) > 1 and any("additionalProperties" not in one for one in objects):
        alike = objects
    alike += [one for one in objects + arrays if isinstance(one["type"], list)]
    return alike + (arrays if len(arrays) > 1 else [])


def _reaches_added_null(schema: Schema, root: Schema) -> bool:
    pending, followed = [schema], set()
    for one in pending:
        if any(gains_null(one, name, root) for name in one.get("properties", ())):
            return True
        if (reference := one.get("$ref")) and reference not in followed:
            followed.add(reference)
            pending.append(referred(reference, root) or {})
        pending.extend(child for _, child in children(one))
    return False


def _exceeded_limits(root: Schema) -> Iterator[str]:
    schemas = [schema for _, schema in walk(root)]
    names = [name for schema in schemas for name in schema.get("properties", ())]
    enums = [schema["enum"] for schema in schemas if "enum" in schema]
    values = [value for enum in enums for value in enum]
    constants = [schema["const"] for schema in schemas if "const" in schema]
    words = [*names, *root.get("$defs", ()), *values, *constants]
    longest = max((_characters(enum) for enum in enums if len(enum) > _LONG_ENUM), default=0)
    for count, most, what in (
        (len(names), 5000, "properties"),
        (_depth(root, root, {}), 10, "levels of nesting"),
        (len(values), 1000, "enum values"),
        (longest, 15_000, f"characters in an enum of over {_LONG_ENUM} values"),
        (_characters(words), 120_000, "characters in its names and values"),
    ):
        if count > most:
            yield f"The input has {count} {what}, and the limit is {most}."


def _characters(values: list[object]) -> int:
    return sum(len(str(value)) for value in values)


def _depth(schema: Schema, root: Schema, depths: dict[str, int]) -> int:
    if reference := schema.get("$ref"):
        if reference not in depths:
            depths[reference] = 0  # recursion is allowed, and counts once
            depths[reference] = _depth(referred(reference, root) or {}, root, depths)
        return depths[reference]
    inner = max((_depth(child, root, depths) for _, child in children(schema)), default=0)
    return inner + (has_type(schema, "object") or has_type(schema, "array"))
