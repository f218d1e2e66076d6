"""From what a person typed on the page to a call's arguments, by the command line's rules."""

import json
from typing import Any

from pydantic import Field
from starlette.requests import Request

from plughost._engine.base.faults import MOST_FAULTS, Fault, Location, invalid_arguments
from plughost._engine.base.json_input import read_arguments
from plughost._engine.base.json_schema import (
    Schema,
    alternatives,
    item_schemas,
    member_schema,
    unknown_keys,
)
from plughost._engine.base.text_values import TextReader
from plughost._engine.model.operation import Operation
from plughost.console._answers import Parameters, Read, read
from plughost.contract._errors import PluginValidationError
from plughost.contract._file import File


class Form(Parameters):
    arguments: str
    """JSON text."""
    typed: frozenset[Location] = frozenset()
    """The paths in `arguments` that hold typed text, which still has to be parsed."""
    files: dict[str, File] = Field(default_factory=dict)
    """In the arguments, an object whose `picked` is one of these keys stands for that file."""


async def read_form(model: type[Read], request: Request) -> Read:
    """Read the body. The guard has limited its size, and `arguments_in` applies the exact limit."""
    body = await request.body()
    return read(model, read_arguments(body, len(body)))


def arguments_in(form: Form, operation: Operation, most_bytes: int) -> dict[str, Any]:
    schema = operation.input_schema
    given = read_arguments(form.arguments, most_bytes) and _with_numerals(form.arguments)
    reading = _FormReader(form, schema, most_bytes)
    arguments: dict[str, Any] = reading.value(given, [schema], ())
    if faults := reading.faults[:MOST_FAULTS]:
        raise invalid_arguments(operation.name, faults, schema.get("properties", ()))
    return arguments


class _Numeral(str):
    """A number with a fraction or an exponent, as it was written."""


def _with_numerals(text: str) -> Any:
    """Parse text that is already known to be JSON within the limits."""
    return json.loads(text.encode(), parse_float=_Numeral)


def _fits(value: dict[str, Any], schema: Schema) -> bool:
    """Whether a member of a union knows all of a value's keys, and has its tags."""
    tags = {
        key: member["const"]
        for key, member in schema.get("properties", {}).items()
        if isinstance(member, dict) and "const" in member
    }
    has_tags = all(value.get(key, tag) == tag for key, tag in tags.items())
    return has_tags and not unknown_keys(value, schema)


class _FormReader:
    def __init__(self, form: Form, root: Schema, most_bytes: int) -> None:
        self.faults: list[Fault] = []
        self._typed = form.typed
        self._files = form.files
        self._root = root
        self._most_bytes = most_bytes

    def value(self, given: Any, options: list[Schema], path: Location) -> Any:
        if isinstance(given, dict):
            if isinstance(picked := given.get("picked"), str) and picked in self._files:
                return self._files[picked]
            meant = [one for one in options if _fits(given, one)] or options
            objects = [one for one in meant if one.get("type") in ("object", None)]
            return {
                key: self._inner(member, [member_schema(one, key) for one in objects], (*path, key))
                for key, member in given.items()
            }
        if isinstance(given, list):
            lists = [item_schemas([one]) for one in options if one.get("type") in ("array", None)]
            return [
                self._inner(item, [(first[at:] or [rest])[0] for first, rest in lists], (*path, at))
                for at, item in enumerate(given)
            ]
        try:
            return self._scalar(given, options, path)
        except PluginValidationError as error:
            [problem] = error.fields.values()
            self.faults.append(Fault(path, problem, error.hint))
            return None

    def _inner(self, given: Any, schemas: list[Any], path: Location) -> Any:
        """Where several members of a union fit, the value may be of the type that any gives it."""
        options = alternatives({"anyOf": [one for one in schemas if one]}, self._root)
        return self.value(given, options, path)

    def _scalar(self, given: Any, options: list[Schema], path: Location) -> Any:
        reader = TextReader(str(path[-1]), options, self._most_bytes)
        reader.refuse_number_as_date(str(given))
        if isinstance(given, _Numeral):
            return reader.number(str(given))
        if not isinstance(given, str) or path not in self._typed:
            return given
        value = reader.field(given)
        if isinstance(value, dict | list):
            return self.value(_with_numerals(given.strip()), options, path)
        return value
