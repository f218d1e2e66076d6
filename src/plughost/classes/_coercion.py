"""Converts a value to the type that its schema declares, if that keeps its meaning."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from plughost._engine.base.faults import Fault, Location
from plughost._engine.base.wording import listed

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "off", "0"), False)
_WHOLE = re.compile(r"\s*([+-]?[0-9]{1,100})(?:\.0*)?\s*")


class CoercionError(Exception):
    def __init__(self, path: Location, problem: str) -> None:
        self.fault = Fault(path, problem)


def coerced(value: Any, schema: Mapping[str, Any], path: Location) -> Any:
    kind = schema.get("type")
    if isinstance(kind, str) and kind in _CONVERTERS:
        convert, expected = _CONVERTERS[kind]
        try:
            value = convert(value)
        except (TypeError, ValueError, KeyError, OverflowError):
            raise CoercionError(path, f"must be {expected}") from None
    if (choices := schema.get("enum")) is not None and value not in choices:
        raise CoercionError(path, f"must be one of {listed(map(repr, choices), most=20)}")
    if kind == "array" and isinstance(items := schema.get("items"), Mapping):
        return [coerced(item, items, (*path, index)) for index, item in enumerate(value)]
    if kind == "object" and isinstance(properties := schema.get("properties"), Mapping):
        required = schema.get("required")
        for name in required if isinstance(required, list) else ():
            if name not in value:
                raise CoercionError((*path, name), "is required")
        for name, inner in properties.items():
            if name in value and isinstance(inner, Mapping):
                value[name] = coerced(value[name], inner, (*path, name))
    return value


def _require_type(value: Any, *kinds: type) -> Any:
    if isinstance(value, bool) or not isinstance(value, kinds):
        raise TypeError
    return value


def _string(value: Any) -> str:
    return value if isinstance(value, str) else str(_number(_require_type(value, int, float)))


def _integer(value: Any) -> int:
    if isinstance(value, str) and (whole := _WHOLE.fullmatch(value)):
        return int(whole[1])
    if int(_require_type(value, int, float)) != value:
        raise ValueError
    return int(value)


def _number(value: Any) -> float:
    number: float = float(value) if isinstance(value, str) else _require_type(value, int, float)
    if not math.isfinite(number):
        raise ValueError
    return number


def _boolean(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    return _BOOLEANS[str(_require_type(value, str, int)).strip().lower()]


_CONVERTERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "string": (_string, "a string"),
    "integer": (_integer, "an integer"),
    "number": (_number, "a finite number"),
    "boolean": (_boolean, "true or false"),
    "array": (lambda value: list(_require_type(value, list, tuple)), "an array"),
    "object": (lambda value: dict(_require_type(value, Mapping)), "an object"),
}
