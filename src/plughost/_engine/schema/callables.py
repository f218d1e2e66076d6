"""The function behind a partial, a decorator, a method, a callable object or a class."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from types import FrameType
from typing import Any

from pydantic import BaseModel

from plughost._engine.base.signatures import read_signature

_MOST_LAYERS = 100
# Texts that a wrapper copies or inherits when the author wrote none.
_STOCK_DOCSTRINGS = {
    inspect.getdoc(one) for one in (partial, type.__call__, object.__init__, BaseModel.__init__)
}


class Unwrapped:
    """Make it while the decorator runs: only then can function-local types be found."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._layers = layers = list(islice(_layers(function), _MOST_LAYERS))
        self.bound = frozenset(name for layer in layers for name in _bound_by(layer))
        """The names that a partial has fixed. Python would let a caller override a keyword."""
        signature = _signature(function)
        free = [one for one in signature.parameters.values() if one.name not in self.bound]
        self.signature = signature.replace(parameters=free)
        if made := next((layer for layer in layers if isinstance(layer, type)), None):
            self.signature = self.signature.replace(return_annotation=_as_result_type(made))
        self.namespace = _namespace_of(layers[-1])
        functions = [layer for layer in layers if inspect.isfunction(layer) and not made]
        self.yields = any(map(_yields, functions[:1]))
        self.wraps_generator = any(map(_yields, functions[1:]))

    @property
    def docstring(self) -> str:
        texts = (inspect.cleandoc(text) for text in map(_docstring, self._layers) if text)
        return next((text for text in texts if text not in _STOCK_DOCSTRINGS), "")


def name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def _yields(function: Callable[..., Any]) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _layers(function: Any) -> Iterator[Any]:
    """`function`, and each callable that a call of it passes through."""
    while True:
        yield (function := _as_partial(function))
        if isinstance(function, partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif isinstance(function, type):
            function = function.__init__  # type: ignore[misc]
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif not inspect.isroutine(function):
            function = function.__call__
        else:
            return


def _as_partial(function: Any) -> Any:
    """toolz and wrapt have partials of their own, which publish what is bound as a default."""
    package = type(function).__module__.partition(".")[0]
    if package in ("toolz", "cytoolz") and hasattr(function, "keywords"):
        return partial(function.func, *function.args, **function.keywords)
    if type(function).__name__ == "PartialCallableObjectProxy":
        return partial(function.__wrapped__, *function._self_args, **function._self_kwargs)
    return function


def _signature(function: Any) -> inspect.Signature:
    """`inspect.signature` passes over a partial that was given its function's `__wrapped__`."""
    function = inspect.unwrap(
        function,
        stop=lambda one: (
            isinstance(_as_partial(one), partial)
            or inspect.ismethod(one)
            or hasattr(one, "__signature__")
        ),
    )
    function = _as_partial(function)
    if not isinstance(function, partial) or hasattr(function, "__signature__"):
        return read_signature(function)

    def stand_in() -> None: ...

    stand_in.__signature__ = _signature(function.func)  # type: ignore[attr-defined]
    return read_signature(partial(stand_in, *function.args, **function.keywords))


def _bound_by(layer: Any) -> set[str]:
    if not isinstance(layer, partial):
        return set()
    before, after = _signature(layer.func).parameters, _signature(layer).parameters
    return {*layer.keywords, *before.keys() - after.keys()}


def _as_result_type(kind: type) -> Any:
    """A class gives an instance, though its `__init__` is annotated with None."""
    has_fields = dataclasses.is_dataclass(kind) or hasattr(kind, "__pydantic_fields__")
    return kind if has_fields else inspect.Signature.empty


def _docstring(layer: Any) -> str | None:
    if inspect.isroutine(layer):
        return inspect.getdoc(layer)
    if isinstance(layer, type):
        # A dataclass without a docstring gets its signature as one.
        return None if str(layer.__doc__).startswith(f"{layer.__name__}(") else layer.__doc__
    if isinstance(layer, partial) or hasattr(layer, "__wrapped__"):
        return getattr(layer, "__dict__", {}).get("__doc__")
    return layer.__call__.__doc__ or layer.__doc__  # type: ignore[no-any-return]


def _namespace_of(function: Any) -> dict[str, Any]:
    """The function's globals, and the locals of its module's frames, such as `register`."""
    module_names = getattr(function, "__globals__", {})
    local_names: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_globals is module_names:
            local_names = {**frame.f_locals, **local_names}
        frame = frame.f_back
    return {**module_names, **local_names}
