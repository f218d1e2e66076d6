"""What pydantic would let through or alter in silence, found by walking a value and its schema."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from plughost._engine.registry.operation import Schema
from plughost._engine.settings.model import MAX_NESTING
from plughost._engine.wording import clipped, did_you_mean, listed

Path = tuple[str | int, ...]


class Fault(NamedTuple):
    path: Path
    problem: str
    advice: str = ""

    @property
    def field(self) -> str:
        return clipped(".".join(map(str, self.path)), 200)


class TooDeep(Exception):
    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_NESTING} levels deep")


def alternatives(schema: Any, root: Schema) -> list[Schema]:
    """The plain schemas that `schema` is a choice of, with references followed."""
    plain: list[Schema] = []
    pending, followed = [schema], set()
    while pending:
        option = pending.pop(0)
        if not isinstance(option, dict):
            plain.append({})
        elif reference := option.get("$ref"):
            if reference not in followed:
                followed.add(reference)
                pending.append(root.get("$defs", {}).get(reference.rpartition("/")[2]))
        elif choices := option.get("anyOf") or option.get("oneOf"):
            pending += choices
        else:
            plain.append(option)
    return plain


def types_of(options: list[Schema]) -> set[str | None]:
    """The JSON types that these schemas take. None stands for any."""
    kinds = (option.get("type") for option in options)
    return {one for kind in kinds for one in (kind if isinstance(kind, list) else [kind])}


def object_schema(value: dict[str, Any], options: list[Schema]) -> Schema:
    """The one of `options` that `value` is meant to be, or {} if that is unclear."""
    objects = [option for option in options if option.get("type") in ("object", None)]
    if len(objects) < 2:
        return objects[0] if objects else {}
    fitting = [option for option in objects if not _unknown_keys(value, option)]
    if not fitting:
        return min(objects, key=lambda option: len(_unknown_keys(value, option)))
    return fitting[0] if len(fitting) == 1 else {}


def member_schema(schema: Schema, key: str) -> Any:
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))


def item_schemas(options: list[Schema]) -> tuple[list[Any], Any]:
    """The schemas of a list's first items, and of the rest."""
    arrays = [option for option in options if option.get("type") in ("array", None)]
    only = arrays[0] if len(arrays) == 1 else {}
    return only.get("prefixItems", []), only.get("items")


def misfits(value: Any, options: list[Schema], root: Schema, path: Path = ()) -> Iterator[Fault]:
    """Unknown keys, NaN, and true or false where a number belongs."""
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
        schema = object_schema(value, options)
        for key in _unknown_keys(value, schema):
            yield unknown_key((*path, key), list(schema.get("properties", ())))
        for key, member in value.items():
            if type(member) not in (str, int):
                inner = alternatives(member_schema(schema, key), root)
                yield from misfits(member, inner, root, (*path, key))
    elif isinstance(value, list | tuple):
        first, rest = item_schemas(options)
        common = alternatives(rest, root)
        for index, item in enumerate(value):
            if type(item) not in (str, int):
                inner = alternatives(first[index], root) if index < len(first) else common
                yield from misfits(item, inner, root, (*path, index))


def unknown_key(path: Path, known: list[str]) -> Fault:
    names = f"The names here are {listed(known, most=20)}." if known else "It takes none."
    return Fault(path, "is not a known name", did_you_mean(str(path[-1]), known) or names)


def _unknown_keys(value: dict[str, Any], schema: Schema) -> list[str]:
    if schema.get("additionalProperties") is not False or "patternProperties" in schema:
        return []
    return [key for key in value if key not in schema.get("properties", ())]
