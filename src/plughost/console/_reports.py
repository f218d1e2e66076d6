"""What the console shows and cannot change: plugins, health, errors, the audit trail, metrics."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response

from plughost._engine.base.threads import in_thread
from plughost._engine.model.call import Call
from plughost._engine.model.events import CALL_FINISHED
from plughost.console._activity import Activity
from plughost.console._answers import Parameters, json_answer, read
from plughost.console._plugins import plugin_reports
from plughost.console._prometheus import Prometheus
from plughost.sdk._async_workbench import AsyncWorkbench


class AuditQuery(Parameters):
    limit: int = Field(100, ge=1, le=1000)
    """The most records to return, newest first."""


class ErrorsQuery(AuditQuery):
    q: str = ""
    """A correlation ID, or other text that the record must contain."""


class ReportsApi:
    def __init__(self, workbench: AsyncWorkbench) -> None:
        self._workbench = workbench
        self._host = workbench._host
        self._activity = Activity()
        self._prometheus = Prometheus(workbench)
        self._revision = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Follow the workbench's calls, from any surface, and the changes to its operations."""
        self._host.events.on(CALL_FINISHED, self._record)
        self._host.registry.listeners.append(self._revise)
        try:
            yield
        finally:
            self._host.registry.listeners.remove(self._revise)
            self._host.events.off(CALL_FINISHED, self._record)

    async def info(self, request: Request) -> Response:
        app, chat = self._workbench.app, self._host.settings.chat
        document = getattr(self._workbench.session, "name", None)
        return json_answer(
            {
                "name": app.name,
                "version": app.version,
                "document": None if document is None else str(document),
                "chat": {"model": chat.model, "max_rounds": chat.max_rounds},
                "revision": self._revision,
            }
        )

    async def plugins(self, request: Request) -> Response:
        return json_answer({"plugins": plugin_reports(self._workbench)})

    async def health(self, request: Request) -> Response:
        return json_answer(
            {"plugins": self._workbench.health(), "activity": self._activity.series()}
        )

    async def errors(self, request: Request) -> Response:
        query = read(ErrorsQuery, request.query_params)
        sought = query.q.casefold()
        found = (
            error
            for error in reversed(self._host.metrics.errors)
            if any(isinstance(text, str) and sought in text.casefold() for text in error.values())
        )
        return json_answer({"errors": list(islice(found, query.limit))})

    async def audit(self, request: Request) -> Response:
        query, home = read(AuditQuery, request.query_params), self._host.home
        entries = home.audit_entries(newest_first=True) if home else ()
        return json_answer({"entries": await in_thread(list, islice(entries, query.limit))})

    async def metrics(self, request: Request) -> Response:
        text, kind = self._prometheus.exposition(request.headers.get("accept", ""))
        return Response(text, media_type=kind)

    def _record(self, call: Call) -> None:
        self._activity.record(call)
        self._prometheus.record(call)

    def _revise(self, *changes: object) -> None:
        self._revision += 1
