"""A batch in this process, with bounded concurrency."""

import asyncio
from collections import deque
from collections.abc import Sequence
from time import perf_counter

from plughost._batches.rows import Row, RowCaller
from plughost._batches.runner import SLICE_SECONDS, Runner
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError

_WINDOW = 1024
_LONGEST_PAUSE_SECONDS = 8


class LocalRunner(Runner):
    def __init__(self, caller: RowCaller) -> None:
        super().__init__(caller)
        job = caller.job
        operation = caller.host.registry.get(job.operation)
        # With side effects, no row waits in line: all that were handed in are really under way.
        harmless = operation is None or operation.read_only
        self.window = max(_WINDOW, job.concurrency) if harmless else job.concurrency
        self._waiting: deque[tuple[Row, list[Envelope]]] = deque()
        self._suspects: deque[tuple[Row, list[Envelope]]] = deque()
        self._plugin = caller.host.plugin(operation.plugin) if operation else None
        self._closing = False
        self._answers: deque[list[Envelope]] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._working = 0
        self._first_is_ready = asyncio.Event()
        self._yield_at = 0.0

    async def exchange(self, rows: Sequence[Row]) -> list[Envelope]:
        for row in rows:
            self._answers.append(answer := list[Envelope]())
            self._waiting.append((row, answer))
        self._yield_at = perf_counter() + SLICE_SECONDS
        self.pending = len(self._answers)
        self._staff()
        await asyncio.sleep(0)
        while self._answers and not self._answers[0] and self.must_wait(rows):
            self._first_is_ready.clear()
            await self._first_is_ready.wait()
        ready: list[Envelope] = []
        while self._answers and self._answers[0]:
            ready += self._answers.popleft()
        self.pending = len(self._answers)
        return ready

    async def close(self) -> None:
        self._closing = True
        self._waiting.clear()
        self._suspects.clear()
        if tasks := set(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _staff(self) -> None:
        wanted = min(len(self._waiting), self.caller.job.concurrency - self._working)
        if self._suspects:
            wanted = int(not self._working)
        for _ in range(wanted):
            self._working += 1
            task = asyncio.create_task(self._work(alone=bool(self._suspects)))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _work(self, *, alone: bool) -> None:
        queue = self._suspects if alone else self._waiting
        try:
            while queue and (alone or not self._suspects):
                await self._answer(*queue.popleft(), alone=alone)
                # Calls that never wait would otherwise keep the loop from everything else.
                if perf_counter() > self._yield_at:
                    await asyncio.sleep(0)
        finally:
            self._working -= 1
            self._staff()

    async def _answer(self, row: Row, answer: list[Envelope], *, alone: bool) -> None:
        # Beyond this, it is not a few bad rows: the plugin is broken, and the rest fail quickly.
        if (
            self._plugin
            and 0 < (pause := self._plugin.restarts.pause_left) <= _LONGEST_PAUSE_SECONDS
        ):
            await asyncio.sleep(pause + SLICE_SECONDS)
        envelope = None
        try:
            envelope = await self.caller.call(*row, lambda: self._closing)
        finally:
            # Without an envelope, the batch is closing or the plugin cancelled this task.
            envelope = envelope or self.caller.refuse(row[0], PluginError("It was cancelled."))
            if envelope.error and not alone and self._may_be_innocent(envelope.error.code):
                self._suspects.append((row, answer))
            else:
                answer.append(envelope)
                if answer is self._answers[0]:
                    self._first_is_ready.set()

    def _may_be_innocent(self, code: str) -> bool:
        """A row lost with its worker runs again, alone, if that can do no harm."""
        host = self.caller.host
        operation = host.registry.get(self.caller.job.operation)
        if code != ErrorCode.PLUGIN_UNAVAILABLE or operation is None or not operation.read_only:
            return False
        return self._plugin is not None and self._plugin.isolation != "none" and not self._closing
