import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from time import monotonic

from plughost._engine.loading.admission import Admission
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.plugin import Plugin
from plughost._engine.model.record import PluginRecord, Status
from plughost.contract._errors import PluginError

_CRASHES_BEFORE_PAUSE = 3
_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 60.0


class Crashes:
    """A worker's crashes, and the pause that a run of them earns."""

    def __init__(self) -> None:
        self.total = self.in_a_row = 0
        self.last_cause = ""
        self._last_at = 0.0

    def record(self, cause: str) -> None:
        self.total += 1
        self.in_a_row += 1
        self.last_cause = cause
        self._last_at = monotonic()

    @property
    def looping(self) -> bool:
        return self.in_a_row >= _CRASHES_BEFORE_PAUSE

    @property
    def pause_left(self) -> float:
        if not self.looping:
            return 0.0
        doublings = min(self.in_a_row - _CRASHES_BEFORE_PAUSE, 10)
        pause = min(_FIRST_PAUSE * 2.0**doublings, _LONGEST_PAUSE)
        return max(0.0, self._last_at + pause - monotonic())


class Slot:
    """The state of one admitted plugin, across its versions and its workers."""

    def __init__(self, admission: Admission) -> None:
        self.admission = admission
        self.plugin: Plugin | None = None
        self.failure: PluginError | None = None
        """With `plugin` set too, it is an edit that failed, and the old version still runs."""
        self.refusal: Verdict | None = None
        """The gate's answer, if it changed its mind between start-up and the first call."""
        self.lost_operations: set[str] = set()
        self.crashes = Crashes()
        self.has_run = False
        self.busy: asyncio.Future[None] | None = None
        """A load or a swap under way, which calls wait for."""
        self.held = False

    async def settled(self) -> None:
        while self.busy:
            await asyncio.wait([self.busy])

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        """Make new calls wait."""
        await self.settled()
        self.busy = busy = asyncio.get_running_loop().create_future()
        self.held = True
        if self.plugin:
            self.plugin.ready = False
        try:
            yield
        finally:
            self.busy, self.held = None, False
            busy.set_result(None)

    @property
    def record(self) -> PluginRecord:
        if self.refusal:
            return self.refusal.record
        record = self.admission.verdict.record
        if self.failure:
            failure = self.failure
            record = replace(record, status=Status.ERROR, error=failure.message, hint=failure.hint)
        if self.plugin and self.plugin.manifest:
            manifest = self.plugin.manifest.to_dict()
            operations = [operation.name for operation in self.plugin.operations]
            record = replace(record, status=Status.LOADED, manifest=manifest, operations=operations)
        return record
