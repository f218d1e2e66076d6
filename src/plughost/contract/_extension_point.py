from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar, overload

Parameters = ParamSpec("Parameters")
Result_co = TypeVar("Result_co", covariant=True)


@dataclass(frozen=True, eq=False)
class ExtensionPoint(Generic[Parameters, Result_co]):
    """`extension_point` returns this object in place of the function.

    Pass it to `Application`, `implements` and `Workbench.extensions`. Calling it directly raises
    `TypeError`.
    """

    function: Callable[Parameters, Result_co]
    """The decorated function, which gives the signature and the description."""
    required_capabilities: Sequence[str] = ()
    """The option of that name, as it was given."""
    read_only: bool | None = None
    """The option of that name, as it was given."""
    timeout: float | None = None
    """The option of that name, as it was given."""

    @property
    def name(self) -> str:
        """The point's name, which is that of the function."""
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
    """Declare a typed function that any number of plugins may implement.

    The function's body is never run. Declare it with `def`; an implementation may still be async.
    Write `@extension_point` by itself, or with options that apply to every implementation.

    Arguments and results are passed as JSON in every isolation mode. So `bytes` must be UTF-8, and
    other binary data needs a `File`. Opening a workbench raises `ValueError` if a point's types
    would lose data as JSON: a `SecretStr`, an excluded field, or a field that is read under one
    name and written under another.

    Args:
        function: The function, when the decorator is used without options.
        required_capabilities: The capabilities that each implementing plugin must be granted.
        read_only: Whether implementations have no side effects. The default follows from the
            capabilities, as it does for `tool`.
        timeout: The time limit for each implementation, in seconds.
    """

    def declare(function: Callable[..., Any]) -> ExtensionPoint[..., Any]:
        if not callable(function) or not getattr(function, "__name__", "").isidentifier():
            raise TypeError(f"extension_point decorates a named function, not {function!r}.")
        return ExtensionPoint(function, required_capabilities, read_only, timeout)

    return declare if function is None else declare(function)
