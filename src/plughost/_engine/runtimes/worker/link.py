"""The host's end of the conversation with one worker. Nothing that the worker says is trusted."""

import asyncio
import itertools
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from plughost._engine.base.secrets import Secrets
from plughost._engine.base.threads import in_thread
from plughost._engine.runtimes.worker.channel import BadMessage, Channel, Message
from plughost._engine.runtimes.worker.launch import Launch
from plughost._engine.runtimes.worker.process import WorkerProcess
from plughost.contract._context import ProgressCallback
from plughost.contract._errors import error_for

GRACE_SECONDS = 0.15
_OVERDUE = "it was killed, because a call ran past its timeout and would not stop"


class WorkerLost(Exception):
    """The worker has ended. The text says how."""


@dataclass(slots=True)
class _Pending:
    reply: asyncio.Future[Message | None]
    on_progress: ProgressCallback | None
    timer: asyncio.TimerHandle | None = None


class Link:
    def __init__(
        self, launch: Launch, secrets: Secrets, most_bytes: int, on_doubt: Callable[[], None]
    ) -> None:
        """`on_doubt` is called when the worker has died, or may be about to."""
        self.loop = asyncio.get_running_loop()
        self.has_spoken = False
        self.ended: asyncio.Task[str] | None = None
        """Once the channel is closed: the wait for the process, which gives how it ended."""
        self._process = WorkerProcess(launch, secrets)
        self._channel = Channel(self._receive, self._closed, most_bytes)
        self._log = launch.log
        self._secrets = secrets
        self._on_doubt = on_doubt
        self._numbers = itertools.count()
        self._pending: dict[int, _Pending] = {}
        self._overdue: set[int] = set()

    @property
    def killed_for_timeout(self) -> bool:
        return self._process.verdict == _OVERDUE

    @property
    def is_idle(self) -> bool:
        return not self._pending

    async def connect(self) -> None:
        await self.loop.create_connection(lambda: self._channel, sock=self._process.socket)

    async def ask(
        self, request: Message, seconds: float = 0, on_progress: ProgressCallback | None = None
    ) -> Any:
        """Return the worker's result, or raise its failure or `WorkerLost`.

        If cancelled, the worker has until `seconds` after the request, and a little grace, to stop.
        """
        reply = None
        if self.ended is None:
            request["id"] = number = next(self._numbers)
            content = to_json(request)
            due = self.loop.time() + seconds
            pending = self._pending[number] = _Pending(self.loop.create_future(), on_progress)
            self._channel.send(content)
            try:
                reply = await pending.reply
            except asyncio.CancelledError:
                self._cancel(number, due)
                raise
        if reply is None:
            assert self.ended is not None
            raise WorkerLost(await asyncio.shield(self.ended))
        if "error" in reply:
            code, message, hint, fields = reply["error"]
            raise error_for(code, message, hint, data=reply.get("data"), fields=fields)
        return reply["result"]

    async def is_alive(self) -> bool:
        """Waits for the outcome of any timeout that may yet cost the worker its life."""
        while self._overdue and self.ended is None:
            await asyncio.sleep(0.005)
        return self.ended is None

    async def close(self) -> None:
        if self.loop is not asyncio.get_running_loop():
            self._process.kill()
            await in_thread(lambda: self._process.wait(quote=False))
            return
        self._channel.close()
        self._closed(None)
        assert self.ended is not None
        await asyncio.shield(self.ended)

    def _cancel(self, number: int, due: float) -> None:
        if (pending := self._pending.get(number)) is None:
            return
        pending.on_progress = None
        self._channel.send(b'{"cancel":%d}' % number)

        def run_out() -> None:
            # New calls wait for the outcome, or they would be lost with the worker.
            self._overdue.add(number)
            self._on_doubt()
            pending.timer = self.loop.call_later(GRACE_SECONDS, self._channel.close, _OVERDUE)

        if due <= self.loop.time() + 0.01:
            run_out()
        elif math.isfinite(due):
            pending.timer = self.loop.call_at(due, run_out)

    def _receive(self, message: Message) -> None:
        self.has_spoken = True
        match message:
            case {"id": int(number), "result": _} if "error" not in message:
                self._settle(number, message)
            case {"id": int(number), "error": [str(), str(), str(), dict()]}:
                self._settle(number, message)
            case {"id": int(number), "progress": [float(done), float() | None as total, str(text)]}:
                self._report(number, done, total, self._secrets.mask(text))
            case {"log": [int(level), str(text)]}:
                level = min(max(level, logging.DEBUG), logging.CRITICAL)
                self._log.log(level, "%s", self._secrets.mask(text))
            case _:
                raise BadMessage("a message of no known kind")

    def _settle(self, number: int, reply: Message | None) -> None:
        if (pending := self._pending.pop(number, None)) is None:
            raise BadMessage("an answer that nobody asked for")
        if pending.timer:
            pending.timer.cancel()
            self._overdue.discard(number)
        if not pending.reply.done():
            pending.reply.set_result(reply)

    def _report(self, number: int, done: float, total: float | None, text: str) -> None:
        pending = self._pending.get(number)
        if pending and pending.on_progress:
            # Apart from this read, so that a fault in the callback cannot close the channel.
            self.loop.call_soon(pending.on_progress, done, total, text)

    def _closed(self, offence: str | None) -> None:
        if self.ended is not None:
            return
        self._process.kill(offence)
        quote = not self.has_spoken
        self.ended = self.loop.create_task(in_thread(lambda: self._process.wait(quote=quote)))
        for number in list(self._pending):
            self._settle(number, None)
        self._on_doubt()
