"""A call's envelopes as an HTTP answer, one a line, as they come."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from plughost._engine.base.json_input import Arguments
from plughost._engine.host import Host
from plughost._engine.model.request import CallOptions
from plughost._http.listening import ABORT_ON_SHUTDOWN
from plughost.console._answers import HEARTBEAT_SECONDS, NDJSON, UNBUFFERED, status_of
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._errors import ErrorCode

_HEADERS = [
    (name.lower().encode(), value.encode())
    for name, value in {"Content-Type": NDJSON, **UNBUFFERED}.items()
]
_SHUT_DOWN = ErrorInfo(
    ErrorCode.PLUGIN_UNAVAILABLE,
    "The stream was ended, since the server is shutting down.",
    "Call again when the server is back.",
)
_PAGE_ITEMS_A_SECOND = 5000
_PAGE_BYTES_A_SECOND = 10_000_000

Take = Callable[[], Awaitable[list[Envelope]]]


def line_of(envelope: Envelope) -> bytes:
    return to_json(envelope.to_dict()) + b"\n"


async def unless_disconnected(call: Awaitable[Envelope], receive: Receive) -> Envelope | None:
    """Cancel the call if the client disconnects. The request's body must have been read."""
    calling, disconnect = asyncio.ensure_future(call), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([calling, disconnect], return_when=asyncio.FIRST_COMPLETED)
        return calling.result() if calling.done() else None
    finally:
        calling.cancel()
        disconnect.cancel()


class Lines:
    """The first envelope sets the status, so a refusal has the same one without `stream`."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._has_started = False

    async def copy(self, take: Take) -> None:
        # Sending waits for a slow reader, and nothing is taken meanwhile.
        while batch := await take():
            await self.write(batch)
        await self.end()

    async def write(self, batch: list[Envelope]) -> int:
        lines = b"".join(map(line_of, batch))
        await self._put(lines, status_of(batch[0]))
        return len(lines)

    async def end(self) -> None:
        await self._put(b"", more=False)

    async def _put(self, body: bytes, status: int = 200, *, more: bool = True) -> None:
        if not self._has_started:
            self._has_started = True
            await self._send({"type": "http.response.start", "status": status, "headers": _HEADERS})
        await self._send({"type": "http.response.body", "body": body, "more_body": more})


class PageLines(Lines):
    """Adds heartbeats and a last `done` line, which the page needs to detect a lost connection."""

    async def copy(self, take: Take) -> None:
        await self._put(b"\n")
        while batch := await self._next(take):
            size = await self.write(batch)
            # Firefox reads whatever comes, however far behind its page is.
            await asyncio.sleep(len(batch) / _PAGE_ITEMS_A_SECOND + size / _PAGE_BYTES_A_SECOND)
        await self._put(b'{"done":true}\n', more=False)

    async def _next(self, take: Take) -> list[Envelope]:
        # One task spans the heartbeats, because each new `take` would restart the item's timeout.
        taking = asyncio.ensure_future(take())
        try:
            while not (await asyncio.wait([taking], timeout=HEARTBEAT_SECONDS))[0]:
                await self._put(b"\n")
            return taking.result()
        finally:
            taking.cancel()


class Streams:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._stopping = asyncio.Event()

    def end_all(self) -> None:
        self._stopping.set()

    def answer(
        self, name: str, arguments: Arguments, options: CallOptions, form: type[Lines] = Lines
    ) -> Callable[[Scope, Receive, Send], Awaitable[None]]:
        """The response to a request whose body has been read."""

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            stream, lines = self._host.stream(name, arguments, options), form(send)
            copying = asyncio.create_task(lines.copy(stream.take))
            disconnect = asyncio.ensure_future(receive())
            tasks = (copying, disconnect, asyncio.create_task(self._stopping.wait()))
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                if (operation := self._host.registry.get(name)) and not operation.streams:
                    await asyncio.wait([copying])  # an ordinary call is left to finish
                else:
                    scope[ABORT_ON_SHUTDOWN] = True
                is_whole, has_left = copying.done(), disconnect.done()
            finally:
                for task in tasks:
                    task.cancel()
                await stream.close()
            with suppress(OSError):  # some servers raise it when the reader has gone
                if is_whole:
                    copying.result()
                elif not has_left:
                    await lines.write([Envelope(False, None, _SHUT_DOWN)])
                    await lines.end()

        return respond
