import copy
import logging
from collections.abc import Mapping, Sequence
from typing import Any, Literal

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
from plughost.classes._coercion import Misfit, coerced
from plughost.classes._injection import is_injection
from plughost.classes._metadata import SchemaProperty
from plughost.contract._errors import PluginValidationError

MOST_CHARACTERS = 32_768
_EXACT_TYPES = {"string": str, "integer": int, "boolean": bool}
log = logging.getLogger(__name__)


class InputSanitizer:
    """Checks input against a list of `SchemaProperty`."""

    @staticmethod
    def sanitize(
        data: dict[str, Any], schema: list[SchemaProperty], strict: bool = True
    ) -> dict[str, Any]:
        """Return `data` coerced and with its defaults, or raise `PluginValidationError`.

        A key outside the schema is refused if `strict`, and otherwise dropped.
        """
        if not isinstance(data, Mapping):
            raise PluginValidationError(f"The input must be a dict, not {type(data).__name__}.")
        sanitizer = Sanitizer("sanitize", schema)
        return sanitizer.clean(data, "refuse" if strict else "drop", mentions=True)


class Sanitizer:
    """One schema, made ready for many calls."""

    def __init__(self, name: str, schema: Sequence[SchemaProperty]) -> None:
        self._name = name
        self._known = {field.name: field for field in schema}
        self._fields = [
            (field, None if field.enum else _EXACT_TYPES.get(field.type), field.to_json_schema())
            for field in schema
        ]

    def clean(
        self, data: dict[str, Any], undeclared: Literal["refuse", "drop"], *, mentions: bool
    ) -> dict[str, Any]:
        """With `mentions`, the mere words of an injection are refused, not only commands."""
        clean, faults = {}, []
        if not data.keys() <= self._known.keys():
            faults += self._undeclared(data, undeclared)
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
            except Misfit as misfit:
                faults.append(misfit.fault)
                continue
            if type(value) is not int and (fault := _text_fault(field, value, mentions)):
                faults.append(fault)
        if faults:
            raise invalid_arguments(self._name, faults[:MOST_FAULTS], self._known)
        return clean

    def _undeclared(self, data: dict[str, Any], action: str) -> list[Fault]:
        keys = [key for key in data if key not in self._known][:MOST_FAULTS]
        if action == "refuse":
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
