from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar, Unpack, overload

from plughost.contract._extension_point import ExtensionPoint

DEFAULT_PRIORITY = 50

Function = TypeVar("Function", bound=Callable[..., Any])


class ToolOptions(TypedDict, total=False):
    """The keyword arguments of `tool`."""

    description: str | None
    data_model: Any
    required_capabilities: Sequence[str] | None
    read_only: bool | None
    idempotent: bool
    confirm: bool
    timeout: float | None
    tags: Sequence[str]
    use_cases: Sequence[str]
    retries: int
    cache_ttl: float | None
    command: str | None
    inline: bool


@dataclass(frozen=True)
class Declaration:
    """One use of the decorator `tool` or `implements`."""

    function: Callable[..., Any]
    name: str | None = None
    description: str | None = None
    data_model: Any = None
    required_capabilities: Sequence[str] | None = None
    read_only: bool | None = None
    idempotent: bool = False
    confirm: bool = False
    timeout: float | None = None
    tags: Sequence[str] = ()
    retries: int = 0
    cache_ttl: float | None = None
    use_cases: Sequence[str] = ()
    command: str | None = None
    inline: bool = False
    point: str | None = None
    priority: int = DEFAULT_PRIORITY


class OperationRegistry(ABC):
    """Where functions become operations: `api.registry`, and every `FunctionToolSource`."""

    @overload
    def tool(self, name: Function, /) -> Function: ...

    @overload
    def tool(
        self, name: str | None = None, **options: Unpack[ToolOptions]
    ) -> Callable[[Function], Function]: ...

    def tool(
        self, name: str | Callable[..., Any] | None = None, **options: Unpack[ToolOptions]
    ) -> Any:
        """Register the decorated function as an operation, and return it unchanged.

        Its signature is the input schema. The name and description default to its own, and
        `data_model` to its return annotation.
        """
        if callable(name):
            return self.tool(None, **options)(name)

        def register(function: Function) -> Function:
            self._declare(Declaration(function, name, **options))
            return function

        if unknown := sorted(options.keys() - ToolOptions.__annotations__.keys()):
            raise TypeError(f"tool() got an unexpected keyword argument {unknown[0]!r}")
        return register

    def implements(
        self,
        point: ExtensionPoint[..., Any] | str,
        *,
        priority: int = DEFAULT_PRIORITY,
        required_capabilities: Sequence[str] = (),
        inline: bool = False,
        timeout: float | None = None,
    ) -> Callable[[Function], Function]:
        """Register the decorated function at an extension point, and return it unchanged.

        It may leave out any of the point's parameters. A higher `priority` is called earlier, and
        `timeout` can only shorten the point's.
        """
        if not isinstance(point, ExtensionPoint | str):
            raise TypeError(
                "implements takes an extension point or its name, as in implements(lint)."
            )

        def register(function: Function) -> Function:
            declaration = Declaration(
                function,
                point=point if isinstance(point, str) else point.name,
                priority=priority,
                required_capabilities=required_capabilities,
                inline=inline,
                timeout=timeout,
            )
            self._declare(declaration)
            return function

        return register

    @abstractmethod
    def _declare(self, declaration: Declaration) -> None: ...
