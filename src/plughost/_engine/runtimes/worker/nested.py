"""The calls that a worker's plugin makes, at both ends of the link."""

import asyncio
import itertools
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import NamedTuple

from pydantic_core import from_json, to_json

from plughost._engine.base.faults import too_large
from plughost._engine.base.wording import encodable
from plughost._engine.model.call import Call
from plughost._engine.model.request import PLAIN, Request, outer_call_ended
from plughost._engine.runtimes.worker.channel import BadMessage, Channel, frame
from plughost._engine.runtimes.worker.messages import SPARE_BYTES, Nested, Reply, ToHost, Withdraw
from plughost.contract._envelope import Envelope

_MOST_UNREAD_MESSAGES = 16


class Outer(NamedTuple):
    """The host's record of a call that runs in a worker."""

    request: Request
    context: Context


class NestedCalls:
    """In the host. A request that is not withdrawn gets a reply, since a thread may wait for it."""

    def __init__(self, channel: Channel, most_bytes: int) -> None:
        self._channel = channel
        self._most_backlog = _MOST_UNREAD_MESSAGES * most_bytes
        self._tasks: dict[int, asyncio.Task[Envelope]] = {}

    def start(self, number: int, message: Nested, outer: Outer | None) -> None:
        if number in self._tasks:
            raise BadMessage("two calls with one number")
        if self._channel.backlog > self._most_backlog:
            raise BadMessage("calls whose answers it does not read")
        if outer is None or (nest := outer.request.nest) is None:
            self._reply(number, outer_call_ended(message.name[:100]))
            return
        work = nest(outer.request, message.name, message.payload)
        task = self._tasks[number] = asyncio.create_task(work, context=outer.context.copy())
        task.add_done_callback(partial(self._finished, number))

    def withdraw(self, number: int) -> None:
        if task := self._tasks.get(number):
            task.cancel()

    def _finished(self, number: int, task: asyncio.Task[Envelope]) -> None:
        del self._tasks[number]
        if not task.cancelled():
            self._reply(number, task.result())

    def _reply(self, number: int, envelope: Envelope) -> None:
        self._channel.send(frame(number, Reply(to_json(envelope.to_dict()))))


class HostCalls:
    """In the worker."""

    def __init__(self, send: Callable[[int, ToHost], None]) -> None:
        self._send = send
        self._numbers = itertools.count()
        self._replies: dict[int, asyncio.Future[bytes]] = {}

    async def call(self, within: int, outer: Request, name: str, arguments: bytes) -> Envelope:
        """With `within` bound to the number of an `Invoke`, this is that request's `nest`."""
        # The host would end a worker for so large a message.
        if len(arguments) > (most := outer.output_bytes + SPARE_BYTES // 2):
            error = too_large(f"The input is larger than the {most} bytes that a worker can send.")
            return Call(name, PLAIN, None).failed(error)
        number = next(self._numbers)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        self._send(number, Nested(within, encodable(name[:1000]), arguments))
        try:
            return Envelope.from_dict(from_json(await reply))
        except asyncio.CancelledError:
            self._send(number, Withdraw())
            raise
        finally:
            del self._replies[number]

    def settle(self, number: int, reply: Reply) -> None:
        if (waiting := self._replies.get(number)) and not waiting.done():
            waiting.set_result(reply.payload)
