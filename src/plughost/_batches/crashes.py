"""Decides whether a crash was caused by one row, or whether the plugin cannot run at all."""

import asyncio
import math

from plughost._batches.rows import Row, RowCaller
from plughost._engine.base.backoff import Backoff
from plughost._engine.base.failures import unavailable
from plughost._engine.model.runtime import Runtime, State
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError

MOST_CRASHES_IN_A_ROW = 25
_TRIES = 3
_FIRST_PAUSE = 1


class CrashWatch:
    """Calls rows without the host's back-off, which would refuse good rows after a few crashes."""

    def __init__(self, caller: RowCaller, *, may_repeat: bool) -> None:
        self.down: PluginError | None = None
        """Why the plugin cannot run any row, if it cannot."""
        self.consecutive = 0
        self.good_row: Row | None = None
        self._caller = caller
        self._routes = caller.host.registry.routes
        self._may_repeat = may_repeat
        self._rows_while_down = 0
        self._last_crash: object = None
        self._starting = asyncio.Lock()

    async def call(self, row: Row, *, alone: bool) -> Envelope | None:
        """Return the row's envelope, or None if the row may be innocent and should run again."""
        runtime = self._running() or await self._started()
        ended = runtime.ended_workers if runtime else 0
        if self.down and self._caller.job.resumable:
            return None
        # While it is down, the 1st, 2nd, 4th, 8th… row still gets a new worker.
        self._rows_while_down = self._rows_while_down + 1 if self.down else 0
        is_tried = self._rows_while_down.bit_count() <= 1
        envelope = await self._caller.call(*row, skip_backoff=is_tried)
        if envelope.ok:
            self.down, self.good_row = None, row
        if self.down:
            return envelope
        if not _was_lost(envelope, runtime, ended):
            self.consecutive = 0
            return envelope
        if self._may_repeat and not alone:
            return None
        if self._may_repeat and self.good_row:
            return envelope if await self._still_runs(self.good_row) else None
        if (crash := (runtime, runtime and runtime.ended_workers)) != self._last_crash:
            self._last_crash = crash
            self.consecutive += 1
        if self.consecutive >= MOST_CRASHES_IN_A_ROW:
            self._give_up(f"{self.consecutive} rows in a row", envelope)
        return envelope

    def _running(self) -> Runtime | None:
        route = self._routes.get(self._caller.job.operation)
        return route[1].version.runtime if route and route[1].state is State.RUNNING else None

    async def _started(self) -> Runtime | None:
        host, job = self._caller.host, self._caller.job
        pauses = Backoff(_FIRST_PAUSE, math.inf)
        async with self._starting:
            while not (self.down or self._running()):
                try:
                    await host.prepare(job.operation, self._caller.options_without_backoff)
                except PluginError as error:
                    pauses.fail()
                    route = self._routes.get(job.operation)
                    if pauses.failures == _TRIES or not route or route[1].state is not State.EXITED:
                        self.down = error
                    else:
                        await asyncio.sleep(pauses.pause)
        return self._running()

    async def _still_runs(self, row: Row) -> bool:
        """Return whether a row that succeeded before still gets an answer."""
        for _ in range(_TRIES):
            runtime = await self._started()
            if self.down:
                return False
            ended = runtime.ended_workers if runtime else 0
            envelope = await self._caller.call(*row, skip_backoff=True)
            if not _was_lost(envelope, runtime, ended):
                return True
        self._give_up("a row that it had run before", envelope)
        return False

    def _give_up(self, rows: str, last: Envelope) -> None:
        assert last.error is not None
        doctor = self._caller.host.identity.command("plugins", "doctor", last.meta["plugin"])
        message = f"The plugin crashed on {rows}. {last.error.message}"
        self.down = unavailable(message, f"To check it, run: {doctor}")


def _was_lost(envelope: Envelope, runtime: Runtime | None, ended: int) -> bool:
    """Return whether the call's worker died. `ended` counts the workers that had ended before."""
    if envelope.error is None or envelope.error.code != ErrorCode.PLUGIN_UNAVAILABLE:
        return False
    return runtime is not None and (runtime.state is State.EXITED or runtime.ended_workers > ended)
