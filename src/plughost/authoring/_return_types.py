"""Where an implementation declares a result that its point would refuse.

`schema_gaps` asks whether every value of a type fits. This asks whether any value can, because a
wider type, such as `dict` for a model or `str` for a `Literal`, is a fair thing to declare.
"""

from collections.abc import Iterator
from typing import Any

from plughost._engine.base.json_schema import (
    Schema,
    alternatives,
    member_schema,
    types_of,
    unknown_keys,
)
from plughost._engine.base.wording import listed

Place = tuple[str, ...]

_NUMBERS = {"integer", "number"}


def conflicts(declared: Schema, wanted: Schema) -> list[str]:
    """Describe each conflict in a clause. A None result is fine: `first` and `chain` accept it."""
    return list(dict.fromkeys(_Comparison(declared, wanted).of(declared, wanted, ())))


class _Comparison:
    def __init__(self, declared: Schema, wanted: Schema) -> None:
        self._declared, self._wanted = declared, wanted
        self._known: dict[tuple[int, int], list[str]] = {}

    def of(self, declared: Any, wanted: Any, place: Place) -> list[str]:
        pair = id(declared), id(wanted)
        if pair not in self._known:
            self._known[pair] = []  # this ends the recursion in a type that holds itself
            targets = alternatives(wanted, self._wanted)
            options = alternatives(declared, self._declared)
            options = [one for one in options if place or one.get("type") != "null"]
            self._known[pair] = [c for one in options for c in self._of_option(one, targets, place)]
        return self._known[pair]

    def _of_option(self, option: Schema, targets: list[Schema], place: Place) -> list[str]:
        attempts = [
            [*self._inside(option, one, place)] for one in targets if _overlaps(option, one)
        ]
        mismatch = f"{_named(place)} may be {_kinds([option])}, not {_kinds(targets)}"
        return min(attempts, key=len, default=[mismatch])

    def _inside(self, option: Schema, target: Schema, place: Place) -> Iterator[str]:
        if "items" in option and "items" in target:
            yield from self.of(option["items"], target["items"], (*place, "*"))
        if (members := option.get("properties")) is None:
            rests = option.get("additionalProperties"), target.get("additionalProperties")
            if all(isinstance(rest, dict) for rest in rests):
                yield from self.of(*rests, (*place, "*"))
            return
        for key in target.get("required", ()):
            # The application's model works out a computed field for itself.
            is_computed = target.get("properties", {}).get(key, {}).get("readOnly")
            if key not in members and not is_computed:
                yield f"{_named((*place, key))} is missing"
        for key in unknown_keys(members, target):
            yield f"{_named((*place, key))} is unknown to the point"
        for key, member in members.items():
            yield from self.of(member, member_schema(target, key), (*place, key))


def _overlaps(option: Schema, target: Schema) -> bool:
    if _values(option) and _values(target):
        return any(value in _values(target) for value in _values(option))
    ours, theirs = types_of([option]), types_of([target])
    return None in ours | theirs or bool(ours & theirs or (ours & _NUMBERS and theirs & _NUMBERS))


def _values(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def _kinds(options: list[Schema]) -> str:
    kinds = (
        listed(map(repr, _values(one)) if _values(one) else types_of([one])) for one in options
    )
    return " or ".join(dict.fromkeys(kinds))


def _named(place: Place) -> str:
    return repr(".".join(place)) if place else "it"
