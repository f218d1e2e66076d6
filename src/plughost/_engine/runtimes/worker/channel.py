"""Messages between host and worker: a four-byte length, then one JSON object. Never pickle."""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from pydantic_core import from_json

Message = dict[str, Any]
_HEADER = 4
_READ_BYTES = 64 * 1024


class BadMessage(Exception):
    """The other side broke the protocol."""


class Channel(asyncio.BufferedProtocol):
    """Buffered, since a plain protocol allocates 256 kB for every read, however small."""

    def __init__(
        self,
        on_message: Callable[[Message], None],
        on_close: Callable[[str | None], None],
        most_bytes: int,
    ) -> None:
        """`on_close` is called once, with the other side's offence if there was one."""
        self._on_message = on_message
        self._on_close = on_close
        self._most_bytes = most_bytes
        self._buffer = bytearray()
        self._landing = memoryview(bytearray(_READ_BYTES))
        self._transport: asyncio.Transport | None = None

    def send(self, content: bytes) -> None:
        if self._transport is not None:
            self._transport.write(len(content).to_bytes(_HEADER) + content)

    def close(self, offence: str | None = None) -> None:
        transport, self._transport = self._transport, None
        if transport is not None:
            self._buffer.clear()
            transport.abort()
            self._on_close(offence)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.close()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._landing

    def buffer_updated(self, nbytes: int) -> None:
        buffer = self._buffer
        buffer += self._landing[:nbytes]
        try:
            while len(buffer) >= _HEADER:
                size = int.from_bytes(buffer[:_HEADER])
                if size > self._most_bytes:
                    raise BadMessage(
                        f"a message of {size} bytes, over the cap of {self._most_bytes}"
                    )
                if len(buffer) < _HEADER + size:
                    return
                content = buffer[_HEADER : _HEADER + size]
                del buffer[: _HEADER + size]
                self._on_message(_parsed(content))
        except BadMessage as error:
            self.close(f"it sent {error}")


def _parsed(content: bytearray) -> Message:
    try:
        message = from_json(content)
    except ValueError:
        raise BadMessage("something that is not JSON") from None
    if not isinstance(message, dict):
        raise BadMessage("JSON that is not an object")
    return message
