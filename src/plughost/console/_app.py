"""The console's routes, and which of them need the token."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from plughost._http.guard import Guard
from plughost.console._answers import HANDLERS, json_answer
from plughost.console._assets import Assets, page_for
from plughost.console._chat.api import ChatApi
from plughost.console._openapi import openapi_document
from plughost.console._operations import CallEndpoint, OperationsApi
from plughost.console._reloading import Reloading
from plughost.console._reports import ReportsApi
from plughost.console._runs import Runs
from plughost.console._streams import Streams
from plughost.mcp._http import PATH, Endpoint, most_body_bytes
from plughost.sdk._async_workbench import AsyncWorkbench


class Console:
    def __init__(self, workbench: AsyncWorkbench, token: str, hosts: Iterable[str]) -> None:
        if not token:
            raise ValueError("The console needs a token. Pass one from secrets.token_urlsafe().")
        self._workbench = workbench
        self._hosts = tuple(hosts)
        self._mcp = Endpoint(workbench, token=token)
        self._chat = chat = ChatApi(workbench)
        self._streams = streams = Streams(workbench._host)
        self._runs = runs = Runs(workbench._host, streams)
        self._reloading = reloading = Reloading(workbench._host)
        self._reports = reports = ReportsApi(workbench, reloading)
        operations = OperationsApi(workbench)

        public, private = self._guard(None), self._guard(token)
        # These serve the page that comes with them, and may change with it.
        page = [
            Route("/matches", operations.matches),
            Route("/forms/{name}", operations.form, methods=["POST"]),
            Route("/runs/{run}", runs.start, methods=["POST"]),
            Route("/runs/{run}", runs.outcome),
            Route("/streams/{run}", runs.stream, methods=["POST"]),
            Route("/chats/{conversation}", chat.post, methods=["POST"]),
            Route("/chats/{conversation}", chat.follow),
            Route("/reload", reloading.reload, methods=["POST"]),
        ]
        api = [
            Mount("/page", routes=page),
            Route("/tools", operations.tools),
            Route("/find", operations.find),
            Route("/snippets/{name}", operations.snippets, methods=["POST"]),
            Route("/info", reports.info),
            Route("/plugins", reports.plugins),
            Route("/health", reports.health),
            Route("/errors", reports.errors),
            Route("/audit", reports.audit),
            Route("/chat", chat.send, methods=["POST"]),
            Route("/chat/{conversation}", chat.events),
            Route("/chat/{conversation}/stop", chat.stop, methods=["POST"]),
            Route("/approvals/{approval}", chat.decide, methods=["POST"]),
        ]
        others = [
            Route(PATH, self._mcp),
            Route("/metrics", reports.metrics),
            Route("/openapi.json", self._openapi),
        ]
        routes = [
            Route("/api/call/{name}", CallEndpoint(workbench, streams), middleware=private),
            Mount("/api", routes=api, middleware=private),
            Route("/", page_for(workbench.app.name), middleware=public),
            Route("/healthz", _alive, middleware=public),
            Mount("/static", Assets(), middleware=public),
            Mount("", routes=others, middleware=private),
        ]
        self.app = Starlette(routes=routes, exception_handlers=HANDLERS, lifespan=self._lifespan)

    def end_streams(self) -> None:
        """End the answers that would otherwise keep the server from stopping."""
        self._mcp.end_streams()
        self._streams.end_all()
        self._chat.conversations.stop_all()

    def _guard(self, token: str | None) -> list[Middleware]:
        def most_bytes() -> int:
            return most_body_bytes(self._workbench)

        return [Middleware(Guard, token=token, hosts=self._hosts, most_bytes=most_bytes)]

    @asynccontextmanager
    async def _lifespan(self, app: object) -> AsyncIterator[None]:
        with self._reports.watching():
            async with self._mcp.lifespan(app):
                try:
                    yield
                finally:
                    await self._chat.conversations.close()
                    await self._reloading.close()
                    await self._runs.close()

    async def _openapi(self, request: Request) -> Response:
        prefix = request.scope.get("root_path", "")
        return json_answer(openapi_document(self._workbench, prefix))


async def _alive(request: Request) -> Response:
    return json_answer({"ok": True})
