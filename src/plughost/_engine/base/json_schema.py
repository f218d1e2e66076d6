"""Reading a JSON schema."""

from collections.abc import Callable
from itertools import chain, repeat
from typing import Any

from plughost.contract._file import FILE_KEYWORD

Schema = dict[str, Any]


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
    objects = [option for option in options if types_of([option]) & {"object", None}]
    if len(objects) < 2:
        return objects[0] if objects else {}
    fitting = [option for option in objects if not unknown_keys(value, option)]
    if not fitting:
        return min(objects, key=lambda option: len(unknown_keys(value, option)))
    return fitting[0] if len(fitting) == 1 else {}


def member_schema(schema: Schema, key: str) -> Any:
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))


def item_schemas(options: list[Schema]) -> tuple[list[Any], Any]:
    """The schemas of a list's first items, and of the rest."""
    arrays = [option for option in options if types_of([option]) & {"array", None}]
    only = arrays[0] if len(arrays) == 1 else {}
    return only.get("prefixItems", []), only.get("items")


def unknown_keys(value: dict[str, Any], schema: Schema) -> list[str]:
    if schema.get("additionalProperties") is not False or "patternProperties" in schema:
        return []
    return [key for key in value if key not in schema.get("properties", ())]


def is_file(schema: Any) -> bool:
    """Whether it is the schema of `File` itself, and not of something with the same shape."""
    return isinstance(schema, dict) and schema.get(FILE_KEYWORD) is True


def has_files(schema: Any) -> bool:
    """Whether the schema has a `File` at any depth."""
    if isinstance(schema, dict):
        return is_file(schema) or any(map(has_files, schema.values()))
    return isinstance(schema, list) and any(map(has_files, schema))


def with_files_as(
    form: Callable[[Any, list[Schema]], Any], value: Any, schema: Any, root: Schema
) -> Any:
    """A copy of JSON data, with `form(member, its schemas)` wherever a file may stand.

    Where a list of files may stand too, a list is gone into.
    """
    options = alternatives(schema, root)
    if isinstance(value, list):
        first, rest = item_schemas(options)
        schemas = chain(first, repeat(rest))
        return [with_files_as(form, *pair, root) for pair in zip(value, schemas, strict=False)]
    may_be_file = any(map(is_file, options))
    if isinstance(value, dict):
        fitting = object_schema(value, options)
        if not may_be_file or (fitting and not is_file(fitting)):
            return {
                key: with_files_as(form, member, member_schema(fitting, key), root)
                for key, member in value.items()
            }
    return form(value, options) if may_be_file else value
