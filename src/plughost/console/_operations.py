"""Listing, finding and calling operations."""

import json
from dataclasses import asdict
from http import HTTPStatus
from typing import Any, Literal

from pydantic import Field
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from plughost._engine.base.json_input import read_arguments
from plughost._engine.base.threads import in_thread
from plughost._engine.base.wording import clipped
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import PLAIN, CallOptions
from plughost.console._answers import Parameters, envelope_answer, json_answer, read
from plughost.console._forms import Form, arguments_in, read_form
from plughost.console._snippets import as_command, as_python
from plughost.console._streams import Streams, unless_disconnected
from plughost.contract._errors import ErrorCode, PluginError
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._tool import Tool

_CONFIRMED = CallOptions(confirmed=True)


class CallQuery(Parameters):
    confirmed: Literal["true", "false"] = "false"
    """Whether a person has agreed to this call."""
    stream: Literal["true", "false"] = "false"
    """Answer with one envelope a line, for each item as it comes. A failure is the last line."""


class ToolsQuery(Parameters):
    permitted_only: bool = False
    """Leave out the operations that cannot be called."""


class FindQuery(Parameters):
    q: str
    """A request in plain words."""
    top_k: int = Field(10, ge=1, le=100)
    """The most matches to return."""


class CallEndpoint:
    """This route is a plain ASGI app, because Starlette's wrapping would slow a short call."""

    def __init__(self, workbench: AsyncWorkbench, streams: Streams) -> None:
        self._host = workbench._host
        self._streams = streams

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            raise HTTPException(HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": "POST"})
        name, options = scope["path_params"]["name"], PLAIN
        if scope["query_string"]:
            query = read(CallQuery, QueryParams(scope["query_string"]))
            options = _CONFIRMED if query.confirmed == "true" else PLAIN
            if query.stream == "true":
                answer = self._streams.answer(name, await _body(receive), options)
                await answer(scope, receive, send)
                return
        call = self._host.call_in_task(name, await _body(receive), options)
        streams = (operation := self._host.registry.get(name)) and operation.streams
        if envelope := await (unless_disconnected(call, receive) if streams else call):
            await envelope_answer(envelope)(scope, receive, send)


async def _body(receive: Receive) -> bytes:
    chunks = []
    while (message := await receive())["type"] == "http.request":
        chunks.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(chunks)
    raise ClientDisconnect


class OperationsApi:
    def __init__(self, workbench: AsyncWorkbench) -> None:
        self._workbench = workbench
        self._host = workbench._host

    async def tools(self, request: Request) -> Response:
        query = read(ToolsQuery, request.query_params)
        tools = self._workbench.tools(permitted_only=query.permitted_only)
        listing = [tool.to_dict() | {"hint": self._how_to_permit(tool)} for tool in tools]
        return json_answer({"tools": listing})

    async def find(self, request: Request) -> Response:
        query = read(FindQuery, request.query_params)
        matches = await self._workbench._select_off_loop(query.q, query.top_k)
        return json_answer({"matches": [asdict(match) for match in matches]})

    async def snippets(self, request: Request) -> Response:
        operation = self._named_in(request)
        arguments = read_arguments(await request.body(), self._host.settings.limits.input_bytes)
        return json_answer(self._as_code(operation, arguments))

    async def form(self, request: Request) -> Response:
        """Return a form's arguments as JSON, and the same call as code."""
        operation, form = self._named_in(request), await read_form(Form, request)
        most_bytes = self._host.settings.limits.input_bytes
        arguments = await in_thread(arguments_in, form, operation, most_bytes)
        text = json.dumps(arguments, ensure_ascii=False, indent=2)
        return json_answer({"json": text, **self._as_code(operation, arguments)})

    async def matches(self, request: Request) -> Response:
        """Like `find`, but this includes the operations that lack a grant."""
        query = read(FindQuery, request.query_params)
        matches = await in_thread(self._host.selector.select, query.q, query.top_k)
        return json_answer({"names": [match.name for match in matches]})

    def _named_in(self, request: Request) -> Operation:
        name = request.path_params["name"]
        if (operation := self._host.registry.get(name)) is None:
            raise PluginError(
                f"There is no operation named {clipped(name, 100)!r}.",
                "GET /api/tools lists them.",
                code=ErrorCode.UNKNOWN_OPERATION,
            )
        return operation

    def _as_code(self, operation: Operation, arguments: dict[str, Any]) -> dict[str, str]:
        path = getattr(self._workbench.session, "path", None)
        call = (self._host.identity, operation, arguments, str(path) if path else None)
        return {"python": as_python(*call), "command": as_command(*call)}

    def _how_to_permit(self, tool: Tool) -> str | None:
        if missing := self._host.grants.missing(tool.plugin, tool.required_capabilities):
            return self._host.how_to_grant(tool.plugin, missing)
        return None if tool.permitted else "Its plugin has switched it off."
