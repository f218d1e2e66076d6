"""One call, whose items are read as they come. It goes the one call path, in a task of its own."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter

from plughost._engine.base.deadlines import DeadlineExpired
from plughost._engine.base.json_input import Arguments
from plughost._engine.calling.generator_run import Run
from plughost._engine.model.call import Call
from plughost._engine.model.handler import Handler, Outcome
from plughost._engine.model.outlet import MOST_ITEMS
from plughost._engine.model.request import CallOptions
from plughost._engine.schema.results import sized_parts, unreadable
from plughost._engine.telemetry.tracing import Caller
from plughost.contract._envelope import Envelope

_LEAVING_SECONDS = 1.0
_NEGLECTED_SECONDS = 0.5


class Stream:
    """Use it on the host's loop. The call begins with the first `take`."""

    def __init__(
        self,
        call: Caller,
        name: str,
        arguments: Arguments,
        options: CallOptions,
        promises_items: Callable[[], bool],
    ) -> None:
        """What `promises_items` may still return a list, which is then taken apart."""
        options = replace(options, reader=self)
        self._promises_items = promises_items
        self.has_left = False
        self._call = partial(call, name, arguments, options, lambda: self.has_left)
        self._task: asyncio.Task[Envelope] | None = None
        self._run: _ReadRun | None = None
        self._ready: deque[tuple[Envelope, int]] = deque()
        self._taken_items = self._taken_bytes = 0
        self._is_over = False
        self._waiting: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self.last_read = perf_counter()
        """A reader sets it too, as it works through a portion."""

    @property
    def is_neglected(self) -> bool:
        return not self._waiting and perf_counter() > self.last_read + _NEGLECTED_SECONDS

    async def take(self) -> list[Envelope]:
        """The next envelopes, or none after the last. Only now do those before count as read."""
        if self._is_over:
            return []
        if self._task is None:
            try:
                loop = asyncio.get_running_loop()
            except RuntimeError:  # the host is closed, and so answers at once
                self._is_over = True
                return [await self._call()]
            self._task = loop.create_task(self._call())
            self._task.add_done_callback(lambda _: self._wake())
        if self._run and not self._task.done():
            self._run.outlet.note_taken(self._taken_items, self._taken_bytes)
        if not (self._ready or self._task.done()):
            await self._wait()
        self.last_read = perf_counter()
        if not self._ready:
            self._is_over = True
            last = self._task.result()
            if last.ok and self._run and self._run.is_exhausted:
                return []
            is_list = last.ok and isinstance(last.data, list) and self._promises_items()
            return _items_of(last) if is_list else [last]
        # Half the lead, so that the generator can work while these are read.
        portion = [self._ready.popleft() for _ in range(min(len(self._ready), MOST_ITEMS // 2))]
        self._taken_items += len(portion)
        self._taken_bytes += sum(size for _, size in portion)
        return [envelope for envelope, _ in portion]

    async def close(self) -> None:
        """Stop the generator, and wait a moment for it to clean up. Harmless after the end."""
        self._is_over = True
        if self._task is None or self._task.done():
            return
        self.has_left = True
        if self._run and not self._run.has_ended:
            self._run.end()
            await asyncio.wait([self._task, self._run.task], timeout=_LEAVING_SECONDS)
        elif self._run is None or not self._run.is_exhausted:
            self._task.cancel()

    def start_run(self, call: Call, handler: Handler) -> Run:
        """For the call path, at each attempt."""
        self._run = _ReadRun(call, handler, self)
        self._watch()
        return self._run

    def add(self, envelope: Envelope, size: int) -> None:
        self._ready.append((envelope, size))
        self._wake()

    async def _wait(self) -> None:
        self._waiting = asyncio.get_running_loop().create_future()
        self._watch()
        try:
            await self._waiting
        finally:
            self._waiting = None
            self._watch()

    def _wake(self) -> None:
        if self._waiting and not self._waiting.done():
            self._waiting.set_result(None)

    def _watch(self) -> None:
        """The timeout counts only while the reader waits and the generator runs."""
        if self._timer:
            self._timer.cancel()
        if self._waiting and (run := self._run):
            self._timer = self._waiting.get_loop().call_later(run.call.timeout, self._expire, run)

    def _expire(self, run: Run) -> None:
        run.take_arrivals()  # the loop may have been held up while they came
        if not self._ready:
            run.end(error=DeadlineExpired(run.call.timeout, "give its next item"))


def _items_of(whole: Envelope) -> list[Envelope]:
    shared = {key: value for key, value in whole.meta.items() if key != "files"}
    metas = [shared | {"item": number} for number in range(len(whole.data))]
    for number, *path in whole.meta.get("files", ()):
        metas[number].setdefault("files", []).append(path)
    return [Envelope(True, item, None, meta) for item, meta in zip(whole.data, metas, strict=True)]


class _ReadRun(Run):
    def __init__(self, call: Call, handler: Handler, stream: Stream) -> None:
        super().__init__(call, handler)
        self._stream = stream
        self._count = 0

    def accept(self, items: list[bytes]) -> None:
        call, now = self.call, perf_counter()
        for item in items:
            text, files, _ = sized_parts(item, call.output_bytes)
            try:
                data = self.handler.decode_item(text, files)
            except ValueError as unfit:
                raise unreadable(unfit) from None
            meta = partial(call.item_meta, self._count, now, text, files)
            self._stream.add(Envelope(True, data, None, meta), len(item))
            self._count += 1

    def whole(self) -> Outcome:
        return b"null"
