from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

ProgressCallback = Callable[[float, float | None, str], object]


@dataclass
class ExecutionContext:
    """Who is calling and why. A handler receives it through a parameter of this type."""

    query: str = ""
    session_id: str = ""
    user_id: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    memory: Any = None
    cache: Any = None
    router: Any = None
    trace_id: str = ""
    max_tokens: int = 2048
    on_progress: ProgressCallback | None = field(
        default=None, kw_only=True, repr=False, compare=False
    )

    def report_progress(
        self, progress: float, total: float | None = None, message: str = ""
    ) -> None:
        """Tell the caller how far the work is. `on_progress` runs on the reporting thread."""
        if self.on_progress is not None:
            self.on_progress(float(progress), None if total is None else float(total), str(message))


@dataclass(frozen=True, slots=True)
class ConfirmationRequest:
    """What a `confirm` callback is asked to agree to."""

    operation: str
    arguments: dict[str, Any]
    context: ExecutionContext
    caller: str | None = None
    """The plugin that makes the call, if one does."""


ConfirmCallback = Callable[[ConfirmationRequest], bool | Awaitable[bool]]
