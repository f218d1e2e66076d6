"""Running a handler that is a generator, in the process of its plugin.

A sync generator has one thread for its life, and an async one has one task. Either is closed
there, however the run ends.
"""

import asyncio
import logging
import threading
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from time import perf_counter
from typing import Any

from plughost._engine.base.explaining import outline
from plughost._engine.base.failures import host_error, record_text
from plughost._engine.base.stepping import OwnTask, OwnThread
from plughost._engine.model.outlet import Outlet
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError

log = logging.getLogger(__name__)

EXHAUSTED = object()
_TURN_SECONDS = 0.002


class Producer:
    def __init__(
        self, name: str, package: str, outlet: Outlet, encode: Callable[[Any], bytes]
    ) -> None:
        self._name, self._package = name, package
        self._outlet = outlet
        self._encode = encode

    async def run(self, make: Callable[[], Any], *, is_async: bool, is_inline: bool) -> Any:
        """Give `EXHAUSTED`, or the failure that the generator gave, or else what `make` returned.

        A decorator may have made an ordinary function of a generator. If this is cancelled, it
        ends only once the generator has.
        """
        task = asyncio.current_task()
        assert task is not None
        try:
            return await self._run(make, is_async, is_inline)
        except Exception as error:
            if task.cancelling():  # its call has had its answer, so nobody else would hear of this
                log.warning("%r failed as it was closed: %s", self._name, outline(error))
            raise

    async def _run(self, make: Callable[[], Any], is_async: bool, is_inline: bool) -> Any:
        made = make() if is_async or is_inline else await self._on_thread(make)
        if isinstance(made, Awaitable):
            made = await made
        if isinstance(made, AsyncIterable):
            return await self._on_loop(made if isinstance(made, AsyncIterator) else aiter(made))
        if not isinstance(made, Iterator):
            return made
        return await (
            self._on_loop(_as_async(made)) if is_inline else self._on_thread(lambda: made)
        )

    def _put(self, item: Any) -> Envelope | None:
        """A failure is returned instead."""
        if type(item) is Envelope:
            if not item.ok:
                return item
            item = item._with_files()
        try:
            output = self._encode(item)
        except PluginError as unfit:
            message = f"{unfit.message} That was item {self._outlet.items}, counted from 0."
            raise host_error(unfit.code, message, unfit.hint, record=record_text(unfit)) from None
        self._outlet.put(output)
        return None

    async def _on_loop(self, items: AsyncIterator[Any]) -> Any:
        outlet, room = self._outlet, asyncio.Event()
        outlet.on_room = room.set
        task = OwnTask(self._package, on_stop=room.set)

        async def produce() -> Any:
            turn_ends = 0.0
            while not task.must_stop:
                if outlet.is_full:
                    await room.wait()
                    room.clear()
                    continue
                try:
                    item = await task.step(items)
                except StopAsyncIteration:
                    return EXHAUSTED
                if not task.must_stop and (failure := self._put(item)):
                    return failure
                if perf_counter() > turn_ends:  # one that never waits would hold up the loop
                    await asyncio.sleep(0)
                    turn_ends = perf_counter() + _TURN_SECONDS
            return None

        async def work() -> Any:
            try:
                return await produce()
            finally:
                if hasattr(items, "aclose"):
                    await items.aclose()

        return await task.run(f"generator {self._name}", work)

    async def _on_thread(self, make: Callable[[], Any]) -> Any:
        outlet, room = self._outlet, threading.Event()
        outlet.on_room = room.set
        thread = OwnThread(self._package, on_stop=room.set)

        def produce(items: Iterator[Any]) -> Any:
            while not thread.must_stop:
                if outlet.is_full:
                    room.wait()
                    room.clear()
                    continue
                try:
                    item = thread.step(items)
                except StopIteration as end:
                    return _failure_in(end) or EXHAUSTED
                if not thread.must_stop and (failure := self._put(item)):
                    return failure
            return None

        def work() -> Any:
            if not isinstance(made := make(), Iterator):
                return made
            try:
                return produce(made)
            finally:
                _close(made)

        return await thread.run(f"generator {self._name}", work)


async def _as_async(items: Iterator[Any]) -> AsyncIterator[Any]:
    try:
        while True:
            yield next(items)
    except StopIteration as end:
        if failure := _failure_in(end):
            yield failure
    finally:
        _close(items)


def _failure_in(end: StopIteration) -> Envelope | None:
    """From `return api.failure(…)`."""
    return end.value if type(end.value) is Envelope and not end.value.ok else None


def _close(items: Iterator[Any]) -> None:
    if hasattr(items, "close"):
        items.close()
