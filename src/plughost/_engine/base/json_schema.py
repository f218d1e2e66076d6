"""Reading a JSON schema."""

from typing import Any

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
    objects = [option for option in options if option.get("type") in ("object", None)]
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
    arrays = [option for option in options if option.get("type") in ("array", None)]
    only = arrays[0] if len(arrays) == 1 else {}
    return only.get("prefixItems", []), only.get("items")


def unknown_keys(value: dict[str, Any], schema: Schema) -> list[str]:
    if schema.get("additionalProperties") is not False or "patternProperties" in schema:
        return []
    return [key for key in value if key not in schema.get("properties", ())]
