from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

ProgressCallback = Callable[[float, float | None, str], object]


@dataclass
class ExecutionContext:
    """A context tells a handler who is calling and why.

    A caller passes it as `context=`. A handler receives it through a parameter of this type. An
    isolated plugin gets a copy, so `metadata` must then be JSON data, and the handler cannot use
    `memory`, `cache` or `router`.
    """

    query: str = ""
    """The request that led to the call, in the user's words."""
    session_id: str = ""
    """The caller's ID for the conversation or session."""
    user_id: str = ""
    """Who is calling. The audit log records it, and each user has separate cached results."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """Any other data for the handler."""
    memory: Any = None
    """Any object that the caller wants to share, such as a conversation's memory."""
    cache: Any = None
    """Any object that the caller wants to share. It is unrelated to `cache_ttl`."""
    router: Any = None
    """Any object that the caller wants to share, such as a router for models."""
    trace_id: str = ""
    """The caller's ID for the trace."""
    max_tokens: int = 2048
    """A token budget for the handler to respect. The host does not enforce it."""
    on_progress: ProgressCallback | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )
    """Called with `(progress, total, message)` for each `report_progress`.

    It may run on another thread than the caller's.
    """

    def report_progress(
        self, progress: float, total: float | None = None, message: str = ""
    ) -> None:
        """Report a handler's progress to the caller. Without `on_progress`, this does nothing.

        Args:
            progress: How much of the work is done.
            total: How much work there is, in the same unit, if that is known.
            message: What the handler is doing.
        """
        if self.on_progress is not None:
            self.on_progress(float(progress), None if total is None else float(total), str(message))


@dataclass(frozen=True, slots=True)
class ConfirmationRequest:
    """A `confirm` callback receives this description of the call that it must approve."""

    operation: str
    """The operation's name."""
    arguments: dict[str, Any]
    """The call's arguments."""
    context: ExecutionContext
    """The call's context."""
    caller: str | None = None
    """The plugin that makes the call, or `None` if no plugin does."""


ConfirmCallback = Callable[[ConfirmationRequest], bool | Awaitable[bool]]
