"""The host's side of a generator's run: its items are read one by one, or collected as a list."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from plughost._engine.base.cancellation import CancelledFromWithin
from plughost._engine.base.deadlines import DeadlineExpired, unfinished_work, within
from plughost._engine.base.failures import as_failure, host_error
from plughost._engine.base.threads import fit_to_raise
from plughost._engine.base.wording import sentences
from plughost._engine.model.call import Call
from plughost._engine.model.handler import Handler, Outcome
from plughost._engine.model.outlet import ENDED, Outlet
from plughost._engine.schema.attachments import Attachment, joined
from plughost._engine.schema.results import sized_parts, too_many_items
from plughost.contract._errors import PluginError


class _Raised(NamedTuple):
    error: BaseException


class Run:
    """One attempt. The handler has a task of its own, which may take its time to clean up."""

    def __init__(self, call: Call, handler: Handler) -> None:
        self.call = call
        self.handler = handler
        self.outlet = call.outlet = Outlet(self._arrive)
        self.is_exhausted = False
        """Whether it has ended well, with its items as its only result."""
        self.task: asyncio.Task[None]
        self._loop = asyncio.get_running_loop()
        self._arrived: deque[bytes] = deque()
        self._is_woken = False
        self._ending: asyncio.Future[Outcome | _Raised] = self._loop.create_future()

    @property
    def has_ended(self) -> bool:
        return self._ending.done()

    @property
    def has_streamed(self) -> bool:
        return self.is_exhausted or self.outlet.items > 0

    def accept(self, items: list[bytes]) -> None:
        """What this raises ends the run."""
        raise NotImplementedError

    def whole(self) -> Outcome:
        """The call's outcome, after the last item."""
        raise NotImplementedError

    async def outcome(self, checked: Any, closing: set[asyncio.Task[None]]) -> Outcome:
        """The handler's task is in `closing` until it ends."""
        self.task = asyncio.create_task(self._produce(checked), name=f"generator {self.call.name}")
        lists: tuple[set[Any], ...] = (closing, unfinished_work.get(set()))
        for unfinished in lists:
            unfinished.add(self.task)
            self.task.add_done_callback(unfinished.discard)
        try:
            outcome = await self._ending
        finally:
            self.task.cancel()
        if isinstance(outcome, _Raised):
            raise outcome.error
        return self.whole() if self.is_exhausted else outcome

    def end(self, outcome: Outcome = ENDED, error: BaseException | None = None) -> None:
        """The items that have been made come first."""
        self.take_arrivals()
        if not self.has_ended:
            self.is_exhausted = outcome == ENDED and error is None
            self._ending.set_result(outcome if error is None else _Raised(error))

    def take_arrivals(self) -> None:
        self._is_woken = False
        items = [self._arrived.popleft() for _ in range(len(self._arrived))]
        if items and not self.has_ended:
            try:
                self.accept(items)
            except Exception as error:
                self._ending.set_result(_Raised(error))

    async def _produce(self, checked: Any) -> None:
        handler, call = self.handler, self.call
        try:
            self.end(handler.outcome(await within(math.inf, handler.run(checked, call)), call))
        except asyncio.CancelledError:  # the host cancels it only after the end
            self.end(error=CancelledFromWithin())
        except BaseException as error:
            self.end(error=fit_to_raise(error))

    def _arrive(self, item: bytes) -> None:
        """On any thread. The loop is woken once a burst."""
        self._arrived.append(item)
        if not self._is_woken:
            self._is_woken = True
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self.take_arrivals)


class Collection(Run):
    """For every caller but `stream`. The count is its progress, unless the handler reports any."""

    def __init__(self, call: Call, handler: Handler) -> None:
        super().__init__(call, handler)
        self._text = bytearray(b"[")
        self._files: list[Attachment] = []
        self._count = self._taken_bytes = 0
        self._size = len(b"[")
        self._report: Callable[..., object] | None = None
        if (context := call.options.context) and (report := context.on_progress):

            def handlers_own(*progress: Any) -> None:
                self._report = None
                report(*progress)

            self._report = report
            call.options = replace(call.options, context=replace(context, on_progress=handlers_own))

    def accept(self, items: list[bytes]) -> None:
        limit = self.call.output_bytes
        for item in items:
            text, files, size = sized_parts(item, limit)
            self._files += (Attachment((self._count, *path), file) for path, file in files)
            self._text += text + b","
            self._count += 1
            self._size += size + len(b",")
            self._taken_bytes += len(item)
        if self._size > limit:
            raise too_many_items(self._count, limit)
        self.outlet.note_taken(self._count, self._taken_bytes)
        if report := self._report:
            report(float(self._count), None, f"{self._count} so far")

    def whole(self) -> Outcome:
        return joined(bytes(self._text.removesuffix(b",") + b"]"), self._files)


def timed_out(call: Call, error: DeadlineExpired) -> PluginError:
    failure = as_failure(call.name, error, call.plugin)
    advice = (
        "If it may stay quiet for long, its author can give it a timeout of its own."
        if call.options.reader
        else "To get its items as they come, read it as a stream (`call --stream`, `wb.stream`)."
    )
    return host_error(failure.code, failure.message, sentences(failure.hint, advice))
