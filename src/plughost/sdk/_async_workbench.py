from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar, Unpack, overload

from plughost._engine.base.json_input import Arguments
from plughost._engine.base.threads import in_thread
from plughost._engine.host import Host
from plughost._engine.model.events import Hook
from plughost._engine.model.match import EmbedFunction, Match
from plughost._engine.model.options import LoadOptions
from plughost._engine.model.point import unknown_point
from plughost._engine.model.record import PluginRecord
from plughost._engine.model.request import CallOptions
from plughost.contract._context import ConfirmCallback, ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._extension_point import ExtensionPoint
from plughost.sdk._application import Application
from plughost.sdk._assembly import host_options
from plughost.sdk._batches import MapOptions, Rows, runner_for, stream_async
from plughost.sdk._extensions import AsyncExtensions
from plughost.sdk._sources import FunctionToolSource
from plughost.sdk._streams import envelopes_async
from plughost.sdk._tool import Tool

P = ParamSpec("P")
Result = TypeVar("Result")


class AsyncWorkbench:
    """The allowed plugins and a document, for use on one event loop. Get one from `open`."""

    def __init__(self, app: Application, host: Host) -> None:
        self.app = app
        self._host = host

    @classmethod
    def open(
        cls,
        path: str | Path | None = None,
        *,
        app: Application | None = None,
        home: str | Path | None = None,
        confirm: ConfirmCallback | None = None,
        sources: Sequence[FunctionToolSource] = (),
        embed_fn: EmbedFunction | None = None,
        reload: bool = False,
    ) -> Self:
        """Use the result with `async with`; or await it, and `close` it later.

        With `reload`, changes to plugins and settings take effect while it is open.
        """
        app = app or Application()
        # An old version can only be kept through a broken edit if it is really loaded.
        loading = LoadOptions(use_catalog=not reload, watch=reload)
        options = host_options(app, home, path, sources)
        return cls(app, Host(replace(options, confirm=confirm, embed_fn=embed_fn, loading=loading)))

    async def __aenter__(self) -> Self:
        await self._host.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def close(self) -> None:
        """Clean up every plugin, the last one loaded first. Harmless twice."""
        await self._host.close()

    @property
    def session(self) -> Any:
        """The open document."""
        return self._host.session

    def call(self, name: str, /, **arguments: Any) -> Coroutine[Any, Any, Envelope]:
        """Call an operation. A failure comes back in the envelope; it is not raised.

        An async handler in this process runs in the caller's task, so it can cancel that task.
        """
        return self._host.call(name, arguments)

    def invoke(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: ExecutionContext | None = None,
        timeout: float | None = None,
        confirmed: bool = False,
    ) -> Coroutine[Any, Any, Envelope]:
        """`call`, with options. `arguments` is a mapping, or the JSON text of one."""
        return self._host.call(name, arguments, CallOptions.checked(context, timeout, confirmed))

    def stream(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: ExecutionContext | None = None,
        timeout: float | None = None,
        confirmed: bool = False,
    ) -> AsyncGenerator[Envelope, None]:
        """An envelope for each item of a generator, as it comes. A failure is the last one.

        `timeout` bounds the wait for each, and leaving the loop closes the generator. An ordinary
        operation gives its one envelope.
        """
        options = CallOptions.checked(context, timeout, confirmed)
        return envelopes_async(self._host.stream(name, arguments, options))

    async def map(self, name: str, rows: Rows, **options: Unpack[MapOptions]) -> list[Envelope]:
        """Call an operation for each row, and return the envelopes in the order of the rows.

        `workers=N` runs them on local processes, and `scheduler=` on a Dask cluster.
        """
        return [envelope async for envelope in self.imap(name, rows, **options)]

    def imap(self, name: str, rows: Rows, **options: Unpack[MapOptions]) -> AsyncIterator[Envelope]:
        """`map` as a stream, which holds only a few rows at a time."""
        return stream_async(runner_for(self.app, self._host, name, **options), rows)

    @overload
    def extensions(
        self,
        point: ExtensionPoint[P, Result],
        *,
        context: ExecutionContext | None = None,
        timeout: float | None = None,
    ) -> AsyncExtensions[P, Result]: ...

    @overload
    def extensions(
        self, point: str, *, context: ExecutionContext | None = None, timeout: float | None = None
    ) -> AsyncExtensions[..., Any]: ...

    def extensions(
        self,
        point: ExtensionPoint[..., Any] | str,
        *,
        context: ExecutionContext | None = None,
        timeout: float | None = None,
    ) -> AsyncExtensions[..., Any]:
        """The plugins that implement one of the application's points. `timeout` is for each."""
        if not isinstance(point, ExtensionPoint | str):
            raise TypeError(f"{point!r} is no extension point. Decorate it with @extension_point.")
        points, name = self._host.registry.points, point if isinstance(point, str) else point.name
        if name not in points:
            fault, hint = unknown_point(name, list(points))
            raise ValueError(f"Cannot call its plugins: {fault} in extension_points=. {hint}")
        options = replace(CallOptions.checked(context, timeout, False), at_point=True)
        return AsyncExtensions(self._host, points[name], options)

    def tools(self, *, permitted_only: bool = False) -> list[Tool]:
        """The operations, sorted by name."""
        operations = sorted(self._host.registry, key=lambda operation: operation.name)
        offered = filter(self._host.is_permitted, operations) if permitted_only else operations
        return [Tool._of(self._host, operation) for operation in offered]

    def plugins(self) -> list[PluginRecord]:
        """Every installed or allowed plugin, sorted by name."""
        return self._host.records()

    def select(self, request: str, top_k: int = 3) -> list[Match]:
        """The permitted operations that fit a request in plain words, best first; [] if none."""
        return self._host.selector.select(request, top_k, self._host.is_permitted)

    def health(self) -> dict[str, dict[str, Any]]:
        """For each plugin: its health, calls, failures, recent latency and crashes."""
        return self._host.health()

    def on(self, event: str, hook: Hook, priority: int = 50) -> None:
        """Call `hook`, sync or async, at each `event`. Higher priorities go first."""
        self._host.events.on(event, hook, priority)

    def off(self, event: str, hook: Hook) -> None:
        self._host.events.off(event, hook)

    async def reload(self) -> None:
        """Take up changes to the settings, the installed packages and their code."""
        await self._host.reload()

    async def _select_off_loop(self, request: str, top_k: int) -> list[Match]:
        """For servers: loading and running an embedding model would stall every other call."""
        select = self._host.selector.select
        return await in_thread(select, request, top_k, self._host.is_permitted)
