"""Small JSON values that may fit a schema. Only the type's own validation can tell for sure."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from plughost._engine.base.json_schema import Schema, alternatives, is_file
from plughost.contract._file import File

_MAX_DEPTH = 8
_MAX_ITEMS = 20
_TEXTS = ("text", "1", "A", "A1", "A001", "1.0.0")
_FORMATS = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T12:00:00Z",
    "time": "12:00:00",
    "duration": "PT1S",
    "email": "ada@example.com",
    "uri": "https://example.com/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "path": "example.txt",
    "directory-path": ".",
    **dict.fromkeys(("uuid", "uuid4"), "00000000-0000-4000-8000-000000000000"),
}


def samples(schema: Schema) -> Iterator[Any]:
    """Yield the likeliest values first, then those that use the last type of each union."""
    for choice in (0, -1):
        for text in _TEXTS:
            yield _Sampler(schema, choice, text).of(schema, 0)


def null_last(schema: Any, root: Schema) -> list[Schema]:
    return sorted(alternatives(schema, root), key=lambda option: option.get("type") == "null")


@dataclass(frozen=True)
class _Sampler:
    root: Schema
    choice: int
    text: str

    def of(self, schema: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH or not (options := null_last(schema, self.root)):
            return None
        option = options[self.choice]
        given = schema.get("examples") if isinstance(schema, dict) else None
        if "const" in option:
            return option["const"]
        if values := given or option.get("examples") or option.get("enum"):
            return values[0]
        if is_file(option):
            return File(self.text.encode(), name=_FORMATS["path"]).to_dict()
        match option.get("type"):
            case "object":
                members = option.get("properties", {})
                keys = (k for k in option.get("required", ()) if not members[k].get("readOnly"))
                return {key: self.of(members[key], depth + 1) for key in keys}
            case "array":
                places = option.get("prefixItems", [])
                more = min(option.get("minItems", 0) - len(places), _MAX_ITEMS)
                return [self.of(one, depth + 1) for one in places + [option.get("items")] * more]
            case "integer" | "number":
                return _number(option)
            case "boolean":
                return True
            case "null":
                return None
        return _FORMATS.get(option.get("format", "")) or self._text(option)

    def _text(self, schema: Schema) -> str:
        least, most = schema.get("minLength", 0), schema.get("maxLength")
        texts = [text.ljust(least, text[-1])[:most] for text in (self.text, *_TEXTS)]
        with suppress(re.error):  # pydantic's patterns are Rust's
            texts.sort(key=lambda text: not re.search(schema.get("pattern", ""), text))
        return texts[0]


def _number(schema: Schema) -> float:
    least, above = (schema.get(key, -math.inf) for key in ("minimum", "exclusiveMinimum"))
    most, below = (schema.get(key, math.inf) for key in ("maximum", "exclusiveMaximum"))
    step, middle = schema.get("multipleOf", 1), (max(least, above) + min(most, below)) / 2
    tries = (step, least, most, above + step, below - step, middle)
    return next((one for one in tries if least <= one <= most and above < one < below), 1)
