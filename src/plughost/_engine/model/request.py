"""What a handler is told of a call."""

import math
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from plughost._engine.model.outlet import Outlet
from plughost.contract._context import ConfirmationRequest, ExecutionContext
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._errors import ErrorCode

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class Parent(NamedTuple):
    """The call during which a plugin makes another."""

    plugin: str
    correlation_id: str
    due: float
    """Its deadline, by `perf_counter`."""
    others: int
    """How many more calls it has in flight."""


class Reader(Protocol):
    """Whoever takes a generator's items as they come."""

    has_left: bool

    @property
    def is_neglected(self) -> bool:
        """Whether nobody has asked for an item for a while."""


@dataclass(slots=True)
class CallOptions:
    """How a surface wants a call made."""

    context: ExecutionContext | None = None
    timeout: float | None = None
    confirmed: bool = False
    confirm: Callable[[ConfirmationRequest], object | Awaitable[object]] | None = None
    """Asked in place of the host's own callback. It may also answer `WAITING`."""
    session: Any = None
    """This call's document, in place of the host's."""
    from_model: bool = False
    """Make allowance for how models write arguments."""
    tool_call_id: str | None = None
    """The model's own ID for this call, which its span carries."""
    native: bool = False
    """For `PluginManager.execute`: `data` is the plugin's own object, or else the exception."""
    retry: bool = False
    read_only: bool = False
    """Refuse an operation that has side effects."""
    repeatable: bool = False
    """Refuse an operation that must not run twice."""
    skip_backoff: bool = False
    """For a batch, whose bad rows must not cost the good ones a pause."""
    tell_start: bool = False
    """For a batch: a failure's `meta` says whether the handler was `started`."""
    parent: Parent | None = None
    """Set if a plugin makes the call. Only then can it reach a service."""
    at_point: bool = False
    """The name is that of an implementation, which no other call can reach."""
    checked_by_point: bool = False
    """The arguments are from `Point.checked_once`."""
    may_decline: bool = False
    """At an extension point: None will do, whatever the point's return type."""
    waives_confirmation: bool = False
    """For a manager without a callback. It cannot waive one that the user has asked for."""
    reader: Reader | None = None
    """Without one, a generator's items are collected as a list."""

    @classmethod
    def checked(
        cls, context: ExecutionContext | None, timeout: float | None, confirmed: bool
    ) -> Self:
        """From the arguments of a public method."""
        if timeout is not None and not is_duration(timeout):
            raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        if context is not None and not isinstance(context, ExecutionContext):
            raise TypeError(f"context must be an ExecutionContext, not {type(context).__name__}.")
        return cls(context, timeout, confirmed is True)


PLAIN = CallOptions()


@dataclass(slots=True, eq=False)
class Request:
    """A call as its handler sees it, in the host or in a worker."""

    name: str
    options: CallOptions
    session: Any
    timeout: float
    """Seconds for one attempt."""
    output_bytes: int
    safe_mode: bool
    document_version: str | None
    """Differs after any edit of the document. While it is None, nothing is cached."""
    reached_handler: bool = False
    """Whether the handler may have been started. No error's code tells that."""
    depth: int = 0
    """How many running calls it is made within."""
    nest: "Nest | None" = None
    """While its handler runs: the way to make a call within this one."""
    loop: "AbstractEventLoop | None" = None
    """Where `nest` must be awaited."""
    outlet: Outlet | None = None
    """For the items of a generator."""
    waited: float = 0.0
    """Seconds in line for a worker, which are not taken from its timeout."""

    @property
    def context(self) -> ExecutionContext:
        return self.options.context or ExecutionContext()


Nest = Callable[[Request, str, bytes], Coroutine[Any, Any, Envelope]]
"""Takes the outer call, an operation's name, and the arguments as JSON."""

current_request: ContextVar[Request | None] = ContextVar("request", default=None)
"""That of the handler which is running. A task that it has started may see one that has ended."""


def outer_call_ended(name: str) -> Envelope:
    """The answer to a nested call that nobody waits for any more."""
    message = f"The call of {name!r} was given up, since the call that made it has ended."
    error = ErrorInfo(ErrorCode.PLUGIN_UNAVAILABLE, message, "Return from the handler.")
    return Envelope(False, None, error)


def is_duration(seconds: object) -> bool:
    return (
        isinstance(seconds, int | float)
        and not isinstance(seconds, bool)
        and 0 < seconds < math.inf
    )
