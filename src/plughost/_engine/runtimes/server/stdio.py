"""The SDK's transport over a server's standard input and output.

The SDK's own starts the process itself, and so could neither guard nor confine it.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Self

from anyio import ClosedResourceError
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCRequest, jsonrpc_message_adapter
from pydantic_core import ValidationError

from plughost._engine.base.threads import in_thread
from plughost._engine.runtimes.server.peer import in_words
from plughost._engine.runtimes.server.process import NOT_A_MESSAGE, ServerProcess

Inbox = asyncio.Queue[dict[str, Any] | None]

_SECONDS_FOR_LAST_ANSWERS = 0.5


class StdioPeer(asyncio.Protocol):
    """It is also both of the SDK's streams, which spares each message two hand-overs."""

    def __init__(self, process: ServerProcess, inbox: Inbox) -> None:
        self.hint = ""
        self.last_words = process.last_words
        self._process = process
        self._inbox = inbox
        self._input: asyncio.Transport | None = None
        self._on_close: Callable[[], None]

    @asynccontextmanager
    async def streams(self, on_close: Callable[[], None]) -> AsyncIterator[tuple[Self, Self]]:
        self._on_close = on_close
        loop = asyncio.get_running_loop()
        self._input, _ = await loop.create_connection(lambda: self, sock=self._process.socket)
        yield self, self

    def described(self, error: BaseException) -> str:
        return in_words(error)

    def expect_messages_only(self) -> None:
        self._process.banner_lines_left = 0

    async def end(self, reason: str | None, *, gently: bool) -> str:
        process = self._process
        if self._input:
            self._input.abort()
        else:
            process.socket.close()
        process.stop_delivering()
        try:
            if gently:
                await in_thread(process.let_exit)
        finally:
            if reason:
                process.kill(reason)
        cause = await in_thread(lambda: process.wait(quote=False))
        if cause == NOT_A_MESSAGE:
            self.hint = "A server must write its log to standard error. Report it to its author."
        return cause

    def connection_lost(self, exc: Exception | None) -> None:
        # On Windows, a child of the server's may keep its output open after it has gone.
        loop = asyncio.get_running_loop()
        loop.call_later(_SECONDS_FOR_LAST_ANSWERS, self._inbox.put_nowait, None)

    async def send(self, item: SessionMessage, /) -> None:
        if self._input is None or self._input.is_closing():
            raise ClosedResourceError
        message = item.message
        if isinstance(message, JSONRPCRequest) and isinstance(message.id, int):
            self._process.last_asked = message.id
        self._input.write(
            f"{message.model_dump_json(by_alias=True, exclude_unset=True)}\n".encode()
        )

    async def __anext__(self) -> SessionMessage:
        while (message := await self._inbox.get()) is not None:
            self._process.room.release()
            try:
                return SessionMessage(
                    jsonrpc_message_adapter.validate_python(message, by_name=False)
                )
            except ValidationError:
                self._process.reject(json.dumps(message))
        self._on_close()
        raise StopAsyncIteration

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        pass
