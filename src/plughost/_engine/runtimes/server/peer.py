"""The other end of a connection: a process of the host's, or a server at a URL."""

from collections.abc import Callable
from typing import Any, Protocol

from mcp import MCPError
from pydantic_core import ValidationError

from plughost._engine.base.wording import clipped


class Peer(Protocol):
    hint: str
    """What to do about the way in which it has ended, if that tells."""

    def streams(self, on_close: Callable[[], None]) -> Any:
        """The SDK's transport."""

    def described(self, error: BaseException) -> str:
        """A failure of the SDK's, as a clause."""

    def last_words(self) -> str:
        """What it has written last, apart from messages."""

    def expect_messages_only(self) -> None:
        """It has started, and so is past any banner."""

    async def end(self, reason: str | None, *, gently: bool) -> str:
        """End what is left, and say how it ended. Without a `reason`, it has ended by itself."""


def in_words(error: BaseException) -> str:
    """pydantic's text would quote what the server has sent, at any length."""
    if isinstance(error, ValidationError):
        first = error.errors(include_input=False)[0]
        place = clipped(".".join(map(str, first["loc"])), 200)
        return f"it sent an answer that MCP does not allow, at {place!r}"
    said = error.message if isinstance(error, MCPError) else str(error) or type(error).__name__
    # It is cut further once its secrets are masked, so none is shown in part.
    return f"it answered with an error: {clipped(said, 20_000).rstrip('.')}"
