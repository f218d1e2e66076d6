"""Threads for blocking code.

`ThreadPoolExecutor` joins its threads at exit, so one stuck handler would keep the process
alive for ever. These are daemons, and one whose caller has given up no longer counts as busy.
"""

import asyncio
import contextvars
import inspect
import os
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from queue import Empty, SimpleQueue
from threading import get_ident
from typing import Any, TypeVar, cast
from weakref import WeakSet

from plughost._engine.base.deadlines import unfinished_work
from plughost._engine.base.guests import Errand, is_guest, join_loop

Result = TypeVar("Result")

MOST_THREADS = 64
_IDLE_SECONDS = 10
# Plugins cannot nest so deep, but an application's own calls have no limit.
_MOST_POOLS = 10


# A failure travels as a value: a future would refuse StopIteration, and would turn SystemExit
# or CancelledError against the event loop.
_Ending = tuple[Any, BaseException | None]


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


is_awaitable: Callable[[type], bool] = lru_cache(1024)(lambda kind: issubclass(kind, Awaitable))
"""By type, since asking of each result takes longer than a short handler does."""


def after_fork(function: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


class _Job:
    __slots__ = ("abandoned", "context", "ending", "function", "future", "on_done", "running")

    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function
        self.context = contextvars.copy_context()
        self.ending: _Ending | None = None
        self.future: asyncio.Future[None] | None = None
        """What a task waits for."""
        self.on_done: Callable[[], None] | None = None
        """What a guest waits for."""
        self.running = self.abandoned = False

    @property
    def unfinished(self) -> set[object]:
        """Where it is listed, from when it is abandoned until it ends."""
        return self.context.get(unfinished_work, set())

    def perform(self) -> _Ending:
        try:
            return self.context.run(self.function), None
        except BaseException as error:
            return None, error


class ThreadPool:
    """Waking a thread or a loop costs more than a short handler, so each is woken once a burst."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._deeper: dict[int, ThreadPool] = {}
        self._start_afresh()
        _pools.add(self)

    def at_depth(self, depth: int) -> "ThreadPool":
        """For nested calls. In this pool, they could queue behind the jobs that wait for them."""
        depth = min(depth, _MOST_POOLS)
        return self._deeper.get(depth) or self._deeper.setdefault(depth, ThreadPool(self._name))

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._wakings: SimpleQueue[None] = SimpleQueue()
        self._queue: deque[_Job] = deque()
        self._finished: dict[asyncio.AbstractEventLoop, list[asyncio.Future[None]]] = {}
        self._threads = self._idle = 0
        self._thread_is_waking = False
        self._between_jobs: set[int] = set()
        """The threads that are in an `on_done`. One that starts a job there takes it next."""

    async def run(self, function: Callable[[], Any]) -> Any:
        """Call `function` on a thread. If it returns an awaitable, await that too."""
        job = _Job(function)
        try:
            if is_guest():
                await Errand(self._start, job)
            if job.ending is None and (future := self._future_of(job)):
                await future
        except asyncio.CancelledError:
            self._abandon(job)
            raise
        assert job.ending is not None
        result, error = job.ending
        if error is not None:
            raise fit_to_raise(error)
        if is_awaitable(type(result)):
            await join_loop()
            return await result
        return result

    def _start(self, job: _Job, on_done: Callable[[], None]) -> None:
        with self._lock:
            if job.future:  # its guest has just become a task, which has started it
                return
            job.on_done = on_done
            self._queue.append(job)
            if get_ident() not in self._between_jobs:
                self._wake_thread()

    def _future_of(self, job: _Job) -> asyncio.Future[None] | None:
        """Start it, unless a guest has. None if it has ended meanwhile."""
        with self._lock:
            if job.ending is None:
                job.future = asyncio.get_running_loop().create_future()
                if job.on_done is None:
                    self._queue.append(job)
                self._wake_thread()
            return job.future

    def _wake_thread(self) -> None:
        """Wake or start one more thread. It wakes the next, if it leaves work in the queue."""
        if self._thread_is_waking or not self._queue:
            return
        if self._idle:
            self._wakings.put(None)
        elif self._threads < MOST_THREADS:
            threading.Thread(target=self._work, name=f"plugin {self._name}", daemon=True).start()
            self._threads += 1
        else:
            return
        self._thread_is_waking = True

    def _abandon(self, job: _Job) -> None:
        with self._lock:
            job.abandoned = True
            if job.running:
                job.unfinished.add(job)
                self._threads -= 1
                self._wake_thread()

    def _work(self) -> None:
        with self._lock:
            self._thread_is_waking = False
        thread = get_ident()
        while job := self._next_job():
            ending = job.perform()
            with self._lock:
                job.running, job.ending = False, ending
                if job.abandoned:
                    job.unfinished.discard(job)
                    return  # another thread has taken this one's place
                if future := job.future:
                    burst = self._finished.setdefault(loop := future.get_loop(), [])
                    burst.append(future)
                    if len(burst) > 1:
                        continue
            if future:
                with suppress(RuntimeError):  # the loop has closed meanwhile
                    loop.call_soon_threadsafe(self._deliver, loop)
            elif job.on_done:
                self._between_jobs.add(thread)
                job.on_done()
                self._between_jobs.remove(thread)

    def _next_job(self) -> _Job | None:
        is_needed = True
        while True:
            with self._lock:
                while self._queue:
                    job = self._queue.popleft()
                    if not job.abandoned:
                        job.running = True
                        if self._queue:
                            self._wake_thread()
                        return job
                if not is_needed:
                    self._threads -= 1
                    return None
                self._idle += 1
            try:
                self._wakings.get(timeout=_IDLE_SECONDS)
            except Empty:
                is_needed = False
            with self._lock:
                self._idle -= 1
                self._thread_is_waking = False

    def _deliver(self, loop: asyncio.AbstractEventLoop) -> None:
        with self._lock:
            burst = self._finished.pop(loop)
        for future in burst:
            if not future.done():
                future.set_result(None)


class PausingLoop:
    """An event loop that can stand still, so that its thread runs a job as a plain script would."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._jobs: deque[_Job] = deque()

    def run_forever(self) -> None:
        while True:
            while self._jobs:
                job = self._jobs.popleft()
                job.ending = job.perform()
                if job.future and not job.future.done():
                    job.future.set_result(None)
            self.loop.run_forever()

    async def while_paused(self, function: Callable[[], Result]) -> Result:
        self._jobs.append(job := _Job(function))
        self.loop.stop()
        job.future = self.loop.create_future()
        await job.future
        assert job.ending is not None
        result, error = job.ending
        if error is None:
            return cast(Result, result)
        raise fit_to_raise(error)


def fit_to_raise(error: BaseException) -> BaseException:
    if not isinstance(error, KeyboardInterrupt):
        return error
    # Ctrl-C only ever reaches the host's main thread, so the code has raised this by itself.
    failure = RuntimeError("it raised KeyboardInterrupt")
    failure.__cause__ = error
    return failure


async def in_thread(function: Callable[..., Result], /, *args: Any) -> Result:
    """Run some of the host's own blocking work, or a callback, off the event loop."""
    return cast(Result, await _shared.run(partial(function, *args)))


async def sync_or_async(function: Callable[..., Any], /, *args: Any) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(*args)
    return await in_thread(function, *args)


def settle(future: Future[Result], work: Callable[[], Result]) -> None:
    """Give `future` the outcome of `work`, unless it has been cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)


class DaemonExecutor(ThreadPoolExecutor):
    """For the host's own loops: a cancelled `asyncio.to_thread` runs on, perhaps for ever."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        unfinished = unfinished_work.get(set())
        unfinished.add(future)
        future.add_done_callback(unfinished.discard)
        work = partial(function, *args, **kwargs)
        threading.Thread(target=settle, args=(future, work), daemon=True).start()
        return future


def _forget_threads() -> None:
    """A forked child has none of its parent's threads, and would wait for an idle one for ever."""
    for pool in _pools:
        pool._start_afresh()


_pools: WeakSet[ThreadPool] = WeakSet()
_shared = ThreadPool("host")
after_fork(_forget_threads)
