"""Passing bytes both ways between two connections, until both sides have finished."""

import asyncio
from contextlib import suppress
from typing import cast

from plughost._engine.runtimes.sandbox.gateway.upstream import BUFFER_BYTES, Streams


class _End(asyncio.BufferedProtocol):
    """A protocol, since streams would take two more turns of the loop for each piece."""

    other: "_End"

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.transport = cast(asyncio.Transport, writer.transport)
        self.closed = asyncio.Event()
        self.has_finished = False
        self._buffer = memoryview(bytearray(BUFFER_BYTES))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self.other.transport.write(bytes(self._buffer[:nbytes]))

    def pause_writing(self) -> None:
        self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        self.other.transport.resume_reading()

    def eof_received(self) -> bool:
        self.has_finished = True
        # TLS, as spoken to some proxies, cannot close one direction alone.
        can_half_close = self.transport.can_write_eof() and self.other.transport.can_write_eof()
        if self.other.has_finished or not can_half_close:
            return False
        with suppress(OSError):
            self.other.transport.write_eof()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self.other.transport.close()
        self.closed.set()


async def relay(client: Streams, server: Streams) -> None:
    one, other = _End(client[1]), _End(server[1])
    one.other, other.other = other, one
    for end, (reader, _) in ((one, client), (other, server)):
        was_lost = end.transport.is_closing()
        end.transport.set_protocol(end)
        reader.feed_eof()
        with suppress(OSError):  # what has come already is there to read, with no wait
            end.other.transport.write(await reader.read())
        if was_lost:
            end.connection_lost(None)
    for end in (one, other):
        # The transport then tells again of an end that only the stream has heard of.
        end.transport.pause_reading()
        end.transport.resume_reading()
    await one.closed.wait()
    await other.closed.wait()
