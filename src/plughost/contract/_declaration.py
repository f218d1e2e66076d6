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
    """These decorators turn functions into operations.

    A plugin has them on `api.registry`, and an application has them on a `FunctionToolSource`.
    """

    @overload
    def tool(self, name: Function, /) -> Function: ...

    @overload
    def tool(
        self, name: str | None = None, **options: Unpack[ToolOptions]
    ) -> Callable[[Function], Function]: ...

    def tool(
        self, name: str | Callable[..., Any] | None = None, **options: Unpack[ToolOptions]
    ) -> Any:
        """Register the decorated function as an operation, and return the function unchanged.

        The function's signature becomes the input schema. It may be sync or async, and it may be
        a generator. Write `@api.registry.tool` by itself, or with any of these options.

        Args:
            name: The operation's name, which must match `[A-Za-z_][A-Za-z0-9_-]{0,63}`. The
                default is the function's name.
            description: What the operation does. The default is the function's docstring.
            data_model: The type that the result, or each item of a generator, is checked
                against. The default comes from the return annotation.
            required_capabilities: The capabilities that the user must have granted. By default
                there are none.
            read_only: Whether the operation has no side effects. Calls with side effects are
                audited. By default it is true only if capabilities are required, and each is
                `document_read` or `file_read`.
            idempotent: Set this if running the operation twice does no harm.
            confirm: Set this if a person, or the `confirm` callback, must approve each call.
            timeout: The time limit in seconds, in place of the setting `limits.timeout`. A
                timeout that the caller or the user gives for this plugin takes precedence.
            tags: Keywords that help `select` to find the operation.
            use_cases: Sample requests that help `select` to find the operation.
            retries: How often to try again after an exception or a timeout. The default is 0,
                and more requires a read-only or idempotent operation. The pauses are 1, 2, 4…
                seconds, and each attempt gets a fresh copy of the arguments.
            cache_ttl: How many seconds to keep a result of a read-only operation. Up to 1,024
                results are kept, separately for each user and document. Editing the document
                discards them; see `Session`.
            command: Also offer the operation as a subcommand with this name. Two plugins cannot
                have the same command.
            inline: Set this for a sync function that is quick and never blocks. It then runs
                without a switch to another thread, and cannot be timed out in the host's process.

        Raises:
            ValueError: The name is invalid or taken, an option is invalid, or the signature
                cannot be described by a schema.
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

        The function may leave out any of the point's parameters, and may add a `Session` or an
        `ExecutionContext`. A parameter without an annotation gets plain JSON data.

        A plugin implements each point at most once. It fails to load if the point is unknown, or
        if the function has a parameter that the point lacks. It also fails if a parameter does
        not accept all of the point's values, as when its copy of a model lacks a field.

        An implementation is not listed by `tools()`. Its name is `PLUGIN:POINT` in the plugin's
        record, in hooks and in the audit log.

        Args:
            point: The extension point, or its name.
            priority: A higher priority is called earlier. Equal priorities are called in the
                order in which their plugins were loaded.
            required_capabilities: Capabilities that are needed in addition to the point's.
            inline: Run a quick sync function without a switch to another thread, as in `tool`.
            timeout: A time limit in seconds. It can only shorten the point's.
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
