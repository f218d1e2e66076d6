from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar, overload

Parameters = ParamSpec("Parameters")
Result_co = TypeVar("Result_co", covariant=True)


@dataclass(frozen=True, eq=False)
class ExtensionPoint(Generic[Parameters, Result_co]):
    """What `extension_point` makes of a function."""

    function: Callable[Parameters, Result_co]
    required_capabilities: Sequence[str] = ()
    read_only: bool | None = None
    timeout: float | None = None

    @property
    def name(self) -> str:
        return self.function.__name__

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError(
            f"{self.name} is an extension point, which is never run itself. "
            f"To call the plugins that implement it, use workbench.extensions({self.name})."
        )


@overload
def extension_point(
    function: Callable[Parameters, Result_co], /
) -> ExtensionPoint[Parameters, Result_co]: ...


@overload
def extension_point(
    *,
    required_capabilities: Sequence[str] = (),
    read_only: bool | None = None,
    timeout: float | None = None,
) -> Callable[[Callable[Parameters, Result_co]], ExtensionPoint[Parameters, Result_co]]: ...


def extension_point(
    function: Callable[..., Any] | None = None,
    /,
    *,
    required_capabilities: Sequence[str] = (),
    read_only: bool | None = None,
    timeout: float | None = None,
) -> Any:
    """Declare a typed function that any number of plugins may implement. Its body is never run.

    The options mean what they do for a tool, and hold for every implementation.
    """

    def declare(function: Callable[..., Any]) -> ExtensionPoint[..., Any]:
        if not callable(function) or not getattr(function, "__name__", "").isidentifier():
            raise TypeError(f"extension_point decorates a named function, not {function!r}.")
        return ExtensionPoint(function, required_capabilities, read_only, timeout)

    return declare if function is None else declare(function)
