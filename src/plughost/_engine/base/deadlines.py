"""The deadline: run a coroutine in the caller's task, and give up on it in time.

`asyncio.timeout` sets a timer for every call, which costs more than the rest of the call path,
and waits for ever on code that swallows its cancellation. Here a coroutine that never waits
needs no timer, those that do share one, and one that will not stop is left behind.
"""

import asyncio
import math
import types
from collections.abc import Coroutine, Generator, Iterable
from contextlib import suppress
from contextvars import ContextVar
from time import perf_counter
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from plughost._engine.base.explaining import StrayCancellation
from plughost._engine.base.guests import Errand, is_guest, join_loop

Result = TypeVar("Result")

_UNWIND_SECONDS = 0.1
_TICK = 0.005
_RESTART = object()

unfinished_work: ContextVar[set[object]] = ContextVar("unfinished_work")
"""Set this to learn of work that may outlive its caller. Each piece is in it until it ends."""


class DeadlineExpired(Exception):
    """Not a `TimeoutError`, so that it is never confused with one that the code itself raises."""

    def __init__(self, seconds: float, awaited: str = "finish") -> None:
        super().__init__(f"did not {awaited} within {seconds:g} s")
        self.seconds = seconds


class Aborted(Exception):
    """The work was ended before its deadline, by `abort`."""


@types.coroutine
def within(
    seconds: float, work: Coroutine[Any, Any, Result], slack: float = 0, owner: object = None
) -> Generator[Any, Any, Result]:
    """Await `work`, or cancel it and raise `DeadlineExpired`. `slack` lets an inner one win."""
    started = perf_counter()
    while True:
        try:
            awaited = work.send(None)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        except (asyncio.CancelledError, GeneratorExit) as error:
            raise StrayCancellation from error
        if not (type(awaited) is Errand or (awaited is None and is_guest())):
            break
        # A guest waits no longer than a tick of the clock, and is never cancelled at these.
        yield awaited
    if is_guest():
        yield from join_loop()
    return (yield from _supervise(work, awaited, _Watch(started, seconds + slack, owner), seconds))


@types.coroutine
def restart_deadline() -> Generator[object, None, None]:
    """Give the work its whole time anew. It must run `within` a deadline, and have waited."""
    yield _RESTART


class _Watch:
    __slots__ = ("aborted", "cancellations", "due", "owner", "seconds", "task")

    def __init__(self, started: float, seconds: float, owner: object) -> None:
        self.due = started + seconds
        self.seconds = seconds
        self.owner = owner
        self.aborted = False
        self.cancellations = 0
        self.task: asyncio.Task[Any] = asyncio.current_task()  # type: ignore[assignment]


class _Clock:
    """The one timer that all the waiting calls of an event loop share."""

    def __init__(self) -> None:
        self.watches: set[_Watch] = set()
        self._next = math.inf

    def add(self, watch: _Watch) -> None:
        self.watches.add(watch)
        self._wake_by(watch.due)

    def _wake_by(self, due: float) -> None:
        if due < self._next:
            self._next = due
            delay = max(due - perf_counter(), _TICK)
            asyncio.get_running_loop().call_later(delay, self._cancel_overdue, due)

    def _cancel_overdue(self, due: float) -> None:
        if due != self._next:
            return  # an earlier deadline has replaced this timer
        self._next = math.inf
        now = perf_counter()
        for watch in self.watches:
            if watch.due <= now:
                watch.cancellations += 1
                watch.due = now + _UNWIND_SECONDS
                watch.task.cancel()
        self._wake_by(min((watch.due for watch in self.watches), default=math.inf))


_clocks: WeakKeyDictionary[asyncio.AbstractEventLoop, _Clock] = WeakKeyDictionary()
_left_behind: set[object] = set()


def abort(owners: Iterable[object]) -> None:
    """End now all the work that was started with one of these as its `owner`."""
    if clock := _clocks.get(asyncio.get_running_loop()):
        ids = set(map(id, owners))
        for watch in [watch for watch in clock.watches if id(watch.owner) in ids]:
            watch.due, watch.aborted = perf_counter(), True
            clock.add(watch)


def _supervise(
    work: Coroutine[Any, Any, Result], awaited: Any, watch: _Watch, seconds: float
) -> Generator[Any, Any, Result]:
    task = watch.task
    loop = task.get_loop()
    clock = _clocks.get(loop) or _clocks.setdefault(loop, _Clock())
    cancels_before = task.cancelling()
    was_cancelled = False
    failure: BaseException | None = None
    clock.add(watch)
    try:
        while True:
            if awaited is _RESTART:
                if not (watch.aborted or watch.cancellations):
                    watch.due = perf_counter() + watch.seconds
                awaited = work.send(None)
                continue
            try:
                yield awaited
            except GeneratorExit:
                work.close()
                return None  # type: ignore[return-value]  # nobody is left to take it
            except BaseException as thrown:
                if watch.cancellations > 1:
                    _leave_behind(work)
                    break
                was_cancelled |= isinstance(thrown, asyncio.CancelledError)
                awaited = work.throw(thrown)
            else:
                awaited = work.send(None)
    except StopIteration as finished:
        result = finished.value
    except (Exception, asyncio.CancelledError, GeneratorExit) as error:
        failure = error
    finally:
        clock.watches.discard(watch)
        for _ in range(watch.cancellations):
            task.uncancel()

    if was_cancelled and task.cancelling() > cancels_before:
        # The caller's own cancellation holds, whatever the work made of it.
        raise failure if isinstance(failure, asyncio.CancelledError) else asyncio.CancelledError
    if watch.cancellations:
        raise Aborted if watch.aborted else DeadlineExpired(seconds)
    if failure is None:
        return result  # type: ignore[no-any-return]
    if not isinstance(failure, Exception) and not (was_cancelled and task.cancelling()):
        raise StrayCancellation from failure
    raise failure


def _leave_behind(work: Coroutine[Any, Any, Any]) -> None:
    """Cancel `work` once more, and let it take its time in a task of its own."""

    @types.coroutine
    def resume() -> Generator[Any, Any, None]:
        awaited = work.throw(asyncio.CancelledError())
        while True:
            try:
                yield awaited
            except GeneratorExit:
                return
            except BaseException as thrown:
                awaited = work.throw(thrown)
            else:
                awaited = work.send(None)

    async def finish() -> None:
        with suppress(BaseException):  # its caller already has the answer: a timeout
            await resume()

    task = asyncio.create_task(finish(), name="overdue call")
    for running in (_left_behind, unfinished_work.get(set())):
        running.add(task)
        task.add_done_callback(running.discard)
