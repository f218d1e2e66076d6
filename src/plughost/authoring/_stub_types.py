"""JSON schemas as Python types. A plugin's text becomes a cleaned name or a quoted string."""

import re
from collections.abc import Iterable
from typing import Any

from plughost._engine.base.json_schema import Schema, alternatives, has_files, is_file
from plughost.authoring._code import Names

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


class Types:
    """The types within one schema. `definitions` gathers the TypedDicts that they name."""

    def __init__(self, root: Schema, names: Names, prefix: str, *, is_output: bool) -> None:
        self.definitions: list[str] = []
        self._root = root
        self._names = names
        self._prefix = prefix
        self._is_output = is_output
        self._known: dict[int, str] = {}

    def of(self, schema: Any, label: str) -> str:
        """`label` names a TypedDict whose schema has no title."""
        kinds = [self._of_option(option, label) for option in alternatives(schema, self._root)]
        return _union(kinds)

    def _of_option(self, option: Schema, label: str) -> str:
        if not option:
            return "Any"
        if is_file(option):
            return "FileDict" if self._is_output else "File | FileDict"
        if "const" in option or "enum" in option:
            return _literals([option["const"]] if "const" in option else option["enum"])
        if id(option) not in self._known:
            self._known[id(option)] = "Any"  # this ends the recursion in a list that holds itself
            kinds = option["type"] if isinstance(option.get("type"), list) else [option.get("type")]
            self._known[id(option)] = _union(self._of_kind(k, option, label) for k in kinds)
        return self._known[id(option)]

    def _of_kind(self, kind: Any, schema: Schema, label: str) -> str:
        # A type checker refuses a list[File] for a list[File | FileDict].
        is_covariant = not self._is_output and has_files(schema)
        array, mapping = ("Sequence", "Mapping") if is_covariant else ("list", "dict")
        if kind == "array":
            if not (places := [self.of(item, label) for item in schema.get("prefixItems", ())]):
                return f"{array}[{self.of(schema.get('items'), label)}]"
            return f"list[{_union(places)}]" if self._is_output else f"tuple[{', '.join(places)}]"
        if kind != "object":
            return _SCALARS.get(kind, "Any")
        if not schema.get("properties"):
            return f"{mapping}[str, {self.of(schema.get('additionalProperties'), label)}]"
        return self._typed_dict(schema, label)

    def _typed_dict(self, schema: Schema, label: str) -> str:
        own = label if schema is self._root else str(schema.get("title", label))
        name = self._known[id(schema)] = self._names.claim(_camel_case(f"{self._prefix} {own}"))
        members = []
        for key, member in schema["properties"].items():
            kind = repr(self.of(member, key))
            # A result always holds the fields that have a default.
            filled = self._is_output and isinstance(member, dict) and "default" in member
            present = filled or key in schema.get("required", ())
            members.append(f"    {key!r}: {kind if present else f'NotRequired[{kind}]'},\n")
        # The call form takes any key, where a class would take only identifiers.
        self.definitions.append(f"{name} = TypedDict({name!r}, {{\n{''.join(members)}}})")
        return name


def _camel_case(text: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", text))


def _literals(values: list[Any]) -> str:
    exact = [repr(value) for value in values if value is None or isinstance(value, str | int)]
    if len(exact) < len(values) or not values:  # Literal takes no floats, lists or dicts
        return "float" if all(type(value) in (int, float) for value in values) else "Any"
    return f"Literal[{', '.join(exact)}]"


def _union(kinds: Iterable[str]) -> str:
    distinct = dict.fromkeys(kinds)
    return "Any" if "Any" in distinct or not distinct else " | ".join(distinct)
