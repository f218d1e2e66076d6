"""One worker, as the host asks it to take a plugin's steps and run its calls."""

import asyncio
import sys
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import asdict
from time import monotonic
from typing import Any, TypeVar

from pydantic_core import PydanticSerializationError, to_json

from plughost._engine.base.failures import recorded_as, unavailable
from plughost._engine.base.json_input import from_untrusted_json
from plughost._engine.base.secrets import config_values
from plughost._engine.model.handler import Outcome
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import Request
from plughost._engine.model.runtime import HostContext, ManifestData, OnChange, State
from plughost._engine.model.transfer import pack_context, pack_session
from plughost._engine.runtimes.entry import Entry
from plughost._engine.runtimes.sandbox.reports import Audit, Reports
from plughost._engine.runtimes.worker.launch import Launch
from plughost._engine.runtimes.worker.link import Link, WorkerLost
from plughost._engine.runtimes.worker.messages import (
    Answer,
    Failure,
    HandlerState,
    Invoke,
    Open,
    Step,
)
from plughost._engine.runtimes.worker.nested import Outer
from plughost._engine.schema.attachments import SEPARATOR, parted, placed
from plughost._engine.schema.results import limited, unreadable
from plughost._engine.telemetry.tracing import current_trace
from plughost.contract._errors import PluginError, error_for

Result = TypeVar("Result")


class RemoteWorker:
    def __init__(
        self,
        launch: Launch,
        entry: Entry,
        config: dict[str, Any],
        context: HostContext,
        audit_refusal: Audit,
        on_handler_state: Callable[[HandlerState], None],
        on_change: OnChange,
    ) -> None:
        self._name: str = launch.plan["name"]
        self._launch = launch
        self._entry = entry
        self._config = config
        self._context = context
        self._on_change = on_change
        self._on_handler_state = on_handler_state
        self.handler_states: dict[str, HandlerState] = {}
        self._names: set[str] = set()
        self._audit_refusal = audit_refusal
        self._link: Link | None = None
        self._reports: Reports | None = None
        self._started = False

    @property
    def state(self) -> State:
        return self._link.state if self._link else State.EXITED

    @property
    def is_busy(self) -> bool:
        return self._link is not None and self._link.is_busy

    @property
    def has_ended(self) -> bool:
        """Unlike one that only belongs to another event loop, and has yet to be stopped."""
        return self._link is not None and self._link.has_exited

    async def open(self) -> ManifestData:
        def opened(answer: Any) -> ManifestData:
            own = self._literals
            self._context.secrets.add(str(value) for value in answer["secrets"] if value in own)
            return ManifestData.from_dict({**answer["manifest"], "name": self._name})

        return await self._open(opened, only_import=False)

    async def try_import(self) -> None:
        """In place of `open`, for a plugin that is a live object."""
        await self._open(bool, only_import=True)

    @property
    def _literals(self) -> set[str]:
        """Only its own secrets go to a worker, and only its own can come back."""
        return {value for value in config_values(self._config) if isinstance(value, str)}

    async def _open(self, read: Callable[[Any], Result], *, only_import: bool) -> Result:
        secrets = self._context.secrets
        session = pack_session(self._context.documents.default)
        try:
            config = to_json(self._config)
            self._link = Link(self._launch, secrets, self._on_change, self._note_handler_state)
            if self._launch.plan["sandbox"]:
                self._reports = self._link.sandbox_reports(self._audit_refusal)
            await self._link.connect()
        except PydanticSerializationError:
            message = f"The config of {self._name!r} holds text that is not valid Unicode."
            raise PluginError(message, "Check the variables that it refers to.") from None
        except OSError as error:
            raise PluginError(
                f"Cannot start a worker for the plugin {self._name!r}: {error}.",
                "Check the system's limits on processes and files.",
            ) from None

        own = list(secrets.values & self._literals)
        request = Open(asdict(self._entry), session, own, only_import, config)
        return await self._step(request, "was being imported", read)

    async def register(self) -> list[tuple[Operation, bool]]:
        """Each operation, and whether its handler `blocks`."""

        def registered(answer: Any) -> list[tuple[Operation, bool]]:
            return [
                (Operation.from_dict({**described, "plugin": self._name}), bool(blocks))
                for described, blocks in answer
            ]

        operations = await self._step(Step("register"), "was registering", registered)
        self._names = {operation.name for operation, _ in operations}
        return operations

    async def start(self) -> None:
        await self._step(Step("start"), "was starting", bool)
        self._started = True

    async def check_health(self) -> None:
        await self._step(Step("check_health"), "was checking its health", bool)

    async def stop(self) -> None:
        started, self._started = self._started, False
        if (link := self._link) is None:
            return
        try:
            if started and link.state is not State.EXITED:
                await link.quiesce()
                if link.state is State.RUNNING:
                    await self._step(Step("stop"), "was cleaning up", bool)
        finally:
            await link.close()

    def give_up(self) -> None:
        """Stop the calls that nobody waits for any more. If they go on, the worker is killed."""
        if self._link:
            self._link.give_up()

    async def invoke(self, arguments: bytes, request: Request, only_validate: bool) -> Outcome:
        link, options = self._link, request.options
        assert link is not None
        if link.loop is not asyncio.get_running_loop():
            self._on_change(None)
            raise unavailable(
                f"The worker of {self._name!r} belongs to another event loop.",
                "Call again: a fresh one will be started for this loop.",
            )
        most_bytes = min(request.output_bytes, self._launch.output_bytes)
        message = Invoke(
            request.name,
            pack_session(request.session),
            pack_context(options.context),
            float(request.timeout),
            most_bytes,
            request.document_version,
            bool(request.safe_mode),
            options.native,
            bool(options.retry),
            options.skip_backoff,
            only_validate,
            request.depth,
            current_trace(),
            arguments,
        )
        on_progress = options.context.on_progress if options.context else None
        began = monotonic()
        try:
            reply = await link.ask(
                message, request.timeout, on_progress, Outer(request, copy_context())
            )
        except WorkerLost as lost:
            raise unavailable(
                f"The worker of {self._name!r} died during {request.name!r}: {lost}.",
                "The call may have done part of its work, and was not run again. "
                "The next call gets a fresh worker.",
            ) from None
        if type(reply) is Answer:
            # One with files is measured as JSON, when it is read.
            return (
                reply.payload if SEPARATOR in reply.payload else limited(reply.payload, most_bytes)
            )
        assert isinstance(reply, Failure)
        if reply.in_validation:
            request.reached_handler = False
        if reply.declared:
            return self._error_in(reply, began)
        raise self._error_in(reply, began)

    def _note_handler_state(self, state: HandlerState) -> None:
        if state.operation in self._names:
            self.handler_states[state.operation] = state
            self._on_handler_state(state)

    async def _step(
        self, request: Open | Step, doing: str, read: Callable[[Any], Result]
    ) -> Result:
        assert self._link is not None
        began = monotonic()
        try:
            reply = await self._link.ask(request)
            if isinstance(reply, Failure):
                raise self._error_in(reply, began)
            return read(from_untrusted_json(reply.payload))
        except WorkerLost as lost:
            message = f"The plugin {self._name!r} crashed while it {doing}: {lost}."
            if not self._link.has_started:
                raise PluginError(
                    f"Cannot start a worker for the plugin {self._name!r}: {lost}.",
                    "The plugin was not imported. If the cause is unclear, check that "
                    f"{sys.executable} is a working Python, and that none of its .pth files fails.",
                ) from None
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            message = (
                f"The worker of {self._name!r} broke the protocol while it {doing}: {error!r}."
            )
        raise PluginError(
            message, "Its last output is in the log. Report it to the plugin's author."
        )

    def _error_in(self, failure: Failure, began: float) -> PluginError:
        try:
            text, files = parted(failure.payload)
            data = placed(from_untrusted_json(text), files, lambda file: file) if text else None
        except ValueError as unfit:
            return unreadable(unfit)
        code, message, hint = failure.code, failure.message, failure.hint
        error = error_for(code, message, hint, data=data, fields=failure.fields)
        error = recorded_as(error, failure.record_text)
        return self._reports.explain(error, began, failure.is_unclear) if self._reports else error
