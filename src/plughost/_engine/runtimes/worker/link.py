"""The host's end of the conversation with one worker. Nothing that the worker says is trusted."""

import asyncio
import itertools
import logging
import math
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass
from time import perf_counter

from plughost._engine.base.guests import PATIENCE_SECONDS, Errand, is_guest
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.threads import in_thread
from plughost._engine.model.outlet import CLOSING_SECONDS, Outlet
from plughost._engine.model.request import Request
from plughost._engine.model.runtime import Crash, OnChange, State
from plughost._engine.runtimes.sandbox.reports import Audit, Reports
from plughost._engine.runtimes.worker.channel import BadMessage, Channel, frame
from plughost._engine.runtimes.worker.launch import Launch
from plughost._engine.runtimes.worker.messages import (
    SPARE_BYTES,
    Answer,
    Cancel,
    Failure,
    HandlerState,
    Invoke,
    Item,
    Log,
    Nested,
    Open,
    Progress,
    Started,
    Step,
    Taken,
    ToHost,
    Withdraw,
)
from plughost._engine.runtimes.worker.nested import NestedCalls, Outer
from plughost._engine.runtimes.worker.process import WorkerProcess
from plughost.contract._context import ProgressCallback

GRACE_SECONDS = 0.15
_GRACE_FOR_EACH_OTHER_CALL = 0.001
_TICK = 0.01
_NOT_CLOSED = (
    "The generator %r did not end when it was closed, and so went with its worker. "
    "Its author can make it async, or give its blocking calls a timeout."
)
_OVERDUE = "it was killed, because a call ran past its timeout and would not stop"
_STOPPED = "it was stopped"


class WorkerLost(Exception):
    """The worker has ended. The text says how."""


@dataclass(slots=True)
class _Pending:
    reply: asyncio.Future[Answer | Failure | None]
    on_progress: ProgressCallback | None
    outer: Outer | None
    outlet: Outlet | None
    closing: tuple[str, asyncio.Event] | None = None
    """For a generator that has been cancelled: its name, and whether it has ended."""
    timer: asyncio.TimerHandle | None = None


class Link:
    def __init__(
        self,
        launch: Launch,
        secrets: Secrets,
        on_change: OnChange,
        on_handler_state: Callable[[HandlerState], None],
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self._process = WorkerProcess(launch, secrets)
        most_bytes = launch.output_bytes + SPARE_BYTES
        self._channel = Channel(
            self._process.socket, ToHost, self._receive, self._closed, most_bytes
        )
        self._nested = NestedCalls(self._channel, most_bytes)
        self._log = launch.log
        self._secrets = secrets
        self._on_change = on_change
        self._on_handler_state = on_handler_state
        self._numbers = itertools.count()
        self._pending: dict[int, _Pending] = {}
        self._overdue: set[int] = set()
        self._has_replied = False
        self._last_started = -1
        self._advances = 0
        """How often the worker has started or finished a request. Each counts at most twice."""
        self._watchdog: asyncio.Task[None] | None = None
        self._ending: asyncio.Task[str] | None = None
        """Once the channel is closed: the wait for the process, which gives how it ended."""
        self.has_exited = False

    @property
    def state(self) -> State:
        if self.has_exited or self.loop is not asyncio.get_running_loop():
            return State.EXITED
        return State.STALLED if self._overdue or self._ending else State.RUNNING

    @property
    def has_started(self) -> bool:
        """Whether the worker has got as far as its first request, and so as the plugin's code."""
        return self._advances > 0

    @property
    def is_busy(self) -> bool:
        """Whether it has a request, even one that nobody waits for any more."""
        return bool(self._pending)

    def sandbox_reports(self, audit: Audit) -> Reports:
        return self._process.sandbox_reports(self._pending.__len__, audit)

    async def connect(self) -> None:
        await self.loop.create_connection(lambda: self._channel, sock=self._process.socket)

    async def ask(
        self,
        request: Open | Step | Invoke,
        seconds: float = 0,
        on_progress: ProgressCallback | None = None,
        outer: Outer | None = None,
    ) -> Answer | Failure:
        """Return the worker's reply, or raise `WorkerLost`.

        If cancelled, the worker has until `seconds` after the request, and a little grace, to stop.
        Until then, it may make calls within `outer`. A generator has at least `CLOSING_SECONDS`,
        and is waited for.
        """
        reply = None
        if self._ending is None:
            number, due = next(self._numbers), self.loop.time() + seconds
            framed = frame(number, request)
            # Before it is sent, since another thread counts the calls as refusals are reported.
            outlet = outer.request.outlet if outer else None
            pending = _Pending(self.loop.create_future(), on_progress, outer, outlet)
            self._pending[number] = pending
            if outlet:
                outlet.on_room = lambda: self._channel.send(frame(number, Taken(*outlet.taken)))
            # Progress is reported on the loop, and must come before the answer.
            watch = self._channel.watch() if is_guest() and not on_progress else None
            if watch and not watch.has_guest:
                watch.take()
                self._channel.send(framed)
                enough_by = perf_counter() + PATIENCE_SECONDS
                while is_guest() and not pending.reply.done() and perf_counter() < enough_by:
                    await Errand(watch.wait)
                    Context().run(self._channel.read)  # what it reads may be for any caller
                watch.give_back()
            else:
                self._channel.send(framed)
            try:
                reply = await pending.reply
            except asyncio.CancelledError:
                if outer and outlet:
                    await self._close_generator(number, outer.request, due)
                else:
                    self._cancel(number, due)
                raise
        if reply is None:
            assert self._ending is not None
            raise WorkerLost(await asyncio.shield(self._ending))
        return reply

    def give_up(self) -> None:
        """Have the worker stop the requests that nobody waits for any more, or else end it."""
        for number, pending in self._pending.items():
            if pending.reply.cancelled():
                self._mark_overdue(number)

    async def quiesce(self) -> None:
        self.give_up()
        if self._watchdog:
            await asyncio.shield(self._watchdog)

    async def close(self) -> None:
        if self.loop is not asyncio.get_running_loop():
            self._process.kill(_STOPPED)
            self.has_exited = True
            await in_thread(lambda: self._process.wait(quote=False))
            return
        self._channel.close(_STOPPED)
        self._closed(_STOPPED)
        assert self._ending is not None
        await asyncio.shield(self._ending)

    def _cancel(self, number: int, due: float) -> None:
        if (pending := self._pending.get(number)) is None:
            return
        pending.on_progress = pending.outer = None
        self._channel.send(frame(number, Cancel()))
        if due <= self.loop.time() + _TICK:
            self._mark_overdue(number)
        elif math.isfinite(due):
            pending.timer = self.loop.call_at(due, self._mark_overdue, number)

    async def _close_generator(self, number: int, request: Request, due: float) -> None:
        # If the reader has only left, the item in the making still has its time.
        left = (reader := request.options.reader) and reader.has_left
        grace = max(CLOSING_SECONDS, request.timeout if left else 0)
        self._cancel(number, max(due, self.loop.time() + grace))
        if pending := self._pending.get(number):
            pending.closing = request.name, (ended := asyncio.Event())
            await ended.wait()

    def _mark_overdue(self, number: int) -> None:
        self._overdue.add(number)
        self._watchdog = self._watchdog or self.loop.create_task(self._kill_if_stuck())
        self._on_change(None)

    async def _kill_if_stuck(self) -> None:
        """A worker with a backlog is slow to see a cancellation, so only standing still counts.

        Time is counted in ticks, or the worker would be blamed for a delay of the host's own.
        """
        still = 0.0
        while self._overdue:
            advances, before = self._advances, perf_counter()
            await asyncio.sleep(_TICK)
            # On Windows the loop's clock is coarser than a tick, so the sleep may end at once.
            slept = min(perf_counter() - before, _TICK)
            still = still + slept if advances == self._advances else 0.0
            others = len(self._pending) - len(self._overdue)
            if self._overdue and still >= GRACE_SECONDS + others * _GRACE_FOR_EACH_OTHER_CALL:
                self._channel.close(_OVERDUE)
        self._watchdog = None

    def _receive(self, number: int, message: ToHost) -> None:
        match message:
            case Answer() | Failure():
                self._has_replied = True
                self._advances += 1
                self._settle(number, message)
            case Item(payload):
                pending = self._pending.get(number)
                if not (pending and pending.outlet) or pending.outlet.is_full:
                    raise BadMessage("an item that nobody asked for")
                pending.outlet.put(payload)
            case Started() if number > self._last_started and number in self._pending:
                self._last_started = number
                self._advances += 1
            case Progress(done, total, text):
                if (pending := self._pending.get(number)) and pending.on_progress:
                    # Apart from this read, so that a fault in the callback cannot end the worker.
                    self.loop.call_soon(pending.on_progress, done, total, self._secrets.mask(text))
            case Nested():
                pending = self._pending.get(message.outer)
                self._nested.start(number, message, pending.outer if pending else None)
            case Withdraw():
                self._nested.withdraw(number)
            case HandlerState():
                self._on_handler_state(message)
            case Log(level, text):
                level = min(max(level, logging.DEBUG), logging.CRITICAL)
                self._log.log(level, "%s", self._secrets.mask(text))

    def _settle(self, number: int, reply: Answer | Failure | None) -> None:
        if (pending := self._pending.pop(number, None)) is None:
            raise BadMessage("an answer that nobody asked for")
        if pending.timer:
            pending.timer.cancel()
        if pending.closing:
            name, ended = pending.closing
            ended.set()
            if reply is None:
                self._log.warning(_NOT_CLOSED, name)
        if not pending.reply.done():
            pending.reply.set_result(reply)
        else:
            self._overdue.discard(number)
            self._on_change(None)

    def _closed(self, reason: str | None) -> None:
        if self._ending is None:
            if reason:
                self._process.kill(reason)
            idle = all(pending.reply.cancelled() for pending in self._pending.values())
            self._ending = self.loop.create_task(self._await_exit(idle))
            for number in list(self._pending):
                self._settle(number, None)
            self._on_change(None)

    async def _await_exit(self, was_idle: bool) -> str:
        # One that never replied can have said why only on its standard error.
        cause = await in_thread(lambda: self._process.wait(quote=not self._has_replied))
        self.has_exited = True
        self._on_change(None if cause in (_OVERDUE, _STOPPED) else Crash(cause, was_idle))
        return cause
