"""An ordered map, fed by its caller.

The caller hands rows in and takes envelopes out, so the rows are read on the caller's own thread,
and nothing runs that the caller has not had the chance to write down first.
"""

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from time import perf_counter

from plughost._engine.batching.rows import Row, RowCaller
from plughost.contract.envelope import Envelope
from plughost.contract.errors import PluginError

_WINDOW = 1024
_SLICE_SECONDS = 0.02


class Runner:
    window: int
    """The most rows that may be handed in and not yet taken out."""

    def __init__(self, caller: RowCaller) -> None:
        self.caller = caller
        self.pending = 0

    async def open(self) -> None:
        """Raise `PluginError` if the batch cannot run."""

    async def exchange(self, rows: Sequence[Row]) -> list[Envelope]:
        """Start `rows`, and return the next envelopes. It waits for one only if `must_wait`."""
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError

    def must_wait(self, rows: Sequence[Row]) -> bool:
        """Only when no more rows can come, or a slow source would be run one row at a time."""
        return not rows or self.pending >= self.window

    def next_rows(self, source: Iterator[Row]) -> list[Row]:
        """As many as there is room for; fewer if they are slow in coming."""
        rows: list[Row] = []
        room, enough_by = self.window - self.pending, perf_counter() + _SLICE_SECONDS
        while len(rows) < room and (row := next(source, None)):
            rows.append(row)
            if perf_counter() > enough_by:
                break
        return rows


class LocalRunner(Runner):
    def __init__(self, caller: RowCaller) -> None:
        super().__init__(caller)
        job = caller.job
        operation = caller.host.registry.get(job.operation)
        # With side effects, no row waits in line: all that were handed in are really under way.
        harmless = operation is None or operation.read_only
        self.window = max(_WINDOW, job.concurrency) if harmless else job.concurrency
        self._waiting: deque[tuple[Row, list[Envelope]]] = deque()
        self._answers: deque[list[Envelope]] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._working = 0
        self._first_is_ready = asyncio.Event()
        self._yield_at = 0.0

    async def exchange(self, rows: Sequence[Row]) -> list[Envelope]:
        for row in rows:
            self._answers.append(answer := list[Envelope]())
            self._waiting.append((row, answer))
        self._yield_at = perf_counter() + _SLICE_SECONDS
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
        self._waiting.clear()
        if tasks := set(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _staff(self) -> None:
        for _ in range(min(len(self._waiting), self.caller.job.concurrency - self._working)):
            self._working += 1
            task = asyncio.create_task(self._work())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _work(self) -> None:
        try:
            while self._waiting:
                (line, arguments), answer = self._waiting.popleft()
                try:
                    answer.append(await self.caller.call(line, arguments))
                finally:
                    if not answer:  # the batch is closing, or the plugin cancelled this task
                        answer.append(self.caller.refuse(line, PluginError("It was cancelled.")))
                    if answer is self._answers[0]:
                        self._first_is_ready.set()
                # Calls that never wait would otherwise keep the loop from everything else.
                if perf_counter() > self._yield_at:
                    await asyncio.sleep(0)
        finally:
            self._working -= 1
            self._staff()
