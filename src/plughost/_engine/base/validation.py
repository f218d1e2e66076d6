"""pydantic's findings as faults: in plain words, at paths that exist in the value.

pydantic reports on every member of a union, and puts the member's name in the path.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from pydantic_core import ValidationError

from plughost._engine.base.explaining import listed_errors
from plughost._engine.base.faults import MOST_FAULTS, Fault, Location, in_words
from plughost._engine.base.json_schema import Schema, unknown_keys
from plughost._engine.base.wording import clipped

_MOST_STEPS = 10_000
_MOST_WAYS = 3
_MOST_CHARACTERS = 400
_WRONG_CHOICE = ("literal_error", "enum")
_WRONG_TYPE = ("_type", "_parsing", "is_instance_of", "int_from_float", *_WRONG_CHOICE)


class _Member(NamedTuple):
    """A step of a path that names a member of a union, and the value that it was tried on."""

    name: str
    value: Any


class _Way(NamedTuple):
    passed: int
    value: Any
    steps: tuple[str | int | _Member, ...]


class _Finding(NamedTuple):
    steps: tuple[str | int | _Member, ...]
    kind: str
    problem: str


def validation_faults(
    error: ValidationError, value: Any = None, schema: Schema | None = None
) -> list[Fault]:
    """With the `value` that was validated, only the member of a union that was meant is blamed."""
    findings, steps = [], 0
    for one in listed_errors(error):
        findings.append(_Finding(_steps(one, value), one["type"], _reworded(one["msg"])))
        if (steps := steps + len(one["loc"]) + 1) > _MOST_STEPS:
            break
    chosen = _without_members(findings, (schema or {}).get("$defs", {}))
    return [_fault(finding) for finding in chosen[:MOST_FAULTS]]


def _steps(error: dict[str, Any], whole: Any) -> tuple[str | int | _Member, ...]:
    """The error's path, with the steps marked that must be passed over to reach its input."""
    path: Location = error["loc"]
    if whole is None or not path:
        return path
    absent = path[-1:] if error["type"] == "missing" else ()
    # A member's name may also be a key, as in {"type": "text", "text": …}, so both are tried.
    ways = [_Way(0, whole, ())]
    for step in path[: len(path) - len(absent)]:
        passing = [_Way(n + 1, at, (*steps, _Member(str(step), at))) for n, at, steps in ways]
        entering = [_Way(n, at[step], (*steps, step)) for n, at, steps in ways if _has(at, step)]
        ways = sorted(entering + passing, key=lambda way: way.passed)[:_MOST_WAYS]
    found = (way for way in ways if way.value is error["input"])
    return next(((*way.steps, *absent) for way in found), path)


def _has(value: Any, step: str | int) -> bool:
    if isinstance(value, list | tuple):
        return isinstance(step, int) and 0 <= step < len(value)
    return isinstance(value, dict) and step in value


def _without_members(findings: list[_Finding], definitions: Schema) -> list[_Finding]:
    """Every path starts at the same value."""
    here = [finding for finding in findings if not finding.steps]
    below: defaultdict[Any, list[_Finding]] = defaultdict(list)
    tried: defaultdict[str, list[_Finding]] = defaultdict(list)
    value = None
    for finding in findings:
        match finding.steps:
            case (_Member(name, value), *rest):
                tried[name].append(finding._replace(steps=tuple(rest)))
            case (step, *rest):
                below[step].append(finding._replace(steps=tuple(rest)))
    for step, group in below.items():
        inner = _without_members(group, definitions)
        here += [finding._replace(steps=(step, *finding.steps)) for finding in inner]
    if tried:
        members = {name: _without_members(group, definitions) for name, group in tried.items()}
        here += _of_the_meant(members, value, definitions)
    return here


def _of_the_meant(
    members: dict[str, list[_Finding]], value: Any, definitions: Schema
) -> list[_Finding]:
    def distance(name: str) -> tuple[bool, int, int]:
        found = members[name]
        wrong_tags = sum(len(one.steps) == 1 and one.kind in _WRONG_CHOICE for one in found)
        strangers = unknown_keys(value, definitions.get(name, {})) if type(value) is dict else ()
        is_other_type = all(not one.steps and one.kind.endswith(_WRONG_TYPE) for one in found)
        return is_other_type, len(strangers), wrong_tags

    least = min(map(distance, members))
    nearest = {name: found for name, found in members.items() if distance(name) == least}
    first, *others = nearest.values()
    if all(found == first for found in others):
        return first
    if any(one.steps for found in nearest.values() for one in found):
        each = (
            f"as {name}, {in_words(map(_fault, found), 'it')}" for name, found in nearest.items()
        )
        problem = f"fits none of its types: {'; '.join(each)}"
    else:
        problem = _either([one.problem for found in nearest.values() for one in found])
    return [_Finding((), first[0].kind, clipped(problem, _MOST_CHARACTERS))]


def _either(problems: list[str]) -> str:
    first, *others = dict.fromkeys(one.partition(", unable to")[0] for one in problems)
    shared = "must be " if first.startswith("must be ") else ""
    return ", or ".join([first, *(other.removeprefix(shared) for other in others)])


def _fault(finding: _Finding) -> Fault:
    path = tuple(step for step in finding.steps if not isinstance(step, _Member))
    return Fault(path, finding.problem)


def _reworded(message: str) -> str:
    if message == "Field required":
        return "is required"
    if message.startswith("Input should be a valid timedelta,"):
        return "must be a duration, such as 01:30:00 or PT1H30M"
    if message.startswith("Input should"):
        return message.replace("Input should", "must", 1)
    return f"is not valid: {message.removeprefix('Value error, ').rstrip('.')}"
