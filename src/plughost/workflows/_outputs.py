"""A misspelt key reads as null, which could pass an expectation. Output schemas reveal it."""

from typing import Any

from plughost._engine.base.faults import unknown_key
from plughost._engine.base.json_schema import Schema, alternatives, is_file, item_schemas
from plughost._engine.base.wording import clipped, sentences
from plughost.workflows._expressions import Path, dotted


def missing_key(root: Schema, path: Path, start: int, has_sizes: bool) -> str | None:
    """Describe the problem if no result of this schema can have `path[start:]`."""
    options = alternatives(root, root)
    for index in range(start, len(path)):
        key = path[index]
        inner: list[Any]
        if key is None:
            first, rest = item_schemas(options)
            inner = [*first, rest]
        elif any(map(_may_hold_any_key, options)):
            return None
        else:
            tables = [option.get("properties", {}) for option in options]
            if has_sizes and any(map(is_file, options)):
                tables.append({"size": {"type": "integer"}})
            inner = [table[key] for table in tables if key in table]
            if not inner:
                known = list(dict.fromkeys(name for table in tables for name in table))
                advice = unknown_key((key,), known).advice if known else "It is not an object."
                return sentences(f"{dotted(path[:index])} has no {clipped(key, 80)!r}.", advice)
        options = [option for schema in inner for option in alternatives(schema, root)]
    return None


def _may_hold_any_key(schema: Schema) -> bool:
    kinds = schema.get("type", "object")
    is_open = schema.get("additionalProperties") is not False or "patternProperties" in schema
    return "object" in kinds and is_open
