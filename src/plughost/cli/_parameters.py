"""An operation's parameters as a command line shows them, from its input schema."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from plughost._engine.base.json_schema import (
    Schema,
    alternatives,
    has_files,
    is_file,
    item_schemas,
    types_of,
    with_files_as,
)
from plughost._engine.base.wording import clipped, listed, sentences

_OPTION_NAME = re.compile(r"[^\W_][\w-]{0,63}")
_LABELS: dict[str | None, str] = {
    "string": "TEXT",
    "integer": "INTEGER",
    "number": "NUMBER",
    "boolean": "true|false",
    None: "VALUE",
}
_FILE_LABEL = "@PATH"
_FORMATS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDTHH:MM", "path": "PATH", "uri": "URL"}


@dataclass
class Parameter:
    key: str
    required: bool
    description: str = ""
    default: Any = None
    label: str = "JSON"
    """The placeholder for its value in `KEY=VALUE`."""
    item_label: str | None = None
    """The placeholder for each item, if it is a list."""
    choices: list[str] = field(default_factory=list)
    holds_files: bool = False

    @property
    def is_flag(self) -> bool:
        return self.label == _LABELS["boolean"]

    @property
    def is_path(self) -> bool:
        """Whether its option takes only files, and so needs no @."""
        return (self.item_label or self.label) == _FILE_LABEL

    @property
    def nests_files(self) -> bool:
        return self.holds_files and _FILE_LABEL not in self.label

    def help(self, how: str = "") -> str:
        choices = listed((clipped(choice, 60) for choice in self.choices), 30)
        return sentences(
            self.description,
            choices and f"{'Choose from' if self.item_label else 'One of'}: {choices}.",
            how,
            'In it, write a file as "@PATH".' if self.nests_files else None,
            None if self.default is None else f"[default: {clipped(_typed(self.default), 100)}]",
            "[required]" if self.required else None,
        )


def parameters_of(schema: Schema) -> Iterator[Parameter]:
    properties, required = schema.get("properties"), schema.get("required")
    members = dict(properties) if isinstance(properties, dict) else {}
    required = [*map(str, required)] if isinstance(required, list) else []
    members |= {key: {} for key in required if key not in members}
    for key, member in members.items():
        parameter = Parameter(str(key), key in required)
        # A worker can send any JSON as a schema. The help leaves out what cannot be read.
        with suppress(AttributeError, TypeError, KeyError):
            _describe(parameter, member, schema)
        yield parameter


def file_parameters(schema: Schema) -> list[str]:
    """How to give each parameter that holds a file."""
    return [
        f"{one.key}={one.label}" + (', with "@PATH" for a file' if one.nests_files else "")
        for one in parameters_of(schema)
        if one.holds_files
    ]


def assign_options(
    schema: Schema, taken: Collection[str]
) -> tuple[list[tuple[Parameter, list[str]]], list[tuple[Parameter, str]]]:
    """Return the parameters that get an option, with its spellings, and the rest, with why not."""
    used = set(taken)
    assigned, left_out = [], []
    for parameter in parameters_of(schema):
        name = parameter.key.strip("_").replace("_", "-")
        spellings = [f"--{name}", f"--no-{name}"] if parameter.is_flag else [f"--{name}"]
        if not _OPTION_NAME.fullmatch(name):
            left_out.append((parameter, "its name is not valid for an option"))
        elif clash := next((one for one in spellings if one in used), None):
            left_out.append((parameter, f"{clash} is taken"))
        else:
            used.update(spellings)
            assigned.append((parameter, spellings))
    return assigned, left_out


def _describe(parameter: Parameter, member: Any, root: Schema) -> None:
    options = alternatives(member, root)
    descriptions = (one.get("description") for one in [member, *options])
    parameter.description = next((one for one in descriptions if isinstance(one, str)), "")
    parameter.default = with_files_as(_file_name, member.get("default"), member, root)
    parameter.label = _label(options)
    parameter.holds_files = has_files(root) and _holds_files(member, root, set())
    if types_of(options) - {"null"} == {"array"}:
        first, rest = item_schemas(options)
        items = [*first, rest] if rest or not first else first
        options = [one for item in items for one in alternatives(item, root)]
        parameter.item_label = _label(options)
        if parameter.item_label == _FILE_LABEL:
            parameter.label = f'["{_FILE_LABEL}"]'
    values = [one for one in options if one.get("type") != "null"]
    if not parameter.is_flag and all("enum" in one or "const" in one for one in values):
        choices = (choice for one in values for choice in one.get("enum", [one.get("const")]))
        parameter.choices = list(dict.fromkeys(map(_typed, choices)))


def _holds_files(schema: Any, root: Schema, seen: set[int]) -> bool:
    for option in (one for one in alternatives(schema, root) if one and id(one) not in seen):
        seen.add(id(option))
        inner = [*option.get("properties", {}).values(), *option.get("prefixItems", ())]
        inner += [option.get("items"), option.get("additionalProperties")]
        if is_file(option) or any(_holds_files(one, root, seen) for one in inner):
            return True
    return False


def _file_name(value: Any, options: object) -> Any:
    return value.get("name") if isinstance(value, dict) else value


def _label(options: list[Schema]) -> str:
    if any(map(is_file, options)):
        others = [one for one in options if not is_file(one) and one.get("type") != "null"]
        return f"{_FILE_LABEL}|{_label(others)}" if others else _FILE_LABEL
    kinds = types_of(options) - {"null"}
    formats = {str(one.get("format")) for one in options if one.get("type") != "null"}
    if kinds == {"string"} and len(formats) == 1:
        return _FORMATS.get(formats.pop(), _LABELS["string"])
    if len(kinds) == 1:
        return _LABELS.get(kinds.pop(), "JSON")
    return "JSON" if kinds <= {"array", "object"} else "VALUE"


def _typed(value: Any) -> str:
    """The value as a person would type it."""
    is_bare = isinstance(value, str) and value.strip()
    return value if is_bare else json.dumps(value, ensure_ascii=False, default=str)
