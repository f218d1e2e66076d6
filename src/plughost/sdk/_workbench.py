import atexit
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar, Unpack, overload

from plughost._engine.base.json_input import Arguments
from plughost._engine.model.events import Hook
from plughost._engine.model.match import EmbedFunction, Match
from plughost._engine.model.record import PluginRecord
from plughost._engine.model.request import PLAIN, CallOptions
from plughost.contract._context import ConfirmCallback, ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._extension_point import ExtensionPoint
from plughost.sdk._application import Application
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._batches import MapOptions, runner_for, stream
from plughost.sdk._extensions import Extensions
from plughost.sdk._loop_thread import LoopThread
from plughost.sdk._sources import FunctionToolSource
from plughost.sdk._streams import envelopes
from plughost.sdk._tool import Tool

P = ParamSpec("P")
Result = TypeVar("Result")


class Workbench:
    """`AsyncWorkbench` for code that is not async. Get one from `open`.

    It runs an event loop of its own, so it works from any thread and inside a notebook.
    """

    def __init__(self, workbench: AsyncWorkbench) -> None:
        if not isinstance(workbench, AsyncWorkbench):
            raise TypeError("Get a Workbench from Workbench.open(path).")
        self.app = workbench.app
        self._async = workbench
        self._host = workbench._host
        self._loop = LoopThread(workbench._host.identity.log)
        atexit.register(self.close)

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
        """Load the allowed plugins. Use the result with `with`, or `close` it later."""
        workbench = cls(
            AsyncWorkbench.open(
                path,
                app=app,
                home=home,
                confirm=confirm,
                sources=sources,
                embed_fn=embed_fn,
                reload=reload,
            )
        )
        try:
            workbench._loop.run(workbench._async.__aenter__())
        except BaseException:
            workbench.close()
            raise
        return workbench

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Clean up every plugin, the last one loaded first. Harmless twice."""
        if not self._loop.was_forked:  # the parent's plugins are the parent's to clean up
            self._loop.run(self._async.close())
            self._loop.stop()
        atexit.unregister(self.close)

    @property
    def session(self) -> Any:
        """The open document."""
        return self._async.session

    def call(self, name: str, /, **arguments: Any) -> Envelope:
        """Call an operation. A failure comes back in the envelope; it is not raised."""
        host = self._host
        return self._loop.call(partial(host.call, name, arguments, PLAIN), host.suits_guest(name))

    def invoke(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: ExecutionContext | None = None,
        timeout: float | None = None,
        confirmed: bool = False,
    ) -> Envelope:
        """`call`, with options. `arguments` is a mapping, or the JSON text of one."""
        host, options = self._host, CallOptions.checked(context, timeout, confirmed)
        return self._loop.call(partial(host.call, name, arguments, options), host.suits_guest(name))

    def stream(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        context: ExecutionContext | None = None,
        timeout: float | None = None,
        confirmed: bool = False,
    ) -> Generator[Envelope, None, None]:
        """An envelope for each item of a generator, as it comes. A failure is the last one.

        `timeout` bounds the wait for each, and leaving the loop closes the generator. An ordinary
        operation gives its one envelope.
        """
        options = CallOptions.checked(context, timeout, confirmed)
        return envelopes(self._host.stream(name, arguments, options), self._loop)

    def map(
        self, name: str, rows: Iterable[Arguments], **options: Unpack[MapOptions]
    ) -> list[Envelope]:
        """Call an operation for each row, and return the envelopes in the order of the rows.

        `workers=N` runs them on local processes, and `scheduler=` on a Dask cluster.
        """
        return list(self.imap(name, rows, **options))

    def imap(
        self, name: str, rows: Iterable[Arguments], **options: Unpack[MapOptions]
    ) -> Iterator[Envelope]:
        """`map` as a stream, which holds only a few rows at a time."""
        runner = runner_for(self.app, self._host, name, **options)
        return stream(runner, rows, self._loop.run)

    @overload
    def extensions(
        self,
        point: ExtensionPoint[P, Result],
        *,
        context: ExecutionContext | None = None,
        timeout: float | None = None,
    ) -> Extensions[P, Result]: ...

    @overload
    def extensions(
        self, point: str, *, context: ExecutionContext | None = None, timeout: float | None = None
    ) -> Extensions[..., Any]: ...

    def extensions(
        self,
        point: ExtensionPoint[..., Any] | str,
        *,
        context: ExecutionContext | None = None,
        timeout: float | None = None,
    ) -> Extensions[..., Any]:
        """The plugins that implement one of the application's points. `timeout` is for each."""
        extensions = self._async.extensions(point, context=context, timeout=timeout)
        return Extensions(extensions, self._loop, self._on_loop)

    def tools(self, *, permitted_only: bool = False) -> list[Tool]:
        """The operations, sorted by name."""
        return self._on_loop(lambda: self._async.tools(permitted_only=permitted_only))

    def plugins(self) -> list[PluginRecord]:
        """Every installed or allowed plugin, sorted by name."""
        return self._on_loop(self._async.plugins)

    def select(self, request: str, top_k: int = 3) -> list[Match]:
        """The permitted operations that fit a request in plain words, best first; [] if none."""
        self._on_loop(lambda: self._host.selector)
        return self._async.select(request, top_k)

    def health(self) -> dict[str, dict[str, Any]]:
        """For each plugin: its health, calls, failures, recent latency and crashes."""
        return self._on_loop(self._async.health)

    def on(self, event: str, hook: Hook, priority: int = 50) -> None:
        """Call `hook`, sync or async, at each `event`. Higher priorities go first."""
        self._on_loop(lambda: self._async.on(event, hook, priority))

    def off(self, event: str, hook: Hook) -> None:
        self._on_loop(lambda: self._async.off(event, hook))

    def reload(self) -> None:
        """Take up changes to the settings, the installed packages and their code."""
        self._loop.run(self._async.reload())

    def _on_loop(self, function: Callable[[], Result]) -> Result:
        async def call() -> Result:
            return function()

        return function() if self._loop.is_current else self._loop.run(call())
