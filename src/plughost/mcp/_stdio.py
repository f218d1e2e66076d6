"""One client, over a pair of pipes."""

import asyncio
import threading
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, BinaryIO, cast

import anyio
from mcp.server import NotificationOptions
from mcp.server.stdio import stdio_server

from plughost.mcp._server import ToolServer
from plughost.mcp._signals import stopping_on_signal
from plughost.sdk.async_workbench import AsyncWorkbench


async def serve_pipes(
    workbench: AsyncWorkbench, incoming: BinaryIO, outgoing: BinaryIO, *, search: bool
) -> None:
    """Return when the client goes away, or at SIGINT or SIGTERM."""
    server = ToolServer(workbench, search=search).server
    options = server.create_initialization_options(NotificationOptions(tools_changed=not search))
    with anyio.CancelScope() as serving, stopping_on_signal(serving.cancel):
        try:
            files = cast("tuple[Any, Any]", (_lines(incoming), _Writer(outgoing)))
            async with stdio_server(*files) as (reader, writer):
                await server.run(reader, writer, options)
        except* BrokenPipeError:
            pass


async def _lines(incoming: BinaryIO) -> AsyncIterator[str]:
    """The SDK reads on a thread that it waits for, so a signal could not end an idle server."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue(maxsize=1)

    def read() -> None:
        with suppress(RuntimeError, CancelledError):  # the loop has closed
            while True:
                line = b""
                with suppress(OSError):
                    line = incoming.readline()
                asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()
                if not line:
                    return

    threading.Thread(target=read, name="MCP input", daemon=True).start()
    while line := await lines.get():
        if line.strip():
            yield line.decode("utf-8-sig", errors="replace")


class _Writer:
    """UTF-8 and bare newlines, whatever the platform's defaults."""

    def __init__(self, outgoing: BinaryIO) -> None:
        self._outgoing = outgoing

    async def write(self, text: str) -> None:
        await anyio.to_thread.run_sync(self._send, text.encode())

    async def flush(self) -> None:
        """`write` has, which saves a second trip to a thread."""

    def _send(self, message: bytes) -> None:
        self._outgoing.write(message)
        self._outgoing.flush()
