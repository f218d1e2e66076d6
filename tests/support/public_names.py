"""The Python part of the public surface: names, members and parameters."""

import ast
import inspect
import textwrap
import typing
from contextlib import suppress
from enum import Enum
from importlib import import_module
from pkgutil import iter_modules

import plughost
from support.public_surface import REQUIRED, STEP

PROTOCOLS = {
    f"__{name}__"
    for name in ("aenter", "aexit", "call", "contains", "enter", "exit", "getitem", "iter", "len")
}
_RESULT = "its result"
_LEFT_OUT_OF_ALL = {"plughost": ["__version__"], "plughost.llm": ["WorkbenchToolset"]}


def exported():
    """Every name in the `__all__` of the package or of a public subpackage, with its value."""
    packages = [one.name for one in iter_modules(plughost.__path__) if one.name[0] != "_"]
    modules = [plughost, *(import_module(f"plughost.{name}") for name in packages)]
    return {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in modules
        for name in (*getattr(module, "__all__", ()), *_LEFT_OUT_OF_ALL.get(module.__name__, ()))
    }


def python_surface(names, package="plughost"):
    reader = _Reader(package, {id(value) for value in names.values()})
    return dict(pair for name, value in names.items() for pair in reader.describe(name, value))


class _Reader:
    def __init__(self, package, exported_ids):
        self.package = package
        self.exported_ids = exported_ids
        self._entered = set()

    def describe(self, subject, value):
        if inspect.isclass(value):
            bases = (base for base in value.__mro__[1:] if self._is_nameable(base))
            yield subject, {f"a {base.__name__}" for base in bases}
            if not (issubclass(value, Enum) or getattr(value, "_is_protocol", False)):
                yield from _parameters(subject, value)
            yield from self._members(subject, value)
        elif inspect.isroutine(value):
            traits = {"async" if inspect.iscoroutinefunction(value) else "callable"}
            is_abstract = getattr(value, "__isabstractmethod__", False)
            yield subject, traits | ({REQUIRED} if is_abstract else set())
            yield from _parameters(subject, value)
            yield from self._result(subject, value)
        elif isinstance(value, Enum):
            yield subject, {f"equal to {value.value!r}"}
        elif isinstance(value, property):
            yield subject, {"readable", "writable"} if value.fset else {"readable"}
        elif isinstance(value, dict):
            yield subject, {f"keyed by {key!r}" for key in value}
        else:
            yield subject, {f"taking {choice!r}" for choice in _literal_choices(value)}

    def _members(self, subject, cls):
        own = [base for base in reversed(cls.__mro__) if self._is_ours(base)]
        values = {name: None for base in own for name in _attributes(base)}
        values |= {name: value for base in own for name, value in vars(base).items()}
        values |= getattr(cls, "__members__", {})
        values.pop("model_config", None)  # pydantic's
        is_frozen = getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
        for name, value in values.items():
            if name.startswith("_") and name not in PROTOCOLS:
                continue
            member = subject + STEP + name
            if isinstance(value, classmethod | staticmethod):
                value = getattr(cls, name)
            if inspect.isfunction(value) or inspect.ismethod(value):
                yield from self.describe(member, value)
                continue
            if isinstance(value, Enum | property):
                yield from self.describe(member, value)
            else:
                yield member, {"readable"} if is_frozen else {"readable", "writable"}
            # A class with no public name, such as that of `api.registry`, is reached through here.
            kind = _hints(value.fget).get("return") if isinstance(value, property) else None
            kind = kind or _hints(cls).get(name)
            if self._is_unnamed(kind):
                yield from self._members(member, kind)

    def _result(self, subject, function):
        """Describe a returned class that has no public name, such as that of `wb.extensions()`."""
        hints = (_hints(one).get("return") for one in [function, *typing.get_overloads(function)])
        kinds = (typing.get_origin(hint) or hint for hint in hints)
        kind = next(filter(self._is_unnamed, kinds), None)
        if kind and kind not in self._entered:
            self._entered.add(kind)
            yield subject + STEP + _RESULT, set()
            yield from self._members(subject + STEP + _RESULT, kind)
            self._entered.remove(kind)

    def _is_unnamed(self, kind):
        return inspect.isclass(kind) and self._is_ours(kind) and not self._is_nameable(kind)

    def _is_ours(self, cls):
        return cls.__module__.partition(".")[0] == self.package

    def _is_nameable(self, cls):
        return id(cls) in self.exported_ids or (cls.__module__ == "builtins" and cls is not object)


def _attributes(cls):
    """Those that are annotated, or set in `__init__`."""
    yield from inspect.get_annotations(cls)
    with suppress(KeyError, OSError, TypeError):  # it has no __init__, or a generated one
        source = textwrap.dedent(inspect.getsource(vars(cls)["__init__"]))
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Attribute(value=ast.Name("self"), ctx=ast.Store()):
                    yield node.attr


def _parameters(subject, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        name, kind, traits = parameter.name, parameter.kind, set()
        if name.startswith("_"):
            continue
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            [options] = typing.get_args(parameter.annotation)
            for key in options.__annotations__:
                needed = {REQUIRED} if key in options.__required_keys__ else set()
                yield f"{subject}{STEP}({key})", {"by keyword", *needed}
            continue
        if kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            traits.add(f"at position {place}")
        if kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            traits.add("by keyword")
        if traits and parameter.default is parameter.empty:
            traits.add(REQUIRED)
        # No caller can see the name of *args or **kwargs.
        name = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(kind, name)
        yield f"{subject}{STEP}({name})", traits


def _hints(owner):
    try:
        return typing.get_type_hints(owner)
    except NameError:  # it names something that is imported only for type checkers
        return inspect.get_annotations(owner)


def _literal_choices(value):
    return typing.get_args(value) if typing.get_origin(value) is typing.Literal else ()
