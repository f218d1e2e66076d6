"""Telling clients that the list of tools has changed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp.server import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from plughost._engine.model.operation import Operation
from plughost.sdk._async_workbench import AsyncWorkbench


class Changes:
    def __init__(self, workbench: AsyncWorkbench) -> None:
        self._workbench = workbench
        self._bus = InMemorySubscriptionBus()
        self._session: ServerSession | None = None
        self.listen = ListenHandler(self._bus)

    async def on_initialized(self, context: ServerRequestContext[Any], params: object) -> None:
        """Remember a stdio client, because before 2026-07-28 clients do not subscribe."""
        if context.request is None:
            self._session = context.session

    def end_streams(self) -> None:
        self.listen.close()

    @asynccontextmanager
    async def announcing(self) -> AsyncIterator[None]:
        changed = asyncio.Event()

        def note_change(*_: object) -> None:
            changed.set()

        listeners = self._workbench._host.registry.listeners
        listeners.append(note_change)
        announcer = asyncio.create_task(self._announce(changed, self._offered()))
        try:
            yield
        finally:
            listeners.remove(note_change)
            announcer.cancel()

    async def _announce(self, changed: asyncio.Event, known: dict[str, Operation]) -> None:
        while await changed.wait():
            changed.clear()
            # The registry also reports a lazy load, which leaves the list of tools as it was.
            if (offered := self._offered()) == known:
                continue
            known = offered
            await self._bus.publish(ToolsListChanged())
            if self._session:
                with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    await self._session.send_tool_list_changed()

    def _offered(self) -> dict[str, Operation]:
        permitted = filter(self._workbench._host.is_permitted, self._workbench._host.registry)
        return {operation.name: operation for operation in permitted}
