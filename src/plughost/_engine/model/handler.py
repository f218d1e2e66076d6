from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

from plughost._engine.model.outcome import Outcome
from plughost._engine.model.request import Request
from plughost._engine.model.stats import Metrics
from plughost._engine.schema.results import encode_untyped


class Handler:
    """The part of an operation that runs: a function, a class-style plugin, or a worker's."""

    timeout: float | None = None
    """The operation's own timeout. It lives here because a `PluginConfig` can change it."""

    available = True
    """False while the operation should not be offered to anyone."""

    encode: Callable[[Any], bytes] = staticmethod(encode_untyped)
    """Writes a result as JSON, or raises if it breaks the output contract."""

    decode: Callable[[bytes], Any] = staticmethod(from_json)
    """Reads the JSON that `run` gave, or raises `ValueError`."""

    def validate(self, arguments: dict[str, Any], request: Request) -> Any:
        """Return the arguments as `run` takes them, or raise."""
        raise NotImplementedError

    async def preflight(self, checked: Any, request: Request) -> None:
        """Finish any validation that `validate` could not, before a person is asked to confirm."""

    async def run(self, checked: Any, request: Request) -> Outcome:
        raise NotImplementedError

    def attach(self, metrics: Metrics) -> None:
        """Called as the operation enters a host's registry, with that host's statistics."""
