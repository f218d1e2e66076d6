"""A function's signature, turned into types that pydantic can check."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType, NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, cast, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from plughost._engine.base.json_schema import Schema
from plughost._engine.schema.publishing import schema_of
from plughost.contract._context import ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._session import Session

_EMPTY = inspect.Parameter.empty
_SCALARS = (bool, int, float, str)


@dataclass(frozen=True)
class Inputs:
    adapter: TypeAdapter[Any]
    schema: Schema
    from_host: dict[str, str]
    """The parameters that the host fills, each with the attribute of the call that it gets."""
    only_scalars: bool


@dataclass(frozen=True)
class Outputs:
    model: Any
    adapter: TypeAdapter[Any]
    accepted: Schema
    published: Schema


class Signature:
    """Build it while the decorator runs: only then can function-local types be found."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._signature = inspect.signature(function)
        self._namespace = _namespace_of(function)

    def inputs(self) -> Inputs:
        # A TypedDict takes any key, where a model would reject `_x` and trip over `schema`.
        types: dict[str, Any] = {}
        from_host = {}
        only_scalars, takes_any_key = True, False
        for name, parameter in self._signature.parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                raise ValueError(f"the parameter {name!r} must be one that can be passed by name")
            if parameter.kind is parameter.VAR_KEYWORD:
                takes_any_key = True
                continue
            annotation = self._resolve(parameter.annotation, f"the parameter {name!r}")
            if attribute := _filled_from(annotation):
                from_host[name] = attribute
                continue
            default = parameter.default
            only_scalars &= annotation in _SCALARS and not isinstance(default, FieldInfo)
            if default is not _EMPTY:
                field = default if isinstance(default, FieldInfo) else Field(default=default)
                annotation = Annotated[annotation, field]
            types[name] = annotation

        try:
            adapter, schema = self._arguments(types, takes_any_key)
        except (PydanticUserError, NameError):
            for name, annotation in types.items():
                self._blame(name, annotation)
            raise
        return Inputs(adapter, schema, from_host, only_scalars and not takes_any_key)

    def outputs(self, data_model: Any) -> Outputs | None:
        """The output contract: `data_model`, or else the return annotation, if it says anything."""
        model = data_model
        if model is None:
            returned = self._resolve(self._signature.return_annotation, "the return value")
            kinds = tuple(kind for kind in _alternatives(returned) if kind is not Envelope)
            if not kinds or Any in kinds or object in kinds:
                return None
            model = returned if Envelope not in _alternatives(returned) else Union[kinds]  # noqa: UP007
        try:
            adapter = self._adapter(model)
            accepted = schema_of(adapter, "validation")
            return Outputs(model, adapter, accepted, schema_of(adapter, "serialization"))
        except (PydanticUserError, NameError) as error:
            raise ValueError(f"its output type has no JSON schema ({_gist(error)})") from None

    def _arguments(
        self, types: dict[str, Any], open_ended: bool
    ) -> tuple[TypeAdapter[Any], Schema]:
        arguments = cast(Any, TypedDict)("Arguments", types)
        arguments.__pydantic_config__ = ConfigDict(
            extra="allow" if open_ended else "forbid", allow_inf_nan=False
        )
        adapter = self._adapter(arguments)
        schema = schema_of(adapter, "validation")
        del schema["title"]
        return adapter, schema

    def _blame(self, name: str, annotation: Any) -> None:
        try:
            self._arguments({name: annotation}, open_ended=False)
        except (PydanticUserError, NameError) as error:
            raise ValueError(
                f"the parameter {name!r} has no JSON schema ({_gist(error)})"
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
                f"the type of {subject} is not defined or imported at run time ({error})"
            ) from None


def _namespace_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The function's globals, and the locals of its module's frames, such as `register`."""
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    definition = function if inspect.isroutine(function) else type(function).__call__
    module_names = getattr(definition, "__globals__", {})
    local_names: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_globals is module_names:
            local_names = {**frame.f_locals, **local_names}
        frame = frame.f_back
    return {**module_names, **local_names}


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
