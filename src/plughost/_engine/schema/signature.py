"""A function's signature, turned into types that pydantic can check."""

import inspect
import logging
from collections import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import NoneType, SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    NotRequired,
    ParamSpecKwargs,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo
from typing_extensions import Doc, NoExtraItems, TypedDict, is_typeddict
from typing_inspection.introspection import AnnotationSource, inspect_annotation
from typing_inspection.typing_objects import is_unpack

from plughost._engine.base.json_schema import Schema
from plughost._engine.schema.callables import Unwrapped, name_of
from plughost._engine.schema.docstrings import read_docstring
from plughost._engine.schema.numpy_values import python_type
from plughost._engine.schema.publishing import schema_of
from plughost.contract._context import ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._session import Session

log = logging.getLogger(__name__)

_EMPTY = inspect.Parameter.empty
_SCALARS = (bool, int, float, str)
_WRAP_IT = "Bind it with functools.partial, or wrap the function in one that takes plain data"
_ITERATORS = (abc.Iterator, abc.Generator, abc.AsyncIterator, abc.AsyncGenerator, abc.AsyncIterable)
_NO_SCHEMA = (PydanticUserError, NameError)


@dataclass(frozen=True)
class Inputs:
    adapter: TypeAdapter[Any]
    schema: Schema
    from_host: dict[str, str]
    """The parameters that the host fills, each with the attribute of the call that it gets."""
    only_scalars: bool
    bound: frozenset[str]
    """The names that the author has fixed, which `**keywords` must not let a caller set."""
    description: str
    """The docstring, less what it says of the parameters."""

    @property
    def scalar_types(self) -> dict[str, Any] | None:
        """Of each parameter, if all are scalars and the check is nothing but their types."""
        if not self.only_scalars:
            return None
        return {name: one["type"] for name, one in self.schema["properties"].items()}


@dataclass(frozen=True)
class Outputs:
    model: Any
    adapter: TypeAdapter[Any]
    accepted: Schema
    published: Schema


@dataclass(frozen=True)
class Results:
    """None stands for any JSON."""

    whole: Outputs | None
    """For a generator, the list of its items."""
    streams: bool = False
    item: Outputs | None = None
    package: str = ""
    """That of the generator's own code."""


@dataclass
class _Key:
    """One name that a caller may give."""

    annotation: Any
    default: Any = _EMPTY
    required: bool = True

    @property
    def is_scalar(self) -> bool:
        kind, metadata = _split(self.annotation)
        only_described = all(isinstance(one, str | Doc) for one in metadata)
        return kind in _SCALARS and only_described and not isinstance(self.default, FieldInfo)

    @property
    def is_described(self) -> bool:
        notes = [*_split(_described(self.annotation, None))[1], self.default]
        return any(isinstance(one, FieldInfo) and one.description for one in notes)

    def as_field(self, documented: str | None) -> Any:
        annotation = _described(self.annotation, documented)
        if isinstance(self.default, FieldInfo):
            return Annotated[annotation, self.default]
        if self.default is not _EMPTY:
            return Annotated[annotation, Field(default=self.default)]
        return annotation if self.required else NotRequired[annotation]


class Signature:
    """Build it while the decorator runs: only then can function-local types be found."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = name_of(function)
        self._function = Unwrapped(function)
        self._signature, self._namespace = self._function.signature, self._function.namespace

    def inputs(self) -> Inputs:
        keys: dict[str, _Key] = {}
        from_host: dict[str, str] = {}
        rest_name, rest = "", NoExtraItems
        bound = self._function.bound
        for name, parameter in self._signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                rest_name = name
                named, rest = self._keywords(parameter)
                taken = {*keys, *from_host, *bound}
                keys |= {key: one for key, one in named.items() if key not in taken}
                continue
            _require_named(parameter)
            annotation = self._resolve(parameter.annotation, f"the parameter {name!r}")
            if attribute := _filled_from(annotation):
                from_host[name] = attribute
            elif type(parameter.default).__name__ == "_HAS_DEFAULT_FACTORY_CLASS":
                keys[name] = _Key(annotation, required=False)  # the class itself makes the default
            else:
                keys[name] = _Key(annotation, parameter.default)

        undescribed = (name for name, key in keys.items() if not key.is_described)
        description, documented = read_docstring(
            self._function.docstring,
            taken={*undescribed, *from_host, *bound, "" if rest is NoExtraItems else rest_name},
            untyped={name for name, key in keys.items() if key.annotation is Any},
        )
        fields = {name: key.as_field(documented.get(name)) for name, key in keys.items()}
        if rest is not NoExtraItems:
            rest = _described(rest, documented.get(rest_name))
        try:
            adapter, schema = self._arguments(fields, rest)
        except _NO_SCHEMA:
            for name, field in fields.items():
                self._blame(name, field)
            raise
        only_scalars = not rest_name and all(key.is_scalar for key in keys.values())
        return Inputs(adapter, schema, from_host, only_scalars, bound, description)

    def results(self, data_model: Any) -> Results:
        """The output contract: `data_model`, or else the return annotation, if it says anything."""
        try:
            returned = self._resolve(self._signature.return_annotation, "the return value")
        except ValueError:
            if data_model is None:
                raise
            returned = Any
        declared = _without_envelope(returned)
        kind, item = _iterated(_split(declared)[0])
        function = self._function
        # A decorator may hand its generator on, or make anything else of it.
        may_yield = kind in _ITERATORS or (function.wraps_generator and (kind or declared is Any))
        if not (function.yields or (may_yield and not data_model)):
            return Results(self._outputs(declared if data_model is None else data_model))
        if function.yields and not (kind or declared is Any or data_model):
            raise ValueError(
                "it yields, so its return type must be Iterator[…] or AsyncIterator[…], "
                "with the type of one item"
            )
        package = function.namespace.get("__name__", "").partition(".")[0]
        if (item := _without_envelope(item) if data_model is None else data_model) is Any:
            return Results(self._outputs(list[Any]) if kind else None, True, None, package)
        return Results(self._outputs(list[item]), True, self._outputs(item), package)  # type: ignore[valid-type]

    def _outputs(self, model: Any) -> Outputs | None:
        if model is Any:
            return None
        model = python_type(model)
        try:
            adapter = self._adapter(model)
            accepted = schema_of(adapter, "validation")
            return Outputs(model, adapter, accepted, schema_of(adapter, "serialization"))
        except _NO_SCHEMA as error:
            raise ValueError(
                f"its output type has no JSON schema ({_gist(error)}). Return plain data, such as "
                'a frame\'s `to_dict("records")`, and give that type'
            ) from None

    def _keywords(self, parameter: inspect.Parameter) -> tuple[dict[str, _Key], Any]:
        """The keys that `**keywords` names, and the type of any other that it takes."""
        subject = f"**{parameter.name}"
        try:
            annotation = self._resolve(parameter.annotation, subject)
            if _takes_anything(annotation):
                return {}, Any
            keys: dict[str, _Key] = {}
            rest = annotation
            if is_unpack(get_origin(annotation)):
                keys, rest = self._unpacked(get_args(annotation)[0])
            self._arguments({name: key.as_field(None) for name, key in keys.items()}, rest)
        except (ValueError, *_NO_SCHEMA) as error:
            # Not a refusal, since such a function has always been a valid handler.
            log.warning("%r does not check %s: %s.", self._name, subject, _gist(error))
            return {}, Any
        return keys, rest

    def _unpacked(self, typed_dict: Any) -> tuple[dict[str, _Key], Any]:
        kind = get_origin(typed_dict) or typed_dict
        if not is_typeddict(kind):
            raise ValueError("Unpack takes a TypedDict")
        chosen = dict(zip(getattr(kind, "__parameters__", ()), get_args(typed_dict), strict=False))
        keys = {}
        for name, hint in get_type_hints(kind, None, self._namespace, True).items():
            found = inspect_annotation(hint, annotation_source=AnnotationSource.TYPED_DICT)
            annotation = _filled_in(found.type, chosen)
            if found.metadata:
                annotation = Annotated[annotation, *found.metadata]
            # With postponed annotations, Python itself cannot see the two qualifiers.
            required = "required" in found.qualifiers or (
                name in kind.__required_keys__ and "not_required" not in found.qualifiers
            )
            keys[name] = _Key(annotation, required=required)
        return keys, getattr(kind, "__extra_items__", NoExtraItems)

    def _arguments(self, fields: dict[str, Any], rest: Any) -> tuple[TypeAdapter[Any], Schema]:
        # A TypedDict takes any key, where a model would reject `_x` and trip over `schema`.
        others = {"closed": True} if rest is NoExtraItems else {"extra_items": rest}
        arguments = cast(Any, TypedDict)("Arguments", fields, **others)
        arguments.__pydantic_config__ = ConfigDict(allow_inf_nan=False)
        adapter = self._adapter(arguments)
        schema = schema_of(adapter, "validation")
        del schema["title"]
        return adapter, schema

    def _blame(self, name: str, annotation: Any) -> None:
        try:
            self._arguments({name: annotation}, NoExtraItems)
        except _NO_SCHEMA as error:
            raise ValueError(
                f"the parameter {name!r} has no JSON schema ({_gist(error)}). {_WRAP_IT}"
            ) from None

    def _adapter(self, annotation: Any) -> TypeAdapter[Any]:
        adapter = TypeAdapter(annotation)
        adapter.rebuild(_types_namespace=self._namespace)
        return adapter

    def _resolve(self, annotation: Any, subject: str) -> Any:
        if annotation is _EMPTY:
            return Any
        holder = SimpleNamespace(__annotations__={"it": annotation})
        try:
            return get_type_hints(holder, self._namespace, include_extras=True)["it"]
        except NameError as error:
            raise ValueError(
                f"the type of {subject} is not defined or imported at run time ({error}). "
                "Import it outside TYPE_CHECKING; if the function is another's, wrap it in your own"
            ) from None


def _without_envelope(annotation: Any) -> Any:
    """The type of the data. `Any` if the annotation says nothing of it."""
    kinds = tuple(kind for kind in _alternatives(annotation) if kind is not Envelope)
    if not kinds or Any in kinds or object in kinds:
        return Any
    return annotation if Envelope not in _alternatives(annotation) else Union[kinds]  # noqa: UP007


def _iterated(annotation: Any) -> tuple[Any, Any]:
    """If it is a type that a generator has: its kind, and the type of its items."""
    kind = get_origin(annotation) or annotation
    if not any(kind is one for one in (*_ITERATORS, abc.Iterable)):
        return None, Any
    return kind, next(iter(get_args(annotation)), Any)


def _require_named(parameter: inspect.Parameter) -> None:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
        advice = "Wrap the function in one that names its parameters"
        if parameter.kind is parameter.VAR_POSITIONAL:
            advice += "; or if this is a decorator's wrapper, give it @functools.wraps(function)"
        raise ValueError(
            f"the parameter {parameter.name!r} must be one that can be passed by name. {advice}"
        )


def _takes_anything(annotation: Any) -> bool:
    """`**keywords: dict[str, Any]` is a common slip, which means the whole and not each value."""
    kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
    is_slip = kind in (dict, Mapping) and arguments in ((), (str, Any), (str, object))
    return is_slip or annotation in (Any, object) or isinstance(annotation, ParamSpecKwargs)


def _split(annotation: Any) -> tuple[Any, list[Any]]:
    """A type, and what `Annotated` adds to it."""
    kind, *metadata = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    return kind, metadata


def _described(annotation: Any, documented: str | None) -> Any:
    """A `Field`'s description outweighs text in `Annotated`, and that outweighs the docstring."""
    kind, metadata = _split(annotation)
    inside = [one for option in _alternatives(kind) for one in _split(option)[1]]
    texts = [getattr(one, "documentation", one) for one in (*inside, *metadata)]
    text = next((one for one in reversed(texts) if isinstance(one, str)), documented)
    return Annotated[kind, Field(description=text), *metadata] if text else annotation


def _filled_in(annotation: Any, chosen: dict[Any, Any]) -> Any:
    """`annotation`, with the types that were chosen for a generic's type variables."""
    if get_origin(annotation) and (variables := getattr(annotation, "__parameters__", ())):
        return annotation[tuple(chosen.get(one, one) for one in variables)]
    return next((kind for variable, kind in chosen.items() if variable is annotation), annotation)


def _filled_from(annotation: Any) -> str | None:
    for kind in _alternatives(annotation):
        if kind is ExecutionContext:
            return "context"
        if Session in getattr(kind, "__mro__", ()):
            return "session"
    return None


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return get_args(annotation)
    return (NoneType if annotation is None else annotation,)


def _gist(error: Exception) -> str:
    """pydantic's first sentence. The rest advises settings that would not help here."""
    return str(error).splitlines()[0].split(". ")[0]
