"""One extension point, as the pieces of source that a scaffold is made of."""

import inspect
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple, Optional, get_args, get_origin, get_type_hints

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from plughost._engine.base.json_schema import Schema, with_files_as
from plughost._engine.model.point import Point
from plughost.authoring._annotations import annotation, plain_type
from plughost.authoring._code import Brackets, Code, Imports, Unwritable, around, module_of
from plughost.authoring._literals import literal
from plughost.authoring._samples import samples
from plughost.contract._errors import PluginError
from plughost.contract._extension_point import ExtensionPoint
from plughost.contract._file import File

_IMMUTABLE = (
    *(type(None), int, float, str, bytes, tuple, frozenset, Enum, Path, Decimal),
    *(date, time, timedelta),
)


class Sample(NamedTuple):
    json: Any
    """The value as JSON, except that a file stays a `File`, which any plugin can import."""
    typed: Any


class PointSource:
    """Writes the signature of a point, and sample arguments and a sample result for it.

    A type that a plugin cannot import is replaced by the type of its JSON. For a point that
    streams, the result and its type are those of one item.
    """

    def __init__(self, declared: ExtensionPoint[..., Any], imports: Imports) -> None:
        self.point = point = Point(declared)
        self._declared, self._imports = declared, imports
        self._parameters = point.signature.parameters
        hints: dict[str, Any] = {}
        with suppress(NameError):
            hints = get_type_hints(declared.function, include_extras=True)
        inputs, outputs = point.terms.input_schema, point.terms.output_schema or {}
        if point.terms.streams:
            outputs = _item_schema(outputs)
            returned = hints.pop("return", None)
            # A type checker accepts `stream` only for these return types.
            if get_origin(returned) in (Iterator, Generator) and get_args(returned):
                hints["return"] = get_args(returned)[0]
        members = inputs["properties"]
        self._kinds = {name: plain_type(member, inputs) for name, member in members.items()}
        self._kinds["return"] = plain_type(outputs, outputs)
        self._exact = {name for name in self._kinds if name in hints and self._writes(hints[name])}
        self._kinds |= {name: hints[name] for name in self._exact}
        self._arguments = _first_valid(inputs, lambda given: point.check_arguments(given, None))
        typed = point.typed_item if point.terms.streams else point.typed
        self._result = _first_valid(outputs or {"type": "null"}, typed)

    def reference(self) -> str | None:
        """Import the point and return its name in the file, or None if that is impossible."""
        declared = self._declared
        with suppress(Unwritable):
            module = module_of(declared, declared.function.__module__, declared.name)
            return self._imports.add(module, declared.name)
        return None

    def definition(self, name: str) -> Code:
        returned = annotation(self._kinds["return"], self._imports)
        if self.point.terms.streams:
            returned = f"{self._imports.of(Iterator)}[{returned}]"
        return Brackets(f"def {name}(", list(self._written_parameters()), f") -> {returned}:")

    @property
    def passed_on(self) -> str | None:
        """The first parameter, if it has the result's type and can be returned unchanged."""
        first, result = next(iter(self._parameters), ""), self._kinds["return"]
        is_same = {first, "return"} <= self._exact and result in (
            self._kinds[first],
            Optional[self._kinds[first]],  # noqa: UP045
        )
        return first if is_same else None

    def result(self) -> Code | None:
        """Return a valid result, or None if none could be made up."""
        with suppress(Unwritable):
            if self._result and "return" in self._exact:
                return literal(self._result.typed, self._kinds["return"], self._imports)
            return self._result and literal(self._result.json, None, self._imports)
        return None

    def arguments(self) -> dict[str, Code] | None:
        """Return valid arguments for a call, or None if none could be made up."""
        return self._arguments and {name: self._argument(name)[0] for name in self._needed()}

    def is_exact(self) -> bool:
        """Whether the arguments and the result have the application's own types."""
        return "return" in self._exact and all(self._argument(one)[1] for one in self._needed())

    def _needed(self) -> list[str]:
        required = self.point.terms.input_schema.get("required", ())
        written = (name for name in self._parameters if name in self._kinds)
        undefaulted = [name for name in written if self._default(name) is None]
        return list(dict.fromkeys([*undefaulted, *required]))

    def _argument(self, name: str) -> tuple[Code, bool]:
        assert self._arguments is not None
        given, typed = self._arguments
        if name in self._exact:
            with suppress(Unwritable):
                return literal(typed[name], self._kinds[name], self._imports), True
        plain = (
            given[name] if name in given else to_jsonable_python(typed[name], fallback=File.to_dict)
        )
        return literal(plain, None, self._imports), False

    def _written_parameters(self) -> Iterator[Code]:
        has_star = follows_default = False
        for name, parameter in self._parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                yield f"**{name}: {self._imports.of(Any)}"
            elif name in self._kinds:
                kind, default = self._kinds[name], self._default(name)
                is_keyword = parameter.kind is parameter.KEYWORD_ONLY
                if not has_star and (is_keyword or (follows_default and default is None)):
                    has_star = True
                    yield "*"
                follows_default = default is not None
                if default == "None" and kind is not Any:
                    kind = Optional[kind]  # noqa: UP045
                typed = f"{name}: {annotation(kind, self._imports)}"
                yield typed if default is None else around(f"{typed} = ", default)

    def _default(self, name: str) -> Code | None:
        """Return the default unless it is mutable. The host fills in the point's own anyway."""
        default = self._parameters[name].default
        default = default.default if isinstance(default, FieldInfo) else default
        if default is inspect.Parameter.empty or not isinstance(default, _IMMUTABLE):
            return None
        if name in self._exact or type(default) in (type(None), bool, int, float, str):
            with suppress(Unwritable):
                return literal(default, self._kinds[name], self._imports)
        return None

    def _writes(self, kind: Any) -> bool:
        with suppress(Unwritable):
            return bool(annotation(kind, self._imports))
        return False


def _item_schema(of_list: Schema) -> Schema:
    item: Schema = of_list.get("items", {})
    return item and item | {"$defs": of_list.get("$defs", {})}


def _as_file(member: Any, options: list[Schema]) -> Any:
    return File.from_dict(member) if isinstance(member, dict) else member


def _first_valid(schema: Schema, validate: Callable[[Any], Any]) -> Sample | None:
    for sample in samples(schema):
        with suppress(PluginError):
            return Sample(with_files_as(_as_file, sample, schema, schema), validate(sample))
    return None
