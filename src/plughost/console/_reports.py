"""What the console shows and cannot change: plugins, health, errors, the audit trail, metrics."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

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
from plughost.console._reloading import Reloading
from plughost.sdk._async_workbench import AsyncWorkbench


class RecordsQuery(Parameters):
    limit: int = Field(100, ge=1, le=1000)
    """The most records to return, newest first."""
    q: str = ""
    """A correlation ID, or other text that the record must contain."""


class ReportsApi:
    def __init__(self, workbench: AsyncWorkbench, reloading: Reloading) -> None:
        self._workbench = workbench
        self._host = workbench._host
        self._activity = Activity()
        self._prometheus = Prometheus(workbench)
        self._reloading = reloading
        self._instance = secrets.token_hex(8)
        self._revision = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Follow the workbench's calls, from any surface, and the changes to its operations."""
        self._host.events.on(CALL_FINISHED, self._record)
        self._host.registry.listeners.append(self._count_revision)
        try:
            yield
        finally:
            self._host.registry.listeners.remove(self._count_revision)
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
                "limits": {"input_bytes": self._host.settings.limits.input_bytes},
                "audit": {"calls": self._host.settings.audited_calls},
                "instance": self._instance,
                "revision": self._revision,
                "settings": await self._reloading.state(),
            }
        )

    async def plugins(self, request: Request) -> Response:
        return json_answer({"plugins": await plugin_reports(self._host)})

    async def health(self, request: Request) -> Response:
        running = self._host.registry.plugins
        plugins = {
            name: report | {"loaded": name in running}
            for name, report in self._workbench.health().items()
        }
        return json_answer({"plugins": plugins, "activity": self._activity.series()})

    async def errors(self, request: Request) -> Response:
        query = read(RecordsQuery, request.query_params)
        sought = query.q.casefold()
        found = (
            error
            for error in reversed(self._host.metrics.errors)
            if any(isinstance(text, str) and sought in text.casefold() for text in error.values())
        )
        return json_answer({"errors": list(islice(found, query.limit))})

    async def audit(self, request: Request) -> Response:
        query = read(RecordsQuery, request.query_params)
        if (home := self._host.home) is None:
            return json_answer({"entries": [], "why_none": "This host keeps no audit trail."})
        try:
            found = home.audit_entries(newest_first=True, containing=query.q)
            entries: list[dict[str, Any]] = await in_thread(list, islice(found, query.limit))
            if entries:
                return json_answer({"entries": entries, "why_none": None})
            oldest = await in_thread(next, home.audit_entries(), None)
        except OSError as error:
            why = f"The audit trail cannot be read: {error}"
        else:
            why = self._why_not_audited(query.q, oldest)
        return json_answer({"entries": [], "why_none": why})

    async def metrics(self, request: Request) -> Response:
        text, kind = self._prometheus.exposition(request.headers.get("accept", ""))
        return Response(text, media_type=kind)

    def _why_not_audited(self, sought: str, oldest: dict[str, Any] | None) -> str:
        audits_all = self._host.settings.audited_calls == "all"
        failed = (one for one in self._host.metrics.errors if one.get("correlation_id") == sought)
        if error := next(failed, None):
            route = self._host.registry.route(error["operation"])
            if error["plugin"] is None:
                return "This call named no operation, so it was not audited."
            if route and route[0].read_only and not audits_all:
                return f"{route[0].name!r} is read-only, so its calls are not audited."
        rule = "Calls of read-only operations are not audited"
        rule = "Every call is now audited" if audits_all else rule
        if oldest is None:
            return f"Nothing has been recorded. {rule}."
        return (
            f"No entry matches. {rule}, and the oldest entry that is still kept "
            f"is from {str(oldest.get('time'))[:10]}."
        )

    def _record(self, call: Call) -> None:
        self._activity.record(call)
        self._prometheus.record(call)

    def _count_revision(self, *changes: object) -> None:
        self._revision += 1
