"""Finding the schemas inside a JSON schema."""

from collections.abc import Callable, Iterator
from typing import Any

from plughost._engine.base.json_schema import Schema

_HOLD_ONE = ("items", "additionalProperties")
_HOLD_A_LIST = ("anyOf", "oneOf", "allOf", "prefixItems")
_HOLD_A_RULE = ("propertyNames", "contains", "contentSchema", "not", "if", "then", "else")
_HOLD_RULES_BY_KEY = ("patternProperties", "dependentSchemas")

Children = Callable[[Schema, str], Iterator[tuple[str, Schema]]]


def children(schema: Schema, place: str = "") -> Iterator[tuple[str, Schema]]:
    """Yield the schemas of the members and choices, each with its place as a dotted name."""
    for name, member in schema.get("properties", {}).items():
        yield f"{place}.{name}" if place else name, _as_dict(member)
    for keyword in _HOLD_ONE:
        if isinstance(schema.get(keyword), dict):
            yield f"{place}[]", schema[keyword]
    for keyword in _HOLD_A_LIST:
        for option in schema.get(keyword, ()):
            yield place, _as_dict(option)


def all_children(schema: Schema, place: str = "") -> Iterator[tuple[str, Schema]]:
    """Yield `children`, and also the schemas that only add a rule, such as `propertyNames`."""
    yield from children(schema, place)
    rules = [schema.get(keyword) for keyword in _HOLD_A_RULE]
    rules += [rule for keyword in _HOLD_RULES_BY_KEY for rule in schema.get(keyword, {}).values()]
    yield from ((place, rule) for rule in rules if isinstance(rule, dict))


def walk(root: Schema, inside: Children = children) -> Iterator[tuple[str, Schema]]:
    """Every schema in `root`, and `root` itself. References are not followed.

    The caller may change a schema, and the walk then visits its new children.
    """
    pending = [("", root), *((name, _as_dict(one)) for name, one in root.get("$defs", {}).items())]
    for place, schema in pending:
        yield place, schema
        pending.extend(inside(schema, place))


def referred(reference: str, root: Schema) -> Schema | None:
    """The definition that a `$ref` names, if it is one of the root's."""
    target: Schema | None = root.get("$defs", {}).get(reference.removeprefix("#/$defs/"))
    return target


def has_type(schema: Schema, kind: str) -> bool:
    declared = schema.get("type")
    return kind in declared if isinstance(declared, list) else kind == declared


def named(place: str) -> str:
    return repr(place) if place else "The input"


def _as_dict(schema: Any) -> Schema:
    return schema if isinstance(schema, dict) else {}
