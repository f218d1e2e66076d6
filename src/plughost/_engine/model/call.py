import itertools
import os
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

from plughost._engine.base.untrusted import output_warnings
from plughost._engine.base.wording import encodable
from plughost._engine.model.operation import Operation, is_duration
from plughost.contract._context import ConfirmCallback, ExecutionContext
from plughost.contract._errors import PluginError

_numbers = itertools.count()
_process_tag = os.urandom(6).hex()


def _retag() -> None:
    global _process_tag
    _process_tag = os.urandom(6).hex()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_retag)


@dataclass(slots=True)
class CallOptions:
    """How a surface wants a call made."""

    context: ExecutionContext | None = None
    timeout: float | None = None
    confirmed: bool = False
    confirm: ConfirmCallback | None = None
    """Asked in place of the host's own callback."""
    session: Any = None
    """This call's document, in place of the host's."""
    from_model: bool = False
    """Make allowance for how models write arguments."""
    native: bool = False
    """For `PluginManager.execute`: `data` is the plugin's own object, or else the exception."""
    retry: bool = False
    read_only: bool = False
    """Refuse an operation that has side effects."""
    repeatable: bool = False
    """Refuse an operation that must not run twice."""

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


class Call:
    """One call, from its arrival to its envelope."""

    __slots__ = (
        "cap",
        "duration",
        "error",
        "name",
        "number",
        "operation",
        "options",
        "output",
        "safe_mode",
        "session",
        "started",
        "timeout",
    )

    duration: float
    timeout: float
    """Seconds for one attempt. With `cap`, the most for all attempts, it is set before `run`."""
    cap: float
    safe_mode: bool

    def __init__(self, name: str, options: CallOptions, session: Any) -> None:
        self.started = perf_counter()
        self.number = next(_numbers)
        self.name = name
        self.options = options
        self.session = session if options.session is None else options.session
        self.operation: Operation | None = None
        self.error: PluginError | None = None
        self.output = b""

    @property
    def context(self) -> ExecutionContext:
        return self.options.context or ExecutionContext()

    @property
    def correlation_id(self) -> str:
        return _process_tag + self.number.to_bytes(6).hex()

    @property
    def duration_ms(self) -> float:
        return int(self.duration * 1e6) / 1e3

    @property
    def plugin(self) -> str | None:
        return self.operation.plugin if self.operation else None

    def meta(self) -> dict[str, Any]:
        document = getattr(self.session, "name", None)
        meta: dict[str, Any] = {
            "correlation_id": self.correlation_id,
            "operation": self.name,
            "plugin": self.plugin,
            "duration_ms": self.duration_ms,
            "session": None if document is None else encodable(str(document)),
            "warnings": output_warnings(self.output, self.error.message if self.error else ""),
        }
        if self.error and self.error.fields:
            meta["fields"] = self.error.fields
        return meta
