import copy
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from plughost._engine.base.faults import (
    MAX_NESTING,
    MOST_FAULTS,
    Fault,
    TooDeep,
    invalid_arguments,
    too_large,
    unknown_key,
)
from plughost._engine.base.wording import clipped, listed
from plughost.classes._coercion import CoercionError, coerced
from plughost.classes._injection import is_injection
from plughost.classes._metadata import SchemaProperty
from plughost.contract._errors import PluginValidationError

MOST_CHARACTERS = 32_768
_EXACT_TYPES = {"string": str, "integer": int, "boolean": bool}
log = logging.getLogger(__name__)


class InputSanitizer:
    """The sanitiser checks input against a list of `SchemaProperty`.

    A host sanitises the input of every class-style plugin that has an input schema. Use this class
    to apply the same checks to other data.
    """

    @staticmethod
    def sanitize(
        data: dict[str, Any], schema: list[SchemaProperty], strict: bool = True
    ) -> dict[str, Any]:
        """Return a copy of `data` with its values converted and its defaults filled in.

        This checks required fields, types, enums and injection patterns, and limits a string field
        to 32,768 characters. `None` counts as absent. A value is converted only if it keeps its
        meaning: `"false"` becomes `False`, but `3.7` is refused as an integer.

        The injection patterns catch only well-known phrasings: overriding a model's instructions,
        script tags, shell commands after a semicolon, and path traversal. You must still quote any
        input that you put in a query or a command.

        Args:
            data: The input to check.
            schema: The fields that the input may have.
            strict: Whether to refuse a key that the schema does not declare. Otherwise the key is
                dropped with a warning.

        Raises:
            PluginValidationError: The input is refused. Its `fields` maps each path to the problem.
        """
        if not isinstance(data, Mapping):
            raise PluginValidationError(f"The input must be a dict, not {type(data).__name__}.")
        return Sanitizer("sanitize", schema).clean(data, strict=strict, mentions=True)


class Sanitizer:
    """Prepares a schema once, to check the input of many calls."""

    def __init__(self, name: str, schema: Sequence[SchemaProperty]) -> None:
        self._name = name
        self._known = {field.name: field for field in schema}
        self._fields = [
            (field, None if field.enum else _EXACT_TYPES.get(field.type), field.to_json_schema())
            for field in schema
        ]

    def clean(self, data: dict[str, Any], *, strict: bool, mentions: bool) -> dict[str, Any]:
        """`strict` refuses undeclared keys. `mentions` refuses text that mentions an injection."""
        clean, faults = {}, []
        if not data.keys() <= self._known.keys():
            faults += self._undeclared(data, strict)
        for field, exact_type, schema in self._fields:
            name = field.name
            if (value := data.get(name)) is None:
                if field.required:
                    faults.append(Fault((name,), "is required"))
                elif field.default is not None:
                    clean[name] = copy.deepcopy(field.default)
                continue
            try:
                clean[name] = value = (
                    value if type(value) is exact_type else coerced(value, schema, (name,))
                )
            except CoercionError as error:
                faults.append(error.fault)
                continue
            if type(value) is not int and (fault := _text_fault(field, value, mentions)):
                faults.append(fault)
        if faults:
            raise invalid_arguments(self._name, faults[:MOST_FAULTS], self._known)
        return clean

    def _undeclared(self, data: dict[str, Any], strict: bool) -> list[Fault]:
        keys = [key for key in data if key not in self._known][:MOST_FAULTS]
        if strict:
            return [unknown_key((key,), list(self._known)) for key in keys]
        names = listed(clipped(repr(key), 80) for key in keys)
        log.warning("Dropped %s, which the schema of %r does not declare.", names, self._name)
        return []


def _text_fault(field: SchemaProperty, value: Any, mentions: bool) -> Fault | None:
    if isinstance(value, str) and len(value) > MOST_CHARACTERS:
        return Fault((field.name,), f"is too long: the limit is {MOST_CHARACTERS} characters")
    if field.screen and _holds_injection(value, mentions, 0):
        return Fault(
            (field.name,),
            "holds a prompt or code injection pattern",
            "Reword it. If such text belongs here, the field needs SchemaProperty(screen=False).",
        )
    return None


def _holds_injection(value: Any, mentions: bool, depth: int) -> bool:
    if isinstance(value, str):
        return is_injection(value, mentions)
    if not isinstance(value, dict | list | tuple):
        return False
    if depth >= MAX_NESTING:
        raise too_large(f"The arguments are {TooDeep()}.")
    members = (*value, *value.values()) if isinstance(value, dict) else value
    return any(_holds_injection(member, mentions, depth + 1) for member in members)
