"""A batch in this process, with bounded concurrency."""

import asyncio
from collections import deque
from collections.abc import Sequence
from functools import partial
from time import perf_counter

from plughost._batches.crashes import CrashWatch
from plughost._batches.rows import Row, RowCaller
from plughost._batches.runner import SLICE_SECONDS, Runner
from plughost._batches.sprints import Sprints
from plughost._engine.base.contexts import in_own_context
from plughost._engine.base.guests import SharedLoop, is_guest
from plughost._engine.base.json_schema import has_files
from plughost._engine.model.plugin import Plugin
from plughost._engine.model.runtime import State
from plughost.contract._envelope import Envelope

_WINDOW = 1024
_TURN_SECONDS = 0.001

_Entry = tuple[Row, list[Envelope]]
"""A row, and a list that gets its envelope."""


class LocalRunner(Runner):
    def __init__(self, caller: RowCaller) -> None:
        super().__init__(caller)
        self._unanswered: deque[_Entry] = deque()
        self._waiting: deque[_Entry] = deque()
        self._suspects: deque[_Entry] = deque()
        """Rows that were lost with a worker. Each runs again alone, to find those to blame."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._working = 0
        self._is_alone = False
        self._progressed = asyncio.Event()
        self._yield_at = 0.0
        self._routes = caller.host.registry.routes
        self._sprints: Sprints | None = None

    async def open(self) -> None:
        job = self.caller.job
        operation = await self.caller.host.find(job.operation)
        self._read_only = operation is None or operation.read_only
        # A waiting row holds its files in memory, so only a few such rows may wait.
        is_heavy = operation and has_files([operation.input_schema, operation.output_schema])
        window = 2 * job.concurrency if is_heavy else max(_WINDOW, job.concurrency)
        # A row with side effects is recorded as started, so it must not wait in a queue.
        self.window = window if self._read_only else self._concurrency()
        self._crashes = CrashWatch(self.caller, may_repeat=self._read_only)
        if shared := SharedLoop.of_this_thread():
            self._sprints = Sprints(shared, self._after_sprint)

    @property
    def is_in_doubt(self) -> bool:
        return self._read_only and self._crashes.consecutive > 0

    def recall(self, good_row: Row) -> None:
        self._crashes.good_row = good_row

    async def exchange(self, rows: Sequence[Row]) -> list[Envelope]:
        entries = self._unanswered
        for row in rows:
            entries.append(entry := (row, list[Envelope]()))
            self._waiting.append(entry)
        self._yield_at = perf_counter() + SLICE_SECONDS
        self.pending = len(entries)
        if not self._read_only:
            self.window = max(self.window, self._concurrency())
        self._start_tasks()
        await asyncio.sleep(0)
        while entries and not entries[0][1] and self._working and self.must_wait(rows):
            self._progressed.clear()
            await self._progressed.wait()
        if self._is_stopped and not self._working:
            self._fail_remaining()
        ready: list[Envelope] = []
        while entries and entries[0][1]:
            ready += entries.popleft()[1]
        self.pending = len(entries)
        return ready

    async def close(self) -> None:
        self.caller.gave_up = True
        self._waiting.clear()
        self._suspects.clear()
        if self._sprints:
            self._sprints.end()
            await asyncio.sleep(0)  # a task that is cancelled before its first step cannot clean up
        if tasks := set(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    @property
    def _is_stopped(self) -> bool:
        return self._crashes.down is not None and self.caller.job.resumable

    @property
    def _one_at_a_time(self) -> bool:
        return bool(self._is_alone or self._suspects or self._crashes.consecutive)

    def _fail_remaining(self) -> None:
        """Raise why the plugin is down, once every row that had an effect has been returned."""
        down, entries = self._crashes.down, list(self._unanswered)
        assert down is not None
        if self._read_only:
            if entries and entries[0][1]:
                return
            raise down
        while entries and not entries[-1][1]:
            entries.pop()
        if not entries:
            raise down
        for (line, _), answer in entries:
            if not answer:
                answer.append(self.caller.refuse(line, down))

    def _start_tasks(self) -> None:
        most = 1 if self._one_at_a_time else self._concurrency()
        rows = 0 if self._is_stopped else len(self._waiting) + len(self._suspects)
        room, sprints = min(rows, most - self._working), self._sprints
        if room < 1 or (sprints and sprints.is_running):
            return
        if sprints and sprints.is_worthwhile and (plugin := self._plugin_for_sprint()):
            self._working += 1
            sprints.start(partial(self._sprint, sprints, plugin))
            return
        for _ in range(room):
            self._working += 1
            self._track(asyncio.create_task(self._work()))

    def _concurrency(self) -> int:
        host, job = self.caller.host, self.caller.job
        if (route := self._routes.get(job.operation)) is None:
            return job.concurrency
        operation, plugin = route
        most = operation.handler.most_at_once
        if plugin.version.runtime is None:  # the catalog does not say whether a handler is sync
            workers = host.settings.plugin(plugin.name).max_workers
            most = workers if workers > 1 else None
        return min(job.concurrency, most or job.concurrency)

    def _is_async(self) -> bool:
        """Only an async handler needs a new context, since any other already has its own."""
        route = self._routes.get(self.caller.job.operation)
        return route is None or route[0].handler.needs_task

    def _plugin_for_sprint(self) -> Plugin | None:
        """Return the plugin if it runs this operation on one of the host's threads."""
        job = self.caller.job
        route = self._routes.get(job.operation)
        if route is None or job.open_field or self._one_at_a_time or self._crashes.down:
            return None
        handler, plugin = route[0].handler, route[1]
        is_on_thread = plugin.isolation == "none" and not (handler.needs_task or handler.is_inline)
        return plugin if is_on_thread and plugin.state is State.RUNNING else None

    def _track(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _sprint(self, sprints: Sprints, plugin: Plugin) -> None:
        """Run rows without `CrashWatch`, since a plugin in this process has no worker to lose."""
        waiting, call = self._waiting, self.caller.call
        try:
            while waiting and plugin.state is State.RUNNING and is_guest():
                (line, arguments), answer = waiting.popleft()
                answer.append(await call(line, arguments, skip_backoff=True))
                sprints.rows += 1
        finally:
            self._working -= 1

    def _after_sprint(self, unfinished: asyncio.Task[None] | None) -> None:
        if unfinished:
            self._track(unfinished)
        self._start_tasks()
        self._progressed.set()

    async def _work(self) -> None:
        try:
            while (queue := self._suspects or self._waiting) and not self._is_stopped:
                if (alone := self._one_at_a_time) and self._working > 1:
                    break
                await self._answer(queue.popleft(), alone=alone)
                if alone and not self._one_at_a_time:
                    break  # so that the other tasks start again
                # Calls that never wait would otherwise starve the event loop.
                if perf_counter() > self._yield_at:
                    await asyncio.sleep(0)
                    self._yield_at = perf_counter() + _TURN_SECONDS
        finally:
            self._working -= 1
            self._start_tasks()
            if not self._working:
                self._progressed.set()

    async def _answer(self, entry: _Entry, *, alone: bool) -> None:
        row, answer = entry
        self._is_alone = alone
        try:
            call = self._crashes.call(row, alone=alone)
            envelope = await (in_own_context(call) if self._is_async() else call)
        finally:
            self._is_alone = False
        if self._sprints:
            self._sprints.rows += 1
        if envelope:
            answer.append(envelope)
            if entry is self._unanswered[0]:
                self._progressed.set()
        else:
            self._suspects.append(entry)
