from contextvars import ContextVar
from typing import Any


class Documents:
    """A plugin's `api.core`: the host's document, unless the current call has brought its own."""

    def __init__(self, default: Any) -> None:
        self.default = default
        self.of_call: ContextVar[Any] = ContextVar("session", default=None)

    @property
    def session(self) -> Any:
        own = self.of_call.get()
        return self.default if own is None else own
