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
from contextlib import nullcontext, suppress
from contextvars import copy_context
from functools import partial
from time import monotonic
from typing import Any

from pydantic_core import from_json, to_json

from plughost._engine.base.cancellation import CancelledFromWithin, contained
from plughost._engine.base.deadlines import unfinished_work, within
from plughost._engine.base.failures import as_failure, record_text
from plughost._engine.base.guests import Guest, SharedLoop
from plughost._engine.base.identity import Identity, OwnFolders
from plughost._engine.base.json_input import parse_json
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.threads import DaemonExecutor, PausingLoop
from plughost._engine.base.wording import encodable
from plughost._engine.model.document import Documents
from plughost._engine.model.handler import Native
from plughost._engine.model.operation import Operation
from plughost._engine.model.outlet import Outlet
from plughost._engine.model.request import PLAIN, CallOptions, Request, current_request, is_duration
from plughost._engine.model.runtime import HostContext
from plughost._engine.model.transfer import SessionView, unpack_context
from plughost._engine.runtimes.entry import Entry
from plughost._engine.runtimes.local import LocalRuntime
from plughost._engine.runtimes.sandbox.refusals import Refusals
from plughost._engine.runtimes.worker.channel import WorkerChannel, frame
from plughost._engine.runtimes.worker.messages import (
    NO_REQUEST,
    Answer,
    Failure,
    HandlerState,
    Invoke,
    Item,
    Log,
    Open,
    Progress,
    Reply,
    Started,
    Step,
    Taken,
    ToHost,
    ToWorker,
)
from plughost._engine.runtimes.worker.nested import HostCalls
from plughost._engine.runtimes.worker.watch import Watch
from plughost._engine.schema.publishing import load_pydantic_plugins
from plughost._engine.schema.results import for_caller, written_output
from plughost._engine.telemetry.tracing import continuing
from plughost.contract._errors import ErrorCode, PluginError

_MOST_CHARACTERS = 100_000
_SILENT_SECONDS = 0.02
_WATCH_SECONDS = 0.25
_REQUESTS = (Invoke, Open, Step)
_UNTRACED = nullcontext()


def serve(plan: dict[str, Any]) -> None:
    faulthandler.enable()
    load_pydantic_plugins()  # a fork server has had no import path to find them on
    if sys.platform == "win32":
        connection = socket.fromshare(bytes.fromhex(plan["channel"]))
    else:
        connection = socket.socket(fileno=plan["channel"])
    connection.set_inheritable(False)
    # Not set as the thread's current loop, which an import might take for its own and close.
    main = PausingLoop()
    loop = main.loop
    loop.set_default_executor(DaemonExecutor())
    worker = Worker(plan, main, connection)
    logging.basicConfig(
        level=plan["log_level"], handlers=[_LogForwarder(worker)], format="%(message)s"
    )
    # A task, since a request that paused the loop would cut `run_until_complete` short.
    _ = loop.create_task(loop.create_connection(lambda: worker.channel, sock=connection))
    main.run_forever()


class _LogForwarder(logging.Handler):
    def __init__(self, worker: "Worker") -> None:
        super().__init__()
        self._worker = worker
        self._process = os.getpid()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self._worker.fit_to_send(self.format(record))
            if os.getpid() == self._process:
                self._worker.send(NO_REQUEST, Log(record.levelno, text))
            else:  # a forked child has no channel
                print(text, file=sys.stderr, flush=True)
        except Exception:
            self.handleError(record)


class Worker:
    def __init__(self, plan: dict[str, Any], main: PausingLoop, connection: socket.socket) -> None:
        self.channel = WorkerChannel(
            connection, ToWorker, self._receive, lambda _: os._exit(0), 2**32
        )
        self._name: str = plan["name"]
        self._session: tuple[Any, SessionView] = (None, SessionView(None, None, False, False))
        identity = Identity(*plan["identity"])
        self._context = HostContext(identity, Documents(self._session[1]), Secrets())
        self._refusals = Refusals(plan) if plan["sandbox"] else None
        self._folders = OwnFolders(*plan["folders"])
        self._host_calls = HostCalls(self.send)
        self._main = main
        self._loop = main.loop
        self._shared = SharedLoop(main.loop)
        self._blank = copy_context()
        self._watch: Watch | None = None
        self._reading = threading.Lock()
        self._replying: dict[int, Guest[None]] = {}
        self._cancelled: set[int] = set()
        self._outlets: dict[int, Outlet] = {}
        self._replied_at = 0.0
        self._operations: dict[str, Operation] = {}
        self._handler_states: dict[str, HandlerState | None] = {}
        self._runtime: LocalRuntime

    def send(self, number: int, message: ToHost) -> None:
        """From any thread."""
        self.channel.send(frame(number, message))

    def fit_to_send(self, text: str) -> str:
        return encodable(self._context.secrets.mask(text)[:_MOST_CHARACTERS])

    def _receive(self, number: int, message: ToWorker) -> None:
        if isinstance(message, _REQUESTS):
            work = self._reply(number, message)
            guest = self._replying[number] = Guest(self._shared, work, self._blank.copy())
            operation = self._operations.get(message.name) if type(message) is Invoke else None
            if operation and not operation.handler.needs_task:
                guest.start(then=self._read_next)  # its thread answers, without waking the loop
            else:
                guest.adopt()
        elif isinstance(message, Reply):
            self._host_calls.settle(number, message)
        elif isinstance(message, Taken):
            if outlet := self._outlets.get(number):
                outlet.note_taken(*message)
        elif number in self._replying:
            self._cancelled.add(number)
            self._replying[number].cancel()

    def _read_next(self) -> None:
        """On a handler's thread. One call tends to follow another, which this thread can run."""
        if self._watch and not self._replying and self._reading.acquire(False):
            self._watch.take()
            self._watch.wait()
            self._shared.borrow(self.channel.read)
            self._watch.give_back()
            self._reading.release()

    async def _reply(self, number: int, request: Open | Step | Invoke) -> None:
        if (now := monotonic()) > self._replied_at + _SILENT_SECONDS:
            self._replied_at = now
            self.send(number, Started())
        unfinished: set[object] = set()
        unfinished_work.set(unfinished)
        reply: Answer | Failure
        try:
            if isinstance(request, Invoke):
                reply = await within(math.inf, self._invoke(number, request))
            else:
                reply = Answer(to_json(await self._step(request)))
        except BaseException as error:
            reply = self._failure(request, contained(error, lambda: number in self._cancelled))
            # A reply tells the host that the work has stopped. Without one, it kills us.
            while unfinished and _is_cut_short(error):
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(0.005)
        del self._replying[number]
        self._cancelled.discard(number)
        if self._handler_states:
            self._report_handlers()
        self._replied_at = monotonic()
        self.send(number, reply)

    async def _step(self, request: Open | Step) -> Any:
        match request:
            case Open(entry, session, secrets, only_import, config):
                context = self._context
                context.secrets.add(secrets)
                context.documents.default = SessionView(*session)
                self._runtime = LocalRuntime(
                    self._name,
                    Entry(**entry),
                    from_json(config),
                    context,
                    self._folders,
                    self._main.while_paused,
                )
                if only_import:
                    await self._runtime.load()
                    return None
                manifest = await self._runtime.open()
                return {"manifest": manifest.to_dict(), "secrets": context.secrets.values}
            case Step("register"):
                operations = await self._runtime.register()
                self._operations = {operation.name: operation for operation in operations}
                return [[one.to_dict(), one.handler.blocks] for one in operations]
            case Step("start"):
                await self._runtime.start()
                self._watch = self.channel.watch()
                changeable = (name for name, one in self._operations.items() if one.self_guarded)
                self._handler_states = dict.fromkeys(changeable)
                self._watch_handlers()
            case Step(name):
                await getattr(self._runtime, name)()
        return None

    async def _invoke(self, number: int, message: Invoke) -> Answer | Failure:
        operation, request = self._operations[message.name], self._request(number, message)
        handler = operation.handler
        try:
            checked = handler.validate(parse_json(message.payload, math.inf), request)
        except Exception as error:
            return self._failure(message, error)._replace(in_validation=True)
        if message.only_validate:
            return Answer(b"null")
        self._context.documents.of_call.set(request.session)
        current_request.set(request)
        request.nest, request.loop = partial(self._host_calls.call, number), self._loop
        if operation.streams:
            outlet = Outlet(lambda item: self.send(number, Item(item)))
            request.outlet = self._outlets[number] = outlet
        try:
            with continuing(message.trace) if message.trace else _UNTRACED:
                outcome = handler.outcome(await handler.run(checked, request), request)
        finally:
            request.nest = None
            self._outlets.pop(number, None)
        if isinstance(outcome, PluginError):
            return self._failure(message, outcome, declared=True)
        if isinstance(outcome, Native):
            outcome = written_output(handler.encode, outcome.value, message.output_bytes)
        return Answer(outcome)

    def _request(self, number: int, message: Invoke) -> Request:
        if message.session != self._session[0]:
            self._session = message.session, SessionView(*message.session)
        options = PLAIN
        if message.context or message.native or message.retry or message.skip_backoff:
            options = CallOptions(
                unpack_context(message.context, partial(self._report, number)),
                native=message.native,
                retry=message.retry,
                skip_backoff=message.skip_backoff,
            )
        return Request(
            message.name,
            options,
            self._session[1],
            message.timeout,
            message.output_bytes,
            message.safe_mode,
            message.document_version,
            depth=message.depth,
        )

    def _report(self, number: int, done: float, total: float | None, text: str) -> None:
        total = None if total is None else float(total)
        self.send(number, Progress(float(done), total, self.fit_to_send(text)))

    def _failure(
        self, request: Open | Step | Invoke, error: BaseException, *, declared: bool = False
    ) -> Failure:
        name, most_bytes, is_unclear = self._name, _MOST_CHARACTERS, False
        if isinstance(request, Invoke):
            name, most_bytes = request.name, request.output_bytes
        failure = as_failure(name, error)
        if self._refusals:
            failure, is_unclear = self._refusals.explain(failure)
        failure, data = for_caller(name, failure, self._context.secrets, most_bytes)
        # As in the host, where the cancellation ends the whole call and not one attempt.
        declared |= isinstance(error, CancelledFromWithin)
        texts = failure.code, failure.message, failure.hint, record_text(failure)
        return Failure(declared, *texts, failure.fields, False, is_unclear, data)

    def _watch_handlers(self) -> None:
        """A class-style plugin may also be switched off or on, or end its rest, between calls."""
        if self._handler_states:
            self._loop.call_later(_WATCH_SECONDS, self._watch_handlers)
            self._report_handlers()

    def _report_handlers(self) -> None:
        for name, known in self._handler_states.items():
            handler = self._operations[name].handler
            timeout = float(handler.timeout or 0) if is_duration(handler.timeout) else None
            if (state := HandlerState(name, bool(handler.available), timeout)) != known:
                self._handler_states[name] = state
                self.send(NO_REQUEST, state)


def _is_cut_short(error: BaseException) -> bool:
    is_timeout = isinstance(error, PluginError) and error.code == ErrorCode.TIMEOUT
    return is_timeout or isinstance(error, asyncio.CancelledError)
