"""A plugin whose code runs in a worker, and the handlers that reach it."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import asdict, replace
from typing import Any, TypeVar

from pydantic_core import PydanticSerializationError

from plughost._engine.base.deadlines import within
from plughost._engine.base.failures import unavailable
from plughost._engine.base.secrets import config_values
from plughost._engine.loading.slot import Slot
from plughost._engine.model.call import Call
from plughost._engine.model.operation import Handler, Operation
from plughost._engine.model.plugin import ManifestData, Plugin, Runtime
from plughost._engine.model.settings import Limits
from plughost._engine.runtimes.entry import Entry
from plughost._engine.runtimes.local import Surroundings
from plughost._engine.runtimes.worker.launch import Launch
from plughost._engine.runtimes.worker.link import Link, WorkerLost
from plughost._engine.runtimes.worker.views import pack_context, pack_session
from plughost._engine.schema.arguments import require_plain
from plughost._engine.schema.results import encode_untyped
from plughost._engine.telemetry.tracing import current_trace
from plughost.contract._errors import PluginError, PluginValidationError

Result = TypeVar("Result")

# Beside a result, a message may hold an error's text or a plugin's schemas.
_SPARE_BYTES = 16 * 1024 * 1024


class WorkerRuntime(Runtime):
    def __init__(
        self,
        launch: Launch,
        slot: Slot,
        plugin: Plugin,
        entry: Entry,
        around: Surroundings,
        limits: Limits,
    ) -> None:
        self._launch = launch
        self._slot = slot
        self._plugin = plugin
        self._entry = entry
        self._around = around
        self._limits = limits
        self._link: Link | None = None
        self._started = self._stopping = self._crash_counted = False

    async def open(self) -> ManifestData:
        secrets, config = self._around.secrets, self._slot.admission.config
        most_bytes = self._limits.output_bytes + _SPARE_BYTES
        try:
            self._link = Link(self._launch, secrets, most_bytes, self._doubt)
            await self._link.connect()
        except OSError as error:
            message = f"Cannot start a worker for the plugin {self._plugin.name!r}: {error}."
            raise PluginError(
                message, "Check the system's limits on processes and files."
            ) from None

        def opened(answer: Any) -> ManifestData:
            secrets.add(str(value) for value in answer["secrets"] if value in literals)
            return ManifestData.from_dict({**answer["manifest"], "name": self._plugin.name})

        # Only its own secrets go to a worker, and only its own can come back.
        literals = {value for value in config_values(config) if isinstance(value, str)}
        request = {
            "do": "open",
            "entry": asdict(self._entry),
            "config": config,
            "secrets": secrets.values & literals,
            "session": pack_session(self._around.documents.default),
        }
        return await self._step(request, "was being imported", opened)

    async def register(self) -> list[Operation]:
        def registered(answer: Any) -> list[Operation]:
            encode_untyped(answer)
            described = [
                Operation.from_dict({**one, "plugin": self._plugin.name}) for one in answer
            ]
            unique = {operation.name: operation for operation in described}.values()
            return [replace(one, handler=RemoteHandler(self, one.timeout)) for one in unique]

        return await self._step({"do": "register"}, "was registering", registered)

    async def start(self) -> None:
        await self._step({"do": "start"}, "was starting", bool)
        self._started = True

    async def check_health(self) -> None:
        await self._step({"do": "check_health"}, "was checking its health", bool)

    async def is_alive(self) -> bool:
        link = self._link
        if link is None or link.loop is not asyncio.get_running_loop():
            return False
        alive = await link.is_alive()
        if link.ended:
            self._count_crash(await asyncio.shield(link.ended))
        return alive

    async def stop(self) -> None:
        link = self._link
        if link is None or self._stopping:
            return
        try:
            # With work still under way, it is being stopped at once and may well be stuck.
            if self._started and await self.is_alive() and link.is_idle:
                self._stopping = True
                await self._step({"do": "stop"}, "was cleaning up", bool)
        finally:
            self._stopping = True
            await link.close()

    async def call(self, arguments: dict[str, Any], call: Call, *, only_validate: bool) -> Any:
        assert self._link is not None
        if self._link.loop is not asyncio.get_running_loop():
            self._doubt()
            raise unavailable(
                f"The worker of {self._plugin.name!r} belongs to another event loop.",
                "Call again: a fresh one will be started for this loop.",
            )
        context = call.options.context
        request = {
            "do": "call",
            "name": call.name,
            "arguments": arguments,
            "session": pack_session(call.session),
            "context": context and pack_context(context),
            "timeout": call.timeout,
            "output_bytes": self._limits.output_bytes,
            "only_validate": only_validate,
            "safe_mode": call.safe_mode,
            "native": call.options.native,
            "retry": call.options.retry,
            "trace": current_trace(),
        }
        try:
            result = await self._link.ask(
                request, call.timeout, context.on_progress if context else None
            )
        except PydanticSerializationError as error:
            raise PluginValidationError(
                f"The context cannot cross into the worker of {self._plugin.name!r}: {error}.",
                "Keep context.metadata to what JSON can hold.",
            ) from None
        except WorkerLost as lost:
            self._count_crash(str(lost))
            cause = "it was stopped" if self._stopping else lost
            raise unavailable(
                f"The worker of {self._plugin.name!r} died during {call.name!r}: {cause}.",
                "The call may have done part of its work, and was not run again. "
                "The next call gets a fresh worker.",
            ) from None
        if not only_validate:
            self._slot.crashes.in_a_row = 0
        return result

    async def _step(
        self, request: dict[str, Any], doing: str, read: Callable[[Any], Result]
    ) -> Result:
        assert self._link is not None
        name = self._plugin.name
        try:
            return read(await self._link.ask(request))
        except WorkerLost as lost:
            self._count_crash(str(lost))
            message = f"The plugin {name!r} crashed while it {doing}: {lost}."
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            message = f"The worker of {name!r} broke the protocol while it {doing}: {error!r}."
        raise PluginError(
            message, "Its last output is in the log. Report it to the plugin's author."
        )

    def _doubt(self) -> None:
        self._plugin.ready = False

    def _count_crash(self, cause: str) -> None:
        assert self._link is not None
        if not (self._crash_counted or self._stopping or self._link.killed_for_timeout):
            self._crash_counted = True
            self._slot.crashes.record(cause)


class RemoteHandler(Handler):
    def __init__(self, runtime: WorkerRuntime, timeout: float | None) -> None:
        self.timeout = timeout
        self._runtime = runtime

    def validate(self, arguments: dict[str, Any], call: Call) -> dict[str, Any]:
        """Only that they can cross: the types, and so the rest of the check, are in the worker."""
        require_plain(call.name, arguments)
        return arguments

    async def preflight(self, checked: Any, call: Call) -> None:
        await within(call.timeout, self._runtime.call(checked, call, only_validate=True))

    def run(self, checked: Any, call: Call) -> Coroutine[Any, Any, Any]:
        return self._runtime.call(checked, call, only_validate=False)

    def encode(self, result: Any) -> bytes:
        return encode_untyped(result)
