"""Messages over a socket, the same at both ends. Never pickle.

A frame is a four-byte length, the JSON array `[kind, number, field…]`, a newline and the payload.
"""

import asyncio
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from types import GenericAlias
from typing import Any, cast, get_args, get_origin

from pydantic_core import from_json, to_json

from plughost._engine.base.sockets import ResettableSocket
from plughost._engine.base.threads import after_fork
from plughost._engine.runtimes.worker.messages import Message
from plughost._engine.runtimes.worker.watch import Watch

_HEADER = 4
_READ_BYTES = 64 * 1024
_WITH_PAYLOAD = {kind for kind in get_args(Message) if hasattr(kind, "payload")}


class BadMessage(Exception):
    """The other side broke the protocol."""


def frame(number: int, message: Message) -> bytes:
    fields: list[Any] = [type(message).__name__, number, *message]
    payload = fields.pop() if type(message) in _WITH_PAYLOAD else b""
    content = b"%b\n%b" % (to_json(fields), payload)
    return len(content).to_bytes(_HEADER) + content


class Channel(asyncio.BufferedProtocol):
    """Buffered, since a plain protocol allocates 256 kB for every read, however small."""

    def __init__(
        self,
        connection: socket.socket,
        accepted: Any,
        on_message: Callable[[int, Any], None],
        on_close: Callable[[str | None], None],
        most_bytes: int,
    ) -> None:
        """`accepted` is the union of the kinds of message that the other side may send.

        `on_close` is called once, with how the other side broke the protocol if it did.
        """
        self._connection = connection
        self._kinds = {kind.__name__: (kind, _field_types(kind)) for kind in get_args(accepted)}
        self._on_message = on_message
        self._on_close = on_close
        self._most_bytes = most_bytes
        self._buffer = bytearray()
        self._landing = memoryview(bytearray(_READ_BYTES))
        self._transport: asyncio.Transport | None = None
        self._watch: Watch | None = None

    @property
    def backlog(self) -> int:
        """The bytes that the other side has not taken yet."""
        return self._transport.get_write_buffer_size() if self._transport else 0

    def send(self, framed: bytes) -> None:
        if self._transport is not None:
            self._transport.write(framed)

    def close(self, reason: str | None = None) -> None:
        transport, self._transport = self._transport, None
        if transport is not None:
            if self._watch:
                self._watch.close()
            self._buffer.clear()
            transport.abort()
            self._on_close(reason)

    def watch(self) -> Watch | None:
        """For a guest that would `read` in place of the loop. None if it cannot."""
        if self._watch is None and self._transport and sys.platform == "linux":
            self._watch = Watch(self._connection, self.read)
            self._transport.pause_reading()
        return self._watch if self._transport else None

    def read(self) -> None:
        if self._transport is None or sys.platform == "win32":
            return
        try:
            count = self._connection.recv_into(self._landing, 0, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except OSError:
            count = 0
        if count:
            self.buffer_updated(count)
        else:
            self.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        # A write to a process that has died ends the reading too, though its last words are there.
        with suppress(OSError):
            while exc and self._transport and (count := self._connection.recv_into(self._landing)):
                self.buffer_updated(count)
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
                content = bytes(buffer[_HEADER : _HEADER + size])
                del buffer[: _HEADER + size]
                self._on_message(*self._parsed(content))
        except BadMessage as error:
            self.close(f"it sent {error}")

    def _parsed(self, content: bytes) -> tuple[int, Message]:
        head, _, payload = content.partition(b"\n")
        try:
            parts = from_json(head)
        except ValueError:
            raise BadMessage("something that is not JSON") from None
        if type(parts) is list and len(parts) > 1:
            name, number, *fields = parts
            if type(name) is str and type(number) is int and name in self._kinds:
                kind, types = self._kinds[name]
                if kind in _WITH_PAYLOAD:
                    fields.append(payload)
                if len(fields) == len(types) and all(map(isinstance, fields, types)):
                    return number, tuple.__new__(kind, fields)
        raise BadMessage("a message of no known kind")


class WorkerChannel(Channel):
    """Sends at once, and from any thread. The host always reads, so it does not block for long.

    A transport may keep a message until the loop's next turn. A crash would lose it; and if a
    handler held that turn up, the host would take a busy worker for one that hangs.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._lock = threading.RLock()
        self._unsent: deque[bytes] = deque()
        after_fork(self._fall_silent)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._connection.setblocking(True)

    def send(self, framed: bytes) -> None:
        with self._lock:
            self._unsent.append(framed)
            if len(self._unsent) > 1:  # a signal's handler has logged in the middle of a message
                return
            while self._unsent:
                try:
                    self._connection.sendall(self._unsent[0])
                except OSError:
                    self._on_close(None)
                finally:
                    self._unsent.popleft()

    def _fall_silent(self) -> None:
        """In a process that the plugin has forked, whose messages would break into the worker's."""
        self.send = lambda framed: None  # type: ignore[method-assign]


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """The host's end and the worker's."""
    ours, theirs = socket.socketpair()
    if sys.platform == "win32":
        # There it is a TCP connection, which would hold back the second of two messages.
        for end in (ours, theirs):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ours = ResettableSocket(fileno=ours.detach())  # as a worker's death resets it
    return ours, theirs


def _field_types(kind: type) -> list[Any]:
    """For `isinstance`, which does not look inside a list or a dict."""
    types = kind.__annotations__.values()
    return [get_origin(one) if isinstance(one, GenericAlias) else one for one in types]
