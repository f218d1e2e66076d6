"""The values that one JSON schema allows and another does not.

Where that cannot be decided, as between two patterns, any difference counts as a gap.
"""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from plughost._engine.base.json_schema import Schema, alternatives

ABSENT = "being left out"
UNKNOWN = "being given"

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
_NOUNS = {"string": "text", "null": "null", "integer": "an integer", "number": "a number"}
_NOUNS |= {"boolean": "true or false", "array": "a list", "object": "an object", "file": "a File"}
_SIZES = {"Length": "characters", "Items": "items", "Properties": "keys"}
_OPAQUE = ("pattern", "format", "uniqueItems", "propertyNames", "patternProperties", "not", "allOf")


class Gap(NamedTuple):
    path: tuple[str, ...]
    what: str
    """The values in the gap, in words; or `ABSENT` or `UNKNOWN`."""


def input_gaps(old: Schema, new: Schema) -> list[Gap]:
    """Return what a caller could send before, and cannot now."""
    return _Comparison(old, new, for_readers=False).gaps(old, new)


def output_gaps(old: Schema, new: Schema) -> list[Gap]:
    """Return what a caller may get now, and could not before. A new key harms no reader."""
    return _Comparison(new, old, for_readers=True).gaps(new, old)


class _Comparison:
    """Finds the values that the schema `given` allows and the schema `taken` refuses."""

    def __init__(self, given: Schema, taken: Schema, *, for_readers: bool) -> None:
        self._given_root, self._taken_root = given, taken
        self._for_readers = for_readers
        self._known: dict[tuple[int, int], list[Gap]] = {}

    def gaps(self, given: Any, taken: Any) -> list[Gap]:
        pair = id(given), id(taken)
        if pair not in self._known:
            self._known[pair] = []  # this ends the recursion in a type that holds itself
            targets = list(_cases(taken, self._taken_root))
            cases = _cases(given, self._given_root)
            found = (gap for case in cases for gap in self._of_case(case, targets))
            self._known[pair] = list(dict.fromkeys(found))
        return self._known[pair]

    def _of_case(self, case: Schema, targets: list[Schema]) -> list[Gap]:
        fitting = [target for target in targets if _is_of_kind(case, target)]
        attempts = (list(self._of_constraints(case, target)) for target in fitting)
        return min(attempts, key=len, default=[Gap((), _noun(case, targets))])

    def _of_constraints(self, given: Schema, taken: Schema) -> Iterator[Gap]:
        if "const" not in taken:
            yield from (Gap((), what) for what in _beyond_limits(given, taken))
        if given["type"] == "object":
            yield from self._of_members(given, taken)
        elif given["type"] == "array":
            yield from self._of_items(given, taken)

    def _of_members(self, given: Schema, taken: Schema) -> Iterator[Gap]:
        ours, theirs = given.get("properties", {}), taken.get("properties", {})
        needed = [key for key in taken.get("required", ()) if key not in given.get("required", ())]
        dropped = [key for key in theirs if key not in ours and self._for_readers]
        yield from (Gap((key,), ABSENT) for key in (*needed, *dropped))
        our_rest, their_rest = given.get("additionalProperties"), taken.get("additionalProperties")
        for key, member in ours.items():
            if key in theirs or their_rest is not False:
                yield from self._inside(key, member, theirs.get(key, their_rest))
            elif not self._for_readers:
                yield Gap((key,), UNKNOWN)
        if our_rest is not False and their_rest is not False:
            yield from self._inside("*", our_rest, their_rest)
        elif our_rest is not False and not self._for_readers:
            yield Gap((), "keys of any name")

    def _of_items(self, given: Schema, taken: Schema) -> Iterator[Gap]:
        ours, theirs = given.get("prefixItems", []), taken.get("prefixItems", [])
        places = max(len(ours), len(theirs))
        for index in range(min(places + 1, given.get("maxItems", places + 1))):
            yield from self._inside(
                str(index) if index < places else "*",
                ours[index] if index < len(ours) else given.get("items"),
                theirs[index] if index < len(theirs) else taken.get("items"),
            )

    def _inside(self, key: str, given: Any, taken: Any) -> Iterator[Gap]:
        return (Gap((key, *gap.path), gap.what) for gap in self.gaps(given, taken))


def _cases(schema: Any, root: Schema) -> Iterator[Schema]:
    """Split `schema` into plain ones, each of one type (None for any) or of one value."""
    for option in alternatives(schema, root):
        kind = option.get("type")
        if "const" in option or "enum" in option:
            yield from map(_only, [option["const"]] if "const" in option else option["enum"])
            continue
        for one in kind if isinstance(kind, list) else [kind]:
            yield from map(_only, (True, False)) if one == "boolean" else [option | {"type": one}]


def _only(value: Any) -> Schema:
    case = {"const": value, "type": "null" if value is None else _TYPES.get(type(value), "object")}
    if isinstance(value, str):
        return case | {"minLength": len(value), "maxLength": len(value)}
    return case | {"minimum": value, "maximum": value} if type(value) in (int, float) else case


def _is_of_kind(case: Schema, target: Schema) -> bool:
    kinds = (case["type"], None, "number" if case["type"] == "integer" else None)
    same_value = "const" not in target or ("const" in case and case["const"] == target["const"])
    return target["type"] in kinds and same_value


def _noun(case: Schema, targets: list[Schema]) -> str:
    kinds = {target["type"] for target in targets}
    if case["type"] in kinds:
        shown = json.dumps(case.get("const"), ensure_ascii=False)
        return f"the value {shown}" if "const" in case else "values outside a fixed list"
    if case["type"] == "number" and "integer" in kinds:
        return "a fraction"
    return _NOUNS.get(case["type"], "a value of any type")


def _beyond_limits(given: Schema, taken: Schema) -> Iterator[str]:
    for end, sign, word in (("Maximum", 1, "above"), ("Minimum", -1, "below")):
        if _reach(given, end, sign) > _reach(taken, end, sign):
            reach, included = _reach(taken, end, sign)
            limit = sign * reach
            yield f"values {word} {limit}" if included else f"values of {limit} or {word}"
    for size, unit in _SIZES.items():
        if given.get(f"max{size}", math.inf) > (most := taken.get(f"max{size}", math.inf)):
            yield f"more than {most} {unit}"
        if given.get(f"min{size}", 0) < (least := taken.get(f"min{size}", 0)):
            yield f"fewer than {least} {unit}"
    step = taken.get("multipleOf")
    if step and given.get("multipleOf", given.get("const", math.nan)) % step:
        yield f"values that are no multiple of {step}"
    for keyword in _OPAQUE:
        if taken.get(keyword) and taken[keyword] != given.get(keyword):
            yield f"values that break {keyword} = {json.dumps(taken[keyword], ensure_ascii=False)}"


def _reach(schema: Schema, end: str, sign: int) -> tuple[float, bool]:
    """Return how far the numbers go toward one end, and whether that limit is included."""
    limits = [(schema.get(end.lower()), True), (schema.get(f"exclusive{end}"), False)]
    reaches = [(sign * limit, included) for limit, included in limits if limit is not None]
    if schema["type"] == "integer":  # there, "above 0" and "at least 1" are one limit
        reaches = [(math.floor(r) if within else math.ceil(r) - 1, True) for r, within in reaches]
    return min(reaches, default=(math.inf, True))
