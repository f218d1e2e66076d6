"""Threads for blocking code.

`ThreadPoolExecutor` joins its threads at exit, so one stuck handler would keep the process
alive for ever. These are daemons, and one whose caller has given up no longer counts as busy.
"""

import asyncio
import contextvars
import inspect
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from plughost._engine.calling.deadline import stragglers

MOST_THREADS = 64
_IDLE_SECONDS = 10


class Job:
    __slots__ = ("abandoned", "context", "function", "outcome", "running")

    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function
        self.context = contextvars.copy_context()
        self.outcome: asyncio.Future[tuple[Any, BaseException | None]]
        self.outcome = asyncio.get_running_loop().create_future()
        self.running = self.abandoned = False

    def perform(self) -> None:
        # The failure travels as a value: a future would refuse StopIteration, and would turn
        # SystemExit or CancelledError against the event loop.
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = self.context.run(self.function), None
        except BaseException as error:
            outcome = None, error
        with suppress(RuntimeError):  # the loop has closed meanwhile
            self.outcome.get_loop().call_soon_threadsafe(self._deliver, outcome)

    def _deliver(self, outcome: tuple[Any, BaseException | None]) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class ThreadPool:
    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._work_arrived = threading.Condition(self._lock)
        self._queue: deque[Job] = deque()
        self._threads = self._idle = 0

    async def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` on a thread. If it returns an awaitable, await that too."""
        job = Job(lambda: function(*args, **kwargs))
        with self._lock:
            self._queue.append(job)
            self._staff()
        try:
            result, error = await job.outcome
        except asyncio.CancelledError:
            self._abandon(job)
            raise
        if isinstance(error, KeyboardInterrupt):  # Ctrl-C only ever reaches the main thread
            raise RuntimeError("it raised KeyboardInterrupt") from error
        if error is not None:
            raise error
        return await result if inspect.isawaitable(result) else result

    def _staff(self) -> None:
        if len(self._queue) <= self._idle:
            self._work_arrived.notify()
        elif self._threads < MOST_THREADS:
            threading.Thread(target=self._work, name=f"plugin {self._name}", daemon=True).start()
            self._threads += 1

    def _abandon(self, job: Job) -> None:
        with self._lock:
            job.abandoned = True
            if job.running:
                stragglers.get([]).append(lambda: job.running)
                self._threads -= 1
                self._staff()

    def _work(self) -> None:
        while job := self._next_job():
            job.perform()
            with self._lock:
                job.running = False
                if job.abandoned:
                    return  # another thread has taken this one's place

    def _next_job(self) -> Job | None:
        with self._lock:
            while True:
                while self._queue:
                    job = self._queue.popleft()
                    if not job.abandoned:
                        job.running = True
                        return job
                self._idle += 1
                notified = self._work_arrived.wait(_IDLE_SECONDS)
                self._idle -= 1
                if not notified and not self._queue:
                    self._threads -= 1
                    return None


async def in_thread(function: Callable[..., Any], /, *args: Any) -> Any:
    """Run some of the host's own blocking work, or a callback, off the event loop."""
    return await _shared.run(function, *args)


_shared = ThreadPool("host")
