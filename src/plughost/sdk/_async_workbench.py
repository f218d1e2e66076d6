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
    """This is the `Workbench` for async code. It belongs to the event loop that opens it.

    Get one from `AsyncWorkbench.open`. Its members take the same parameters as those of
    `Workbench`, where they are described in full. Await `call`, `invoke`, `map`, `reload` and
    `close`, and use `async for` with `stream` and `imap`.

    Attributes:
        app: The application that the workbench was opened for.
    """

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
        """Open a workbench. Use it with `async with`, or await it and call `close` later.

        The plugins load when it is entered or awaited. `Workbench.open` describes the parameters.
        """
        app = app or Application()
        # To keep the old version after a broken edit, it must be imported, not only cataloged.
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
        """Shut down the plugins, in the reverse order of loading. A second call does nothing."""
        await self._host.close()

    @property
    def session(self) -> Any:
        """The open document: a `Session`, or what the application's `open_session` returned."""
        return self._host.session

    def call(self, name: str, /, **arguments: Any) -> Coroutine[Any, Any, Envelope]:
        """Call an operation with keyword arguments. Await the result to get its envelope.

        A failure is returned in the envelope, not raised.

        An async handler in this process runs in your own task, because a task for each call would
        cost more than the rest of the call. So a handler that cancels `asyncio.current_task()`
        cancels your task. The same holds for `invoke` and `PluginManager.execute`. In a worker,
        and with every other way of calling, such a handler fails with `plugin_error`.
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
        """Call an operation as `call` does, but with the options of `Workbench.invoke`.

        `arguments` is a mapping, or the JSON text of one.
        """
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
        """Call an operation, and yield an envelope for each item, as `Workbench.stream` does.

        A failure is the last envelope, and `timeout` limits the wait for each item.
        """
        options = CallOptions.checked(context, timeout, confirmed)
        return envelopes_async(self._host.stream(name, arguments, options))

    async def map(self, name: str, rows: Rows, **options: Unpack[MapOptions]) -> list[Envelope]:
        """Call an operation once for each row, and return the envelopes in the order of the rows.

        `rows` may be an async iterable. `Workbench.map` describes the options.
        """
        return [envelope async for envelope in self.imap(name, rows, **options)]

    def imap(self, name: str, rows: Rows, **options: Unpack[MapOptions]) -> AsyncIterator[Envelope]:
        """Yield the envelopes of `map` one by one, holding only a few rows in memory."""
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
        """Return an object that calls the plugins which implement an extension point.

        `Workbench.extensions` describes the parameters.
        """
        if not isinstance(point, ExtensionPoint | str):
            raise TypeError(f"{point!r} is no extension point. Decorate it with @extension_point.")
        points, name = self._host.registry.points, point if isinstance(point, str) else point.name
        if name not in points:
            fault, hint = unknown_point(name, list(points))
            raise ValueError(f"Cannot call its plugins: {fault} in extension_points=. {hint}")
        options = replace(CallOptions.checked(context, timeout, False), at_point=True)
        return AsyncExtensions(self._host, points[name], options)

    def tools(self, *, permitted_only: bool = False) -> list[Tool]:
        """Return a description of each operation, or of each permitted one, sorted by name."""
        operations = sorted(self._host.registry, key=lambda operation: operation.name)
        offered = filter(self._host.is_permitted, operations) if permitted_only else operations
        return [Tool._of(self._host, operation) for operation in offered]

    def plugins(self) -> list[PluginRecord]:
        """Return a record for each plugin that is installed or allowed, sorted by name."""
        return self._host.records()

    def select(self, request: str, top_k: int = 3) -> list[Match]:
        """Find up to `top_k` permitted operations that fit a request, and return the best first.

        The list is empty if none fits. This is not async, so an embedding model blocks the event
        loop while it runs.
        """
        return self._host.selector.select(request, top_k, self._host.is_permitted)

    def health(self) -> dict[str, dict[str, Any]]:
        """Return each plugin's health, call counts, recent latency and crashes, by its name."""
        return self._host.health()

    def on(self, event: str, hook: Hook, priority: int = 50) -> None:
        """Call `hook`, sync or async, each time that `event` happens. See `Workbench.on`."""
        self._host.events.on(event, hook, priority)

    def off(self, event: str, hook: Hook) -> None:
        """Remove a hook that `on` added. If the hook is not there, this does nothing."""
        self._host.events.off(event, hook)

    async def reload(self) -> None:
        """Apply changes to the settings, the installed packages and the plugins' code.

        `Workbench.reload` describes the effect of each kind of change.
        """
        await self._host.reload()

    async def _select_off_loop(self, request: str, top_k: int) -> list[Match]:
        """Select on a thread, since an embedding model would stall a server's other calls."""
        select = self._host.selector.select
        return await in_thread(select, request, top_k, self._host.is_permitted)
