"""One client, over a pair of pipes."""

import asyncio
import threading
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, BinaryIO

import anyio
from mcp.server import NotificationOptions
from mcp.server.stdio import stdio_server
from pydantic_core import from_json

from plughost._engine.base.files import reporting_broken_pipe
from plughost._http.signals import stopping_on_signal
from plughost.mcp._server import ToolServer
from plughost.sdk._async_workbench import AsyncWorkbench

_SECONDS_FOR_LAST_ANSWERS = 5


async def serve_pipes(
    workbench: AsyncWorkbench, incoming: BinaryIO, outgoing: BinaryIO, *, search: bool
) -> None:
    """Return when the client goes away, or at SIGINT or SIGTERM."""
    server = ToolServer(workbench, search=search).server
    options = server.create_initialization_options(NotificationOptions(tools_changed=not search))
    pipes: Any = _Pipes(incoming, outgoing)
    with anyio.CancelScope() as serving, stopping_on_signal(serving.cancel):
        try:
            async with stdio_server(pipes, pipes) as (reader, writer):
                await server.run(reader, writer, options)
        except* BrokenPipeError:
            pass
        except* OSError as failures:
            raise failures.exceptions[0] from None


class _Pipes:
    """Stands in for the SDK's input and output files, and always uses UTF-8."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._unanswered: set[str] = set()

    async def __aiter__(self) -> AsyncIterator[str]:
        lines: asyncio.Queue[bytes] = asyncio.Queue(maxsize=1)
        # The SDK waits for its own reading thread, which would keep a signal from ending the
        # server. This thread is a daemon instead.
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._read, args=(lines, loop), daemon=True).start()
        while line := await lines.get():
            if text := line.decode("utf-8-sig", errors="replace").strip():
                self._track(text)
                yield text
        # The SDK drops every call at the end of input, which a script's pipe reaches at once.
        with anyio.move_on_after(_SECONDS_FOR_LAST_ANSWERS):
            while self._unanswered:
                await asyncio.sleep(0.02)

    async def write(self, text: str) -> None:
        await anyio.to_thread.run_sync(self._send, text.encode())
        if "method" not in (message := _fields(text)):
            self._unanswered.discard(repr(message.get("id")))

    async def flush(self) -> None:
        """`write` has already flushed, which saves a second trip to a thread."""

    def _track(self, text: str) -> None:
        match _fields(text):
            case {"method": "notifications/cancelled", "params": {"requestId": request}}:
                self._unanswered.discard(repr(request))
            case {"method": method, "id": request} if method != "subscriptions/listen":
                self._unanswered.add(repr(request))

    def _read(self, lines: asyncio.Queue[bytes], loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError, CancelledError):  # the loop has closed
            while True:
                line = b""
                with suppress(OSError):
                    line = self._incoming.readline()
                asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()
                if not line:
                    return

    def _send(self, message: bytes) -> None:
        with reporting_broken_pipe():
            self._outgoing.write(message)
            self._outgoing.flush()


def _fields(text: str) -> dict[str, Any]:
    try:
        message = from_json(text)
    except ValueError:  # the SDK answers that
        return {}
    return message if isinstance(message, dict) else {}
