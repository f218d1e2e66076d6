"""The workers of one plugin: which of them gets a call, when one is added, and when one is let go.

Only the end of its worker stops a plain function. So where there can be several workers, such a
call has one to itself. Async calls can be cancelled, and share theirs.

A pool grows only while one of its workers lives. After that it has ended for good, and the plugin
is loaded anew like any other that has exited.
"""

import asyncio
import contextvars
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from plughost._engine.base.backoff import Backoff
from plughost._engine.base.deadlines import restart_deadline
from plughost._engine.base.idleness import IdleTimer
from plughost._engine.model.call import Call
from plughost._engine.model.handler import Outcome
from plughost._engine.model.request import Request
from plughost._engine.model.runtime import Crash, NotStarted, OnChange, State
from plughost._engine.runtimes.worker.remote import RemoteWorker

_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 300.0

Step = Callable[[], Coroutine[Any, Any, None]]


class PoolTerms(NamedTuple):
    """The user's limits, and what only the layer that loads plugins can do."""

    max_workers: int
    idle_seconds: float | None
    restarts: Backoff
    """The plugin's, which also holds for a worker that would replace a crashed one."""
    add_worker: Callable[[Step], Awaitable[bool]]
    """Takes the step if the gate still agrees, and says whether that went well."""
    stop_worker: Callable[[Step], Awaitable[None]]


class _Member:
    def __init__(self, pool: "Pool") -> None:
        self.worker = pool.new_worker(partial(pool.note_change, self))
        self.calls: set[Request] = set()
        self.is_exclusive = False
        """While it is busy: whether with a call that has it to itself."""
        self.is_expendable = False
        """Whether that call could also be cut short without harm."""
        self.is_leaving = False
        self.idle = IdleTimer(
            pool.terms.idle_seconds, lambda: self.is_busy, partial(pool.let_go, self)
        )

    @property
    def is_busy(self) -> bool:
        return bool(self.calls) or self.worker.is_busy

    @property
    def state(self) -> State:
        state = self.worker.state
        return State.STALLED if self.is_leaving and state is State.RUNNING else state


class Pool:
    def __init__(
        self,
        new_worker: Callable[[OnChange], RemoteWorker],
        bring_up: Callable[[RemoteWorker], Coroutine[Any, Any, None]],
        terms: PoolTerms,
        on_change: OnChange,
    ) -> None:
        self.new_worker, self.terms = new_worker, terms
        self.most = terms.max_workers
        self.ended = 0
        self._bring_up = bring_up
        self._on_change = on_change
        self._members = [_Member(self)]
        self.first = self._members[0].worker
        self._most_shared = self.most
        self._waiting: OrderedDict[asyncio.Future[_Member], tuple[Request, bool]] = OrderedDict()
        self._starting: set[asyncio.Task[None]] = set()
        self._stopping: set[asyncio.Task[None]] = set()
        self._failed_starts = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        self._after_pause: asyncio.TimerHandle | None = None
        self._is_closed = False

    @property
    def workers(self) -> list[RemoteWorker]:
        return [member.worker for member in self._members]

    @property
    def state(self) -> State:
        states = [member.state for member in self._members]
        if State.RUNNING in states:
            return State.STALLED if self._is_closed else State.RUNNING
        is_changing = State.STALLED in states or _on_this_loop(self._starting)
        return State.STALLED if is_changing else State.EXITED

    def open(self, *, has_blocking: bool) -> None:
        """Begin to take calls, once the first worker has started."""
        # Or long async calls could keep every worker from the others.
        self._most_shared = max(1, self.most - has_blocking)
        for member in self._members:
            member.idle.start()

    async def close(self) -> None:
        self._is_closed = True
        self._turn_away()
        if self._after_pause:
            self._after_pause.cancel()
        for task in _on_this_loop(self._starting):
            task.cancel()
        members = list(self._members)
        for member in members:
            member.idle.cancel()
        stops = [member.worker.stop() for member in members if not member.is_leaving]
        others = _on_this_loop(self._starting | self._stopping)
        for ending in await asyncio.gather(*stops, *others, return_exceptions=True):
            if isinstance(ending, Exception):
                raise ending

    def invoke(
        self, arguments: bytes, request: Request, only_validate: bool, blocks: bool
    ) -> Coroutine[Any, Any, Outcome]:
        if self.most == 1 and self.terms.idle_seconds is None:  # there is nothing to decide
            return self.first.invoke(arguments, request, only_validate)
        return self._invoke(arguments, request, only_validate, blocks)

    async def _invoke(
        self, arguments: bytes, request: Request, only_validate: bool, blocks: bool
    ) -> Outcome:
        began, member = monotonic(), self._place(request, blocks)
        has_waited, member = member is None, member or await self._wait_for_place(request, blocks)
        try:
            # Or under load every call would start too late to finish, and cost its worker.
            if has_waited and request.outlet is None:
                request.waited = monotonic() - began
                await restart_deadline()
            return await member.worker.invoke(arguments, request, only_validate)
        finally:
            self._release(member, request)

    def note_change(self, member: _Member, crash: Crash | None) -> None:
        if member not in self._members:  # a start that fails is reported as that
            return
        member.idle.note_use()
        if member.state is State.EXITED and member.worker.has_ended:
            member.idle.cancel()
            self._members.remove(member)
            self.ended += 1
        self._changed(crash)

    def let_go(self, member: _Member) -> None:
        member.is_leaving = True
        self._in_background(self._stopping, self.terms.stop_worker(member.worker.stop))
        self._changed(None)

    def _changed(self, crash: Crash | None) -> None:
        self._on_change(crash)
        if self.state is State.EXITED:
            self._is_closed = True
            self._turn_away()
        else:
            self._serve_waiting()

    def _place(self, request: Request, blocks: bool) -> _Member | None:
        """Give the call a worker, if one can take it now."""
        if self.most == 1:
            member = self._members[0] if self._members else None
            member = None if member is None or member.is_leaving else member
        else:
            member = self._serving_outer(request) or self._choose(request, blocks)
        if member:
            member.calls.add(request)
        return member

    def _serving_outer(self, request: Request) -> _Member | None:
        """A call within one of this plugin's own must not wait for the worker that waits for it."""
        outer = request.outer if isinstance(request, Call) else None
        while outer:
            for member in self._members:
                if outer in member.calls:
                    member.is_expendable = False
                    return member
            outer = outer.outer
        return None

    def _choose(self, request: Request, blocks: bool) -> _Member | None:
        running = [member for member in self._members if member.state is State.RUNNING]
        # Always the oldest, so that the others become idle when there is less to do.
        free = next((member for member in running if not member.is_busy), None)
        shared = [] if blocks else [m for m in running if m.is_busy and not m.is_exclusive]
        may_spread = len(shared) < self._most_shared
        if free and may_spread:
            free.is_exclusive = blocks
            free.is_expendable = blocks and _only_reads(request)
            return free
        if shared and may_spread:
            self._grow(1, request)
        return min(shared, key=lambda member: len(member.calls), default=None)

    async def _wait_for_place(self, request: Request, blocks: bool) -> _Member:
        was_reached, request.reached_handler = request.reached_handler, False
        if self._is_closed or self.state is State.EXITED:
            self._on_change(None)  # a worker of another event loop cannot say so itself
            raise NotStarted
        turn: asyncio.Future[_Member] = asyncio.get_running_loop().create_future()
        self._waiting[turn] = request, blocks
        self._make_room(request)
        try:
            member = await turn
        except BaseException:
            self._waiting.pop(turn, None)
            if turn.done() and not turn.cancelled() and not turn.exception():
                self._release(turn.result(), request)
            raise
        if member.state is not State.RUNNING:  # since it was chosen
            self._release(member, request)
            raise NotStarted
        request.reached_handler = was_reached
        return member

    def _release(self, member: _Member, request: Request) -> None:
        member.calls.discard(request)
        member.idle.note_use()
        if self._waiting:
            self._serve_waiting()

    def _serve_waiting(self) -> None:
        while self._waiting:
            turn, (request, blocks) = next(iter(self._waiting.items()))
            if not turn.done():
                if (member := self._place(request, blocks)) is None:
                    self._make_room(request)
                    return
                turn.set_result(member)
            del self._waiting[turn]

    def _turn_away(self) -> None:
        while self._waiting:
            turn, _ = self._waiting.popitem(last=False)
            if not turn.done() and not turn.get_loop().is_closed():
                turn.set_exception(NotStarted())

    def _make_room(self, request: Request) -> None:
        self._grow(len(self._waiting), request)
        if len(self._waiting) > len(self._starting):
            for member in self._members:
                if member.is_expendable and member.is_busy and not member.calls:
                    member.is_expendable = False
                    member.worker.give_up()

    def _grow(self, wanted: int, request: Request) -> None:
        room = min(wanted, self.most - len(self._members)) - len(self._starting)
        if room <= 0 or self._is_closed:
            return
        backs_off = 0 if request.options.skip_backoff else self.terms.restarts.pause_left
        if pause := max(backs_off, self._failed_starts.pause_left):
            self._after_pause = self._after_pause or asyncio.get_running_loop().call_later(
                pause, self._end_pause, context=contextvars.Context()
            )
            return
        for _ in range(room):
            self._in_background(self._starting, self._add(_Member(self)))

    def _end_pause(self) -> None:
        self._after_pause = None
        self._serve_waiting()

    async def _add(self, member: _Member) -> None:
        is_up = False
        try:
            is_up = await self.terms.add_worker(partial(self._bring_up, member.worker))
        finally:
            if not (is_up and member.state is State.RUNNING):
                self._failed_starts.fail()
                await self.terms.stop_worker(member.worker.stop)
                is_up = False
        self._starting.discard(asyncio.current_task())
        if is_up:
            self._failed_starts.reset()
            self._members.append(member)
            member.idle.start()
        self._changed(None)

    def _in_background(self, tasks: set[asyncio.Task[None]], work: Any) -> None:
        # In a context of its own, since it is no part of the call that has caused it.
        tasks.add(task := asyncio.create_task(work, context=contextvars.Context()))
        task.add_done_callback(tasks.discard)


def _only_reads(request: Request) -> bool:
    return isinstance(request, Call) and bool(request.operation and request.operation.read_only)


def _on_this_loop(tasks: set[asyncio.Task[None]]) -> list[asyncio.Task[None]]:
    return [task for task in tasks if task.get_loop() is asyncio.get_running_loop()]
