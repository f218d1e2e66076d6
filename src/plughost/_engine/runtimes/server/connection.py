"""The host's conversation with one server, from the handshake to the end, by the SDK's client."""

import asyncio
import contextvars
import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import anyio
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic_core import PydanticSerializationError, to_json

from plughost._engine.base.backoff import Backoff
from plughost._engine.base.identity import Identity
from plughost._engine.base.json_input import from_untrusted_json
from plughost._engine.base.wording import encodable
from plughost._engine.discovery.server_pins import Tools
from plughost._engine.model.runtime import Crash, OnChange, State
from plughost._engine.runtimes.server.peer import Peer

Result = TypeVar("Result")

MOST_TOOLS = 10_000
_MOST_PAGES = 1000
_MOST_LIST_BYTES = 64 * 1024 * 1024
_GRACE_SECONDS = 1
_STOPPED = "it was stopped"
_STUCK = "it was killed, because it stopped answering after a call had run past its timeout"


_is_ours = contextvars.ContextVar("server", default=False)
# The SDK logs a traceback, with the server's own text, for each fault that a caller is told of.
# httpx2 logs each URL, with any key in it.
for _logger in ("client", "mcp.client.streamable_http", "httpx2"):
    logging.getLogger(_logger).addFilter(lambda record: not _is_ours.get())


class ServerLost(Exception):
    """The connection has ended. The text says how."""


class Connection:
    def __init__(
        self,
        peer: Peer,
        identity: Identity,
        on_change: OnChange,
        on_new_tools: Callable[[], None],
        *,
        probe: bool,
    ) -> None:
        """With `probe`, it asks for the newest protocol before it falls back to the handshake."""
        self.peer = peer
        self.in_flight = 0
        self.loop = asyncio.get_running_loop()
        self.on_change = on_change
        self._on_new_tools = on_new_tools
        self._client = Client(
            peer.streams(self._end),
            mode="auto" if probe else "legacy",
            client_info=types.Implementation(name=identity.name, version=identity.version),
            message_handler=self._notice,
            middleware=[self._keep_listing],
            validate_tool_results=False,
            cache=None,
        )
        self._page: list[tuple[dict[str, Any], bytes]] = []
        """The tools in the latest answer to tools/list, each with its JSON."""
        self._ready = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._reason: str | None = None
        self._is_ending = self._has_ended = self._was_idle = False
        self._last_answer = 0.0
        self._checks: set[asyncio.Task[None]] = set()
        self._overdue = 0
        self._running = self.loop.create_task(self._run(), context=contextvars.Context())

    @property
    def state(self) -> State:
        if self._has_ended or self.loop is not asyncio.get_running_loop():
            return State.EXITED
        return State.STALLED if self._is_ending or self._overdue else State.RUNNING

    @property
    def is_open(self) -> bool:
        return not self._is_ending

    async def opened(self) -> types.Implementation | None:
        """Wait for the handshake, and return what the server says it is."""
        await self._ready.wait()
        return await self.ask(self._identify)

    async def ask(self, request: Callable[[Client], Awaitable[Result]]) -> Result:
        """Raises `ServerLost`, or whatever the SDK does for an answer that is an error."""
        if not self._is_ending:
            self.in_flight += 1
            marked = _is_ours.set(True)
            try:
                result = await request(self._client)
            except (ConnectionClosedError, SessionNotFoundError) as error:
                self._end(self.peer.described(error))
            else:
                self._last_answer = self.loop.time()
                return result
            finally:
                self.in_flight -= 1
                with suppress(ValueError):  # it was left behind, and ends in another task
                    _is_ours.reset(marked)
        raise ServerLost(await asyncio.shield(self._running))

    async def tools(self) -> Tools:
        """As the server has described them, valid or not. Of two with one name, the first."""
        return await self.ask(self._list_tools)

    def check_alive(self, due: float) -> None:
        """A call was given up. If the server is still stuck in it at `due`, it is replaced."""
        if not self._is_ending and math.isfinite(due):
            self._checks.add(check := self.loop.create_task(self._check_alive(due)))
            check.add_done_callback(self._checks.discard)
            if due <= self.loop.time() + _GRACE_SECONDS:
                self._count_overdue(check)

    def stop(self) -> None:
        self._end(_STOPPED)

    async def close(self) -> None:
        if self.loop is asyncio.get_running_loop():
            self.stop()
            await asyncio.shield(self._running)
        elif not self.loop.is_closed():
            self.loop.call_soon_threadsafe(self.stop)

    async def _run(self) -> str:
        _is_ours.set(True)
        try:
            with self._scope:
                async with self._client:
                    await self._follow_tools()
        except Exception as error:
            cause = self.peer.described(_first_cause(error))
            self._end(cause)
            # A call may have noticed first, and it knew only that the connection had closed.
            self._reason = cause if self._reason not in (None, _STOPPED) else self._reason
        finally:
            self._end(_STOPPED)  # the loop itself is ending
            for check in self._checks:
                check.cancel()
            is_gentle = self._reason == _STOPPED and self._ready.is_set()
            self._ready.set()
            cause = await self.peer.end(self._reason, gently=is_gentle)
            self._has_ended = True
            self.on_change(None if cause in (_STOPPED, _STUCK) else Crash(cause, self._was_idle))
        return cause

    def _end(self, reason: str | None = None) -> None:
        """Without a `reason`, the server has ended it."""
        if self._is_ending:
            return
        self._is_ending, self._reason, self._was_idle = True, reason, not self.in_flight
        self._scope.cancel()
        self.on_change(None)

    async def _identify(self, client: Client) -> types.Implementation | None:
        return client.server_info

    async def _follow_tools(self) -> None:
        """From 2026-07-28 on, a server tells of changes only while somebody listens."""
        client, pauses = self._client, Backoff(1, 60)
        tools = client.server_capabilities.tools
        while client.session.discover_result and tools and tools.list_changed:
            with suppress(MCPError, RuntimeError, TimeoutError), anyio.fail_after(5) as wait:
                async with client.listen(tools_list_changed=True) as changes:
                    wait.deadline = math.inf
                    if self._ready.is_set():  # it may have changed while nobody listened
                        self._on_new_tools()
                    self._ready.set()
                    async for _ in changes:  # `_notice` gets each of them too, and sooner
                        pauses.reset()
            self._ready.set()
            pauses.fail()
            await asyncio.sleep(pauses.pause)
        self._ready.set()
        await anyio.sleep_forever()

    async def _notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_new_tools()

    async def _list_tools(self, client: Client) -> Tools:
        tools: Tools = {}
        cursor, size = None, 0
        for _ in range(_MOST_PAGES if client.server_capabilities.tools else 0):
            listing = await client.list_tools(cursor=cursor)
            usable = {tool.name for tool in listing.tools}
            for tool, as_json in self._page:
                size += len(text := as_json if tool["name"] in usable else b"")
                name = encodable(tool["name"])
                tools.setdefault(name, from_untrusted_json(text) if text else {"name": name})
            if not (cursor := listing.next_cursor):
                break
            if len(tools) > MOST_TOOLS or size > _MOST_LIST_BYTES:
                break
        if cursor or len(tools) > MOST_TOOLS:
            self._end(f"its list of tools does not end, or has more than {MOST_TOOLS}")
            raise ConnectionClosedError(types.CONNECTION_CLOSED, "")
        return tools

    async def _keep_listing(self, message: Any, send: Any) -> Any:
        """The SDK would refuse a whole list for one bad tool, so it sees only what it needs."""
        result = await send(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        named = (one for one in result["tools"] if isinstance(one, dict))
        self._page = [(tool, _as_json(tool)) for tool in named if isinstance(tool.get("name"), str)]
        # It reads the properties, to learn which arguments must also be sent as headers.
        return result | {"tools": [_for_the_sdk(tool) for tool, as_json in self._page if as_json]}

    async def _check_alive(self, due: float) -> None:
        # Any answer will do, even that `ping` is unknown.
        ping = self._client.session.send_request(types.PingRequest(), types.EmptyResult)
        answer = asyncio.ensure_future(_unless_it_fails(ping))
        try:
            await asyncio.wait([answer], timeout=max(0, due - self.loop.time() - _GRACE_SECONDS))
            if not answer.done() and (check := asyncio.current_task()):
                self._count_overdue(check)
            # A server that takes one call at a time may first have others to finish.
            while not answer.done():
                if (left := max(due, self._last_answer) + _GRACE_SECONDS - self.loop.time()) <= 0:
                    return self._end(_STUCK)
                await asyncio.wait([answer], timeout=left)
        finally:
            answer.cancel()

    def _count_overdue(self, check: asyncio.Task[None]) -> None:
        """Until the check ends, new calls wait, or they would be lost with the server."""

        def discount(_: object) -> None:
            self._overdue -= 1
            self.on_change(None)

        self._overdue += 1
        check.add_done_callback(discount)
        self.on_change(None)


async def _unless_it_fails(request: Awaitable[object]) -> None:
    with suppress(Exception):
        await request


def _as_json(tool: dict[str, Any]) -> bytes:
    """Empty for what the host could not pass on, such as NaN or a schema that is too deep."""
    with suppress(ValueError, PydanticSerializationError):
        from_untrusted_json(text := to_json(tool))
        return text
    return b""


def _for_the_sdk(tool: dict[str, Any]) -> dict[str, Any]:
    schema = tool.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    members = properties.items() if isinstance(properties, dict) else ()
    plain = {name: member for name, member in members if isinstance(member, dict)}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": plain}}


def _first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
