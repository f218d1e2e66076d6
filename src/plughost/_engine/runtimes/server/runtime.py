"""A plugin that is an MCP server: its steps, its calls, and changes to its list of tools."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from plughost._engine.base.idleness import IdleTimer
from plughost._engine.base.wording import clipped, encodable
from plughost._engine.discovery.server_pins import Tools
from plughost._engine.model.operation import Operation
from plughost._engine.model.runtime import Crash, ManifestData, OnChange, Relist, Runtime, State
from plughost._engine.model.server_names import operation_names
from plughost._engine.runtimes.server.starting import Starter
from plughost.contract._errors import PluginError
from plughost.contract._manifest import API_VERSION

if TYPE_CHECKING:
    from plughost._engine.runtimes.server.connection import Connection

_PAUSE_BETWEEN_LISTS = 0.1
_MOST_WARNINGS = 20


class ServerRuntime(Runtime):
    """The SDK is imported within the steps, since the catalog spares most hosts that second."""

    opening = "starting"

    def __init__(
        self,
        starter: Starter,
        check_tools: Callable[[Tools], None],
        on_change: OnChange,
        relist: Relist,
        idle_seconds: float | None,
    ) -> None:
        """`check_tools` raises if they break a pin."""
        self.tools: Tools = {}
        self._name = starter.name
        self._starter = starter
        self._check_tools = check_tools
        self._on_change = on_change
        self._relist = relist
        self._connection: Connection | None = None
        self._has_started = self._is_unwanted = False
        self._is_outdated = self._holds_calls = False
        self._relisting: asyncio.Task[None] | None = None
        self._idle = IdleTimer(idle_seconds, self._is_busy, self._let_go)

    @property
    def state(self) -> State:  # type: ignore[override]
        state = self._connection.state if self._connection else State.EXITED
        return State.STALLED if state is State.RUNNING and self._holds_calls else state

    @property
    def workers(self) -> int:  # type: ignore[override]
        connection = self._connection
        return int(self._starter.is_local and connection is not None and connection.is_open)

    async def open(self) -> ManifestData:
        probe = self._starter.may_probe
        try:
            return await self._open(probe=probe)
        except PluginError:
            if not probe or self._starter.may_probe or self._is_unwanted:
                raise
        return await self._open(probe=False)

    async def register(self) -> list[Operation]:
        from plughost._engine.runtimes.server.calls import call_tool
        from plughost._engine.runtimes.server.schemas import Unusable
        from plughost._engine.runtimes.server.tools import tool_operation

        assert self._connection is not None
        self._is_outdated = False
        try:
            self.tools = await self._connection.tools()
        except Exception as error:
            raise self._starter.failure("could not list its tools", error) from None
        self._connection.peer.expect_messages_only()
        self._check_tools(self.tools)
        invoke = partial(self._as_use, partial(call_tool, self._connection, self._starter))
        operations: dict[str, Operation] = {}
        warnings = []
        for tool, name in operation_names(self._name, self.tools).items():
            try:
                operation = tool_operation(self._name, name, self.tools[tool], invoke)
                operations.setdefault(name, operation)
            except Unusable as fault:
                warnings.append(f"its tool {clipped(tool, 100)!r} is left out: its schema {fault}.")
        for warning in [one for one in warnings if one not in self.warnings][:_MOST_WARNINGS]:
            self._starter.warn(warning)
        self.warnings = warnings
        return list(operations.values())

    async def start(self) -> None:
        self._has_started = True
        self._idle.start()
        if self._is_outdated:
            asyncio.get_running_loop().call_soon(self._note_new_tools)

    async def check_health(self) -> None:
        """It has just listed its tools."""

    async def stop(self) -> None:
        self._has_started = False
        self._idle.cancel()
        if self._relisting and self._relisting.get_loop() is asyncio.get_running_loop():
            self._relisting.cancel()
        await (self._connection.close() if self._connection else self._starter.abandon())

    def give_up(self) -> None:
        self._is_unwanted = True
        if self._connection and not self._has_started:
            self._connection.stop()

    def timed_out(self, message: str) -> PluginError:
        return self._starter.explained(message)

    async def _open(self, *, probe: bool) -> ManifestData:
        self._connection = None
        self._connection = await self._starter.connect(self._changed, self._note_new_tools, probe)
        if self._is_unwanted:
            self._connection.stop()
        try:
            server = await self._connection.opened()
        except Exception as error:
            self._starter.handshake_ended(succeeded=False)
            raise self._starter.failure("could not start", error) from None
        self._starter.handshake_ended(succeeded=True)
        version = self._starter.version or (server and server.version.strip()) or "unknown"
        description = (server and (server.description or server.title or server.name)) or ""
        version, description = (encodable(clipped(text, 500)) for text in (version, description))
        return ManifestData(API_VERSION, self._name, version, description, None, (), False)

    async def _as_use(self, call: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
        try:
            return await call(*arguments)
        finally:
            self._idle.note_use()

    def _is_busy(self) -> bool:
        return self._connection is not None and self._connection.in_flight > 0

    def _let_go(self) -> None:
        assert self._connection is not None
        self._connection.stop()

    def _changed(self, crash: Crash | None) -> None:
        # A start that fails is reported, and counted, as that.
        self._on_change(crash if self._has_started else None)

    def _note_new_tools(self) -> None:
        self._is_outdated = True
        if self._has_started and not self._relisting:
            self._holds_calls = True
            self._relisting = asyncio.create_task(self._list_again())
            self._on_change(None)

    async def _list_again(self) -> None:
        """Calls wait for the first list only, or a server that keeps changing would starve them."""
        try:
            while self._is_outdated and self._connection and self._connection.is_open:
                await asyncio.shield(self._relist(self))
                self._release_calls()
                await asyncio.sleep(_PAUSE_BETWEEN_LISTS)
        finally:
            self._relisting = None
            self._release_calls()

    def _release_calls(self) -> None:
        self._holds_calls = False
        self._on_change(None)
