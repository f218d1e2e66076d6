"""Stateless streamable HTTP."""

import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Route

from plughost._http.guard import Guard, Message, Receive, Send
from plughost.mcp._server import ToolServer
from plughost.sdk._async_workbench import AsyncWorkbench

PATH = "/mcp"
_ROOM_FOR_THE_MESSAGE = 64 * 1024


def most_body_bytes(workbench: AsyncWorkbench) -> int:
    """The cap for a request that carries arguments of the largest size allowed."""
    most = workbench._host.settings.limits.input_bytes
    # Some JSON writers, .NET's among them, escape `+` or `/`, which adds a tenth to base64.
    return most + most // 8 + _ROOM_FOR_THE_MESSAGE


class Endpoint:
    """The ASGI app of one workbench. It checks nothing itself: it belongs behind a `Guard`.

    Add it as `Route(PATH, endpoint)`, since a `Mount` would redirect; serve it inside `lifespan`;
    and give `end_streams` to `run_server` as `on_stop`. Servers with the same `token` accept
    answers to each other's confirmations.
    """

    def __init__(
        self, workbench: AsyncWorkbench, *, token: str | None, search: bool = False
    ) -> None:
        self.workbench = workbench
        workbench._host.secrets.add([token or ""])
        self._tools = ToolServer(workbench, search=search, secret=token)
        self._manager = StreamableHTTPSessionManager(
            self._tools.server, stateless=True, max_request_body_size=sys.maxsize
        )

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        await self._manager.handle_request(scope, receive, send)

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        async with self._manager.run():
            yield

    def end_streams(self) -> None:
        """Tell the clients that listen for changes that no more will come."""
        self._tools.changes.end_streams()


def guarded(endpoint: Endpoint, token: str | None, hosts: Iterable[str]) -> Starlette:
    """An app that serves `endpoint` at `PATH`, and nothing else."""
    guard = Middleware(
        Guard, token=token, hosts=hosts, most_bytes=lambda: most_body_bytes(endpoint.workbench)
    )
    return Starlette(routes=[Route(PATH, endpoint)], middleware=[guard], lifespan=endpoint.lifespan)
