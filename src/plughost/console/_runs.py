"""The page's calls. Each has an ID, so that it runs once and its result outlives the request."""

import asyncio
from collections import deque
from http import HTTPStatus
from typing import Any

from pydantic import StrictBool
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from plughost._engine.base.json_input import read_arguments
from plughost._engine.base.threads import in_thread
from plughost._engine.host import Host
from plughost._engine.model.request import CallOptions
from plughost.console._answers import NDJSON, PATIENCE_SECONDS, Refusal, json_answer, read
from plughost.console._forms import Form, arguments_in
from plughost.console._streams import PageLines, Streams, line_of
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError

MOST_RUNS = 200
_MOST_DROPPED = 10_000
_MOST_BYTES = 32 * 1024 * 1024


class Order(Form):
    operation: str
    confirmed: StrictBool = False


class Runs:
    def __init__(self, host: Host, streams: Streams) -> None:
        self._host = host
        self._streams = streams
        self._by_id: dict[str, asyncio.Task[bytes] | None] = {}
        """Oldest first. None stands for an ID that the page was told is unknown."""
        self._dropped: deque[str] = deque(maxlen=_MOST_DROPPED)
        """The IDs whose results have made room, which must not pass for calls that never ran."""

    async def start(self, request: Request) -> Response:
        order, id = await _order_in(request), request.path_params["run"]
        if id not in self._by_id and id not in self._dropped:
            self._remember(id, asyncio.create_task(self._call(order)))
        return await self.outcome(request)

    async def stream(self, request: Request) -> ASGIApp:
        """A stream ends with its request, so only its ID is kept."""
        order, id = await _order_in(request), request.path_params["run"]
        if id in self._by_id or id in self._dropped:
            raise Refusal(HTTPStatus.CONFLICT, "This call has been started before.", "")
        self._dropped.append(id)
        arguments = await self._arguments(order)
        if isinstance(arguments, Envelope):
            return Response(line_of(arguments), media_type=NDJSON)
        options = CallOptions(confirmed=order.confirmed)
        return self._streams.answer(order.operation, arguments, options, PageLines)

    async def outcome(self, request: Request) -> Response:
        """The envelope, or status 202 while the call is running."""
        id = request.path_params["run"]
        if id in self._dropped:
            return json_answer({"lost": "unknown"})
        if (run := self._by_id.get(id)) is None:
            # The request to start it may only be late, and must not run after this answer.
            self._remember(id, None)
            raise Refusal(HTTPStatus.NOT_FOUND, "The server has no record of this call.", "")
        await asyncio.wait([run], timeout=PATIENCE_SECONDS)
        if not run.done():
            return json_answer({"running": True}, HTTPStatus.ACCEPTED)
        return Response(run.result(), 200, {"Cache-Control": "no-store"}, "application/json")

    async def close(self) -> None:
        """Let the calls finish, as the server does for those that a request waits for."""
        if runs := [run for run in self._by_id.values() if run]:
            await asyncio.wait(runs, timeout=self._host.settings.limits.timeout + 1)

    async def _call(self, order: Order) -> bytes:
        answer = await self._arguments(order)
        if not isinstance(answer, Envelope):
            options = CallOptions(confirmed=order.confirmed)
            answer = await self._host.call_in_task(order.operation, answer, options)
        return to_json(answer.to_dict())

    async def _arguments(self, order: Order) -> dict[str, Any] | Envelope:
        """An envelope is their refusal."""
        host, name = self._host, order.operation
        most_bytes = host.settings.limits.input_bytes
        try:
            await host.find(name)
            return await in_thread(arguments_in, order, host.operation(name), most_bytes)
        except PluginError as error:
            return host.refuse(name, error)

    def _remember(self, id: str, run: asyncio.Task[bytes] | None) -> None:
        """The oldest results make room. A call that is running is never forgotten."""
        ended = {
            key: len(one.result()) if one and not one.cancelled() and not one.exception() else 0
            for key, one in self._by_id.items()
            if one is None or one.done()
        }
        while len(ended) >= MOST_RUNS or sum(ended.values()) > _MOST_BYTES:
            oldest = next(iter(ended))
            del ended[oldest], self._by_id[oldest]
            self._dropped.append(oldest)
        self._by_id[id] = run


async def _order_in(request: Request) -> Order:
    body = await request.body()
    return read(Order, read_arguments(body, len(body)))
