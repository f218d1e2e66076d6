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

from plughost._engine.base.threads import in_thread
from plughost._engine.host import Host
from plughost._engine.model.request import CallOptions
from plughost.console._answers import HEARTBEAT_SECONDS, NDJSON, Refusal, json_answer
from plughost.console._forms import Form, arguments_in, read_form
from plughost.console._streams import PageLines, Streams, line_of
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError

MOST_RUNS = 200
_MOST_DROPPED = 10_000
_MOST_BYTES = 32 * 1024 * 1024


class RunRequest(Form):
    operation: str
    confirmed: StrictBool = False


class Runs:
    def __init__(self, host: Host, streams: Streams) -> None:
        self._host = host
        self._streams = streams
        self._by_id: dict[str, asyncio.Task[bytes] | None] = {}
        """The runs, oldest first. None marks an ID that was reported as unknown."""
        self._dropped: deque[str] = deque(maxlen=_MOST_DROPPED)
        """The IDs of evicted results, so that they are not mistaken for calls that never ran."""

    async def start(self, request: Request) -> Response:
        wanted, id = await read_form(RunRequest, request), request.path_params["run"]
        if id not in self._by_id and id not in self._dropped:
            self._remember(id, asyncio.create_task(self._call(wanted)))
        return await self.outcome(request)

    async def stream(self, request: Request) -> ASGIApp:
        """A stream ends with its request, so only its ID is kept."""
        wanted, id = await read_form(RunRequest, request), request.path_params["run"]
        if id in self._by_id or id in self._dropped:
            raise Refusal(HTTPStatus.CONFLICT, "This call has been started before.", "")
        self._dropped.append(id)
        arguments = await self._arguments(wanted)
        if isinstance(arguments, Envelope):
            return Response(line_of(arguments), media_type=NDJSON)
        options = CallOptions(confirmed=wanted.confirmed)
        return self._streams.answer(wanted.operation, arguments, options, PageLines)

    async def outcome(self, request: Request) -> Response:
        """The envelope, or status 202 while the call is running."""
        id = request.path_params["run"]
        if id in self._dropped:
            return json_answer({"lost": "unknown"})
        if (run := self._by_id.get(id)) is None:
            # The request to start it may only be late, and must not run after this answer.
            self._remember(id, None)
            raise Refusal(HTTPStatus.NOT_FOUND, "The server has no record of this call.", "")
        await asyncio.wait([run], timeout=HEARTBEAT_SECONDS)
        if not run.done():
            return json_answer({"running": True}, HTTPStatus.ACCEPTED)
        return Response(run.result(), 200, {"Cache-Control": "no-store"}, "application/json")

    async def close(self) -> None:
        """Let the calls finish, as the server does for those that a request waits for."""
        if runs := [run for run in self._by_id.values() if run]:
            await asyncio.wait(runs, timeout=self._host.settings.limits.timeout + 1)

    async def _call(self, wanted: RunRequest) -> bytes:
        answer = await self._arguments(wanted)
        if not isinstance(answer, Envelope):
            options = CallOptions(confirmed=wanted.confirmed)
            answer = await self._host.call_in_task(wanted.operation, answer, options)
        return to_json(answer.to_dict())

    async def _arguments(self, wanted: RunRequest) -> dict[str, Any] | Envelope:
        """Return the arguments, or an envelope that says why they were refused."""
        host, name = self._host, wanted.operation
        most_bytes = host.settings.limits.input_bytes
        try:
            await host.find(name)
            return await in_thread(arguments_in, wanted, host.operation(name), most_bytes)
        except PluginError as error:
            return host.refuse(name, error)

    def _remember(self, id: str, run: asyncio.Task[bytes] | None) -> None:
        """Evict the oldest results to make room. A running call is never evicted."""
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
