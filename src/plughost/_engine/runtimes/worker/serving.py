"""The inside of a worker: one plugin, and the requests of its host.

It validates, runs and encodes. Permissions, confirmation, deadlines and limits are the host's.
"""

import asyncio
import faulthandler
import logging
import math
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

from pydantic_core import to_json

from plughost._engine.base.deadlines import stragglers
from plughost._engine.base.failures import as_failure, shown
from plughost._engine.base.identity import Identity
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.threads import DaemonExecutor
from plughost._engine.model.call import Call, CallOptions
from plughost._engine.model.document import Documents
from plughost._engine.model.operation import Operation
from plughost._engine.runtimes.entry import Entry
from plughost._engine.runtimes.local import LocalRuntime, Surroundings
from plughost._engine.runtimes.sandbox.refusals import Refusals
from plughost._engine.runtimes.worker.channel import Channel, Message
from plughost._engine.runtimes.worker.views import SessionView, unpack_context
from plughost._engine.schema.results import encode_untyped, limited, result_in
from plughost._engine.telemetry.tracing import continuing
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError

_MOST_LOG_CHARACTERS = 100_000


def serve(plan: dict[str, Any]) -> None:
    faulthandler.enable()
    if sys.platform == "win32":
        connection = socket.fromshare(bytes.fromhex(plan["channel"]))
    else:
        connection = socket.socket(fileno=plan["channel"])
    connection.set_inheritable(False)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    loop.set_default_executor(DaemonExecutor())
    worker = Worker(plan, loop)
    loop.run_until_complete(loop.create_connection(lambda: worker.channel, sock=connection))
    logging.basicConfig(
        level=plan["log_level"], handlers=[_LogForwarder(worker)], format="%(message)s"
    )
    loop.run_forever()


class _LogForwarder(logging.Handler):
    def __init__(self, worker: "Worker") -> None:
        super().__init__()
        self._worker = worker

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self._worker.secrets.mask(self.format(record))[:_MOST_LOG_CHARACTERS]
            self._worker.tell({"log": [record.levelno, text.encode(errors="replace").decode()]})
        except Exception:
            self.handleError(record)


class Worker:
    def __init__(self, plan: dict[str, Any], loop: asyncio.AbstractEventLoop) -> None:
        self.channel = Channel(self._receive, lambda offence: os._exit(0), most_bytes=2**32)
        self.secrets = Secrets()
        self._name: str = plan["name"]
        self._identity = Identity(*plan["identity"])
        self._refusals = Refusals(plan, self._identity) if plan["sandbox"] else None
        self._loop = loop
        self._thread = threading.get_ident()
        self._session: tuple[Any, SessionView] = (None, SessionView(None, None, False, False))
        self._documents = Documents(self._session[1])
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._operations: dict[str, Operation] = {}
        self._runtime: LocalRuntime

    def tell(self, message: Message) -> None:
        """Send from any thread."""
        if threading.get_ident() == self._thread:
            self.channel.send(to_json(message))
        else:
            self._loop.call_soon_threadsafe(self.channel.send, to_json(message))

    def _receive(self, request: Message) -> None:
        if "cancel" not in request:
            self._tasks[request["id"]] = self._loop.create_task(self._answer(request))
        elif task := self._tasks.get(request["cancel"]):
            # Soon, not now: a task that is cancelled before its first step would never answer.
            self._loop.call_soon(task.cancel)

    async def _answer(self, request: Message) -> None:
        unfinished: list[Callable[[], bool]] = []
        stragglers.set(unfinished)
        try:
            perform = self._call if request["do"] == "call" else self._step
            reply = b'{"id":%d,"result":%b}' % (request["id"], await perform(request))
        except BaseException as error:
            reply = self._failure(request, error)
            # An answer tells the host that the work has stopped. Without one, it kills us.
            while any(runs() for runs in unfinished) and _is_cut_short(error):
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(0.005)
        del self._tasks[request["id"]]
        self.channel.send(reply)

    async def _step(self, request: Message) -> bytes:
        result: Any = None
        match request["do"]:
            case "open":
                self.secrets.add(request["secrets"])
                self._documents.default = SessionView(*request["session"])
                around = Surroundings(self._identity, self._documents, self.secrets)
                entry = Entry(**request["entry"])
                self._runtime = LocalRuntime(self._name, entry, request["config"], around)
                manifest = await self._runtime.open()
                result = {"manifest": manifest.to_dict(), "secrets": self.secrets.values}
            case "register":
                self._operations = {op.name: op for op in await self._runtime.register()}
                result = [operation.to_dict() for operation in self._operations.values()]
            case "start":
                await self._runtime.start()
            case "check_health":
                await self._runtime.check_health()
            case "stop":
                await self._runtime.stop()
        return to_json(result)

    async def _call(self, request: Message) -> bytes:
        operation = self._operations[request["name"]]
        handler, call = operation.handler, self._call_for(request)
        call.operation = operation
        checked = handler.validate(request["arguments"], call)
        if request["only_validate"]:
            return b"null"
        self._documents.of_call.set(call.session)
        with continuing(request["trace"]) if request["trace"] else nullcontext():
            result = await handler.run(checked, call)
        output = handler.encode(result_in(result) if type(result) is Envelope else result)
        return limited(output, request["output_bytes"])

    def _call_for(self, request: Message) -> Call:
        if request["session"] != self._session[0]:
            self._session = request["session"], SessionView(*request["session"])
        options = CallOptions(retry=request["retry"], native=request["native"])
        if packed := request["context"]:
            options.context = unpack_context(
                packed, lambda *progress: self.tell({"id": request["id"], "progress": progress})
            )
        call = Call(request["name"], options, self._session[1])
        call.timeout, call.cap, call.safe_mode = request["timeout"], math.inf, request["safe_mode"]
        return call

    def _failure(self, request: Message, error: BaseException) -> bytes:
        failure = as_failure(request.get("name", self._name), error)
        if self._refusals:
            operation = self._operations.get(request.get("name", ""))
            failure = self._refusals.explain(
                failure, read_only=bool(operation and operation.read_only)
            )
        failure = shown(failure, self.secrets)
        try:
            data = limited(encode_untyped(failure.data), request.get("output_bytes", math.inf))
        except PluginError as unfit:
            failure, data = unfit, b"null"
        parts = [failure.code, failure.message, failure.hint, failure.fields]
        return b'{"id":%d,"error":%b,"data":%b}' % (request["id"], to_json(parts), data)


def _is_cut_short(error: BaseException) -> bool:
    return isinstance(error, asyncio.CancelledError) or getattr(error, "code", None) == "timeout"
