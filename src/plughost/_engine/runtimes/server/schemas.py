"""A server's JSON Schema, in the one form that every surface reads, and the check that it gives.

That form is JSON Schema 2020-12, with every reference pointing into `$defs` at the root.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import count, islice
from typing import Any
from urllib.parse import unquote

from jsonschema_rs import Draft202012Validator, FancyRegexOptions, ValidationError

from plughost._engine.base.faults import MAX_NESTING, MOST_FAULTS, Fault, unknown_key
from plughost._engine.base.json_input import depth_of
from plughost._engine.base.json_schema import Schema
from plughost._engine.base.wording import clipped
from plughost._engine.runtimes.server.schema_cost import (
    BY_KEY,
    OF_ITS_MEMBERS,
    OF_THE_VALUE,
    steps_to_check,
)
from plughost.contract._file import FILE_KEYWORD

# A server has no `File` parameters, whatever it says.
_DROPPED = ("$schema", "$id", "$anchor", "$defs", "definitions", "additionalItems", FILE_KEYWORD)
_ANNOTATIONS = {"title", "description", "default", "examples"}
# Naming each fault costs far more than finding that there is one.
_MOST_STEPS, _MOST_STEPS_TO_EXPLAIN = 2_000_000, 5_000
# JavaScript and old Perl read the hyphen in `[\w-.]` as itself, and stricter readers refuse it.
_LOOSE_HYPHEN = re.compile(r"(?<=[^\\]\\[wds])-(?=[^\]\[]{1,200}\])")
_BACKTRACKING_STEPS = 100_000
_SUBJECT = "it"


class Unusable(Exception):
    """The text completes "its schema …"."""


class Checker:
    def __init__(self, original: Any, *, is_input: bool) -> None:
        if not isinstance(original, dict):
            raise Unusable("is missing or no object, or the tool holds what JSON cannot")
        try:
            self.schema = schema = _Rewriting(original).whole()
        except RecursionError:
            raise Unusable("has too long a chain of references") from None
        except (TypeError, ValueError):
            raise Unusable("is not valid JSON Schema") from None
        if is_input and schema.setdefault("type", "object") != "object":
            raise Unusable("does not describe an object")
        if is_input:
            schema.setdefault("properties", {})
        self._steps = cache(partial(steps_to_check, schema))
        if self._steps(1) > _MOST_STEPS:
            raise Unusable("would take too long to check")
        self._validator = _compiled(schema)

    def faults(self, value: Any) -> list[Fault]:
        """A value that is too deep to check in time is left to the server."""
        if (steps := self._steps(MAX_NESTING)) > _MOST_STEPS_TO_EXPLAIN:
            steps = self._steps(depth_of(value))
        if steps > _MOST_STEPS or self._validator.is_valid(value):
            return []
        if steps > _MOST_STEPS_TO_EXPLAIN:
            return [Fault((), "does not fit its schema")]
        found = (fault for one in self._validator.iter_errors(value) for fault in self._faults(one))
        return list(islice(found, MOST_FAULTS))

    def _faults(self, error: ValidationError) -> Iterator[Fault]:
        path, kind, facts = tuple(error.instance_path), error.kind.name, error.kind.as_dict()
        if kind == "required":
            yield Fault((*path, str(facts["property"])), "is required")
        elif kind == "additionalProperties":
            for key in facts["unexpected"]:
                known = list(self.schema.get("properties", ()))
                yield (
                    Fault((*path, key), "is not a known name")
                    if path
                    else unknown_key((key,), known)
                )
        elif kind in ("anyOf", "oneOf") and (choices := facts.get("context")) and all(choices):
            # The choice that the value got furthest into is the one that was meant.
            meant = max(
                choices, key=lambda one: (len(one[0].instance_path), one[0].kind.name != "type")
            )
            yield from (fault for one in meant for fault in self._faults(one))
        elif kind == "enum":
            yield Fault(
                path, clipped(f"must be one of {', '.join(map(repr, facts['options']))}", 400)
            )
        else:
            yield Fault(path, clipped(error.message.removeprefix(f"{_SUBJECT} "), 400))


def _compiled(schema: Schema) -> Draft202012Validator:
    """Patterns are JavaScript's, unless they make sense only as Python's."""
    for syntax in ("ecma262", "engine"):
        try:
            patterns = FancyRegexOptions(backtrack_limit=_BACKTRACKING_STEPS, syntax=syntax)
            return Draft202012Validator(
                schema,
                offline=True,
                validate_formats=False,
                mask=_SUBJECT,
                pattern_options=patterns,
            )
        except ValueError as error:
            place = ".".join(map(str, getattr(error, "instance_path", ())))
    raise Unusable("is not valid JSON Schema" + (f" at {clipped(place, 200)!r}" if place else ""))


class _Rewriting:
    def __init__(self, original: Schema) -> None:
        self._original = original
        self._names: dict[str, str] = {}
        self._definitions: dict[str, Any] = {}

    def whole(self) -> Schema:
        root: Schema = self._rewritten(self._original)
        if "$ref" in root:  # a model's provider takes only an object at the root
            root = self._definitions[root.pop("$ref").removeprefix("#/$defs/")] | root
        return root | ({"$defs": self._definitions} if self._definitions else {})

    def _rewritten(self, schema: Any) -> Any:
        if not isinstance(schema, dict):
            return {} if schema is True else {"not": {}} if schema is False else schema
        new = {key: value for key, value in _modern(schema).items() if key not in _DROPPED}
        for key in filter(new.__contains__, (*OF_THE_VALUE, *OF_ITS_MEMBERS)):
            if isinstance(value := new[key], list):
                new[key] = [self._rewritten(one) for one in value]
            elif isinstance(value, dict) and key in BY_KEY:
                new[key] = {name: self._rewritten(one) for name, one in value.items()}
            elif isinstance(value, dict):
                new[key] = self._rewritten(value)
        if isinstance(new.get("pattern"), str):
            new["pattern"] = _LOOSE_HYPHEN.sub(r"\\-", new["pattern"])
        if "$dynamicRef" in new or "$recursiveRef" in new:
            raise Unusable("has a dynamic reference")
        if "$ref" in new:
            new["$ref"] = f"#/$defs/{self._name_for(str(new['$ref']))}"
        return _with_plain_type(new)

    def _name_for(self, reference: str) -> str:
        if reference not in self._names:
            stem = re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2].strip("#"), flags=re.ASCII)
            choices = (f"{stem or 'root'}{number if number > 1 else ''}" for number in count(1))
            name = self._names[reference] = next(n for n in choices if n not in self._definitions)
            self._definitions[name] = {}
            self._definitions[name] = self._rewritten(self._target_of(reference))
        return self._names[reference]

    def _target_of(self, reference: str) -> Any:
        start, *steps = reference.split("/")
        if not start.startswith("#"):
            raise Unusable("refers to another document, which is never fetched")
        with suppress(LookupError, TypeError, ValueError):
            target: Any = self._original
            for step in (unquote(one).replace("~1", "/").replace("~0", "~") for one in steps):
                target = target[int(step) if isinstance(target, list) else step]
            if start == "#" and isinstance(target, dict | bool):
                return target
        raise Unusable(f"refers to {clipped(reference, 200)!r}, which it does not hold")


def _modern(schema: Schema) -> Schema:
    """With the keywords that drafts 4 to 7 wrote otherwise."""
    new = dict(schema)
    if isinstance(new.get("items"), list):
        new["prefixItems"] = new.pop("items")
        if "additionalItems" in new:
            new["items"] = new["additionalItems"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(new.get(exclusive), bool) and new.pop(exclusive) and bound in new:
            new[exclusive] = new.pop(bound)
    if isinstance(new.get("dependencies"), dict):
        for key, needed in new.pop("dependencies").items():
            keyword = "dependentRequired" if isinstance(needed, list) else "dependentSchemas"
            new[keyword] = dict(new.get(keyword, {})) | {key: needed}
    return new


def _with_plain_type(schema: Schema) -> Schema:
    """The same schema, where a form or the command line can find its type."""
    match schema:
        case {"allOf": [dict(only)], **rest} if rest.keys() <= _ANNOTATIONS:
            return only | rest
        case {"const": value} | {"enum": [value, *_]} if "type" not in schema:
            values = [value] if "const" in schema else schema["enum"]
            if all(isinstance(one, str) for one in values):
                return schema | {"type": "string"}
    return schema
