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
    """A workbench loads the plugins that the user has allowed, and calls their operations.

    Get one from `Workbench.open`. It runs an event loop of its own, so it works from any thread
    and in a notebook. In async code, use `AsyncWorkbench`.

    It raises `RuntimeError` if you call it from one of its own async handlers or hooks, or from a
    forked child process. A child must open its own workbench.

    Attributes:
        app: The application that the workbench was opened for.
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
        """Open a workbench. Use it in a `with` statement, or call `close` later.

        A plugin that fails to load raises nothing. Its record in `plugins()` gives the cause.

        Args:
            path: The document to open, if any.
            app: The application whose plugins to load. The default is plughost itself.
            home: A folder for the settings and all other files, in place of the user's.
            confirm: A sync or async callback for calls that need confirmation. It receives a
                `ConfirmationRequest`, and the call runs only if it returns `True`.
            sources: Your own functions, to offer beside the plugins' operations.
            embed_fn: A function that turns a text into a vector, for `select`.
            reload: Watch the plugins and the settings, and `reload` when they change. This needs
                the `reload` extra.

        Raises:
            FileNotFoundError: `path` does not exist.
            SettingsError: A settings file cannot be used.
            PluginError: The application cannot open the document, or an extra is missing.
        """
        return cls._start(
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

    @classmethod
    def _start(cls, unstarted: AsyncWorkbench) -> Self:
        workbench = cls(unstarted)
        try:
            workbench._loop.run(unstarted.__aenter__())
        except BaseException:
            workbench.close()
            raise
        return workbench

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Shut down the plugins, in the reverse order of loading. A second call does nothing."""
        if not self._loop.was_forked:  # A child must not shut down its parent's plugins.
            self._loop.run(self._async.close())
            self._loop.stop()
        atexit.unregister(self.close)

    @property
    def session(self) -> Any:
        """The open document: a `Session`, or what the application's `open_session` returned."""
        return self._async.session

    def call(self, name: str, /, **arguments: Any) -> Envelope:
        """Call an operation with keyword arguments, and return its envelope.

        A failure is returned in the envelope, not raised. `unwrap()` turns it into an exception.
        """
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
        """Call an operation as `call` does, but with options.

        Args:
            name: The operation's name.
            arguments: A mapping of arguments, or the JSON text of one.
            context: Who is calling and why.
            timeout: The time limit in seconds, in place of the plugin's or the operation's.
            confirmed: Pass `True` if the call is already approved. The `confirm` callback is
                then not asked.

        Returns:
            The result or the failure.

        Raises:
            ValueError: `timeout` is not a positive number.
            TypeError: `context` is not an `ExecutionContext`.
        """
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
        """Call an operation, and yield an envelope for each item as it is produced.

        A failure is the last envelope. An operation that is not a generator yields one envelope.
        Leaving the loop closes the operation's generator.

        The parameters are those of `invoke`, except that `timeout` limits the wait for each item.
        """
        options = CallOptions.checked(context, timeout, confirmed)
        return envelopes(self._host.stream(name, arguments, options), self._loop)

    def map(
        self, name: str, rows: Iterable[Arguments], **options: Unpack[MapOptions]
    ) -> list[Envelope]:
        """Call an operation once for each row, and return the envelopes in the order of the rows.

        A row that fails has a failed envelope, and the other rows still run.

        Args:
            name: The operation's name.
            rows: The arguments of each call, as a mapping or the JSON text of one.
            concurrency: How many rows may run at once in each process. The default is 16, or the
                plugin's `max_workers` if that is more. For an MCP server's tool that is not
                read-only, it is 1.
            workers: Run the rows on this many local processes. This needs the `cluster` extra,
                and an operation that is read-only or idempotent.
            scheduler: Run the rows on a Dask cluster, given as an address or a
                `distributed.Client`. It has the same needs as `workers`.
            open_field: The key in each row that holds the path of that row's document.
            context: As for `invoke`, for each row.
            timeout: As for `invoke`, for each row.
            confirmed: As for `invoke`, for each row.

        Raises:
            ValueError: An option is out of range, or both `workers` and `scheduler` are given.
            PluginError: The batch cannot run, as when the cluster cannot be reached.
        """
        return list(self.imap(name, rows, **options))

    def imap(
        self, name: str, rows: Iterable[Arguments], **options: Unpack[MapOptions]
    ) -> Iterator[Envelope]:
        """Yield the envelopes of `map` one by one, holding only a few rows in memory.

        The parameters are those of `map`.
        """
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
        """Return an object that calls the plugins which implement an extension point.

        Args:
            point: One of the application's extension points, or its name.
            context: Who is calling and why.
            timeout: The time limit for each plugin, in seconds.

        Raises:
            ValueError: The application does not have this extension point.
        """
        extensions = self._async.extensions(point, context=context, timeout=timeout)
        return Extensions(extensions, self._loop, self._on_loop)

    def tools(self, *, permitted_only: bool = False) -> list[Tool]:
        """Return a description of each operation, sorted by name.

        Args:
            permitted_only: Leave out the operations whose `permitted` is false.
        """
        return self._on_loop(lambda: self._async.tools(permitted_only=permitted_only))

    def plugins(self) -> list[PluginRecord]:
        """Return a record for each plugin that is installed or allowed, sorted by name."""
        return self._on_loop(self._async.plugins)

    def select(self, request: str, top_k: int = 3) -> list[Match]:
        """Find the permitted operations that fit a request, and return the best first.

        Args:
            request: What the user wants, in plain words.
            top_k: The greatest number of matches to return.

        Returns:
            The matches. The list is empty if even the best operation does not fit.
        """
        # The selector is made on the loop, but runs here so that it stalls no other call.
        self._on_loop(lambda: self._host.selector)
        return self._async.select(request, top_k)

    def health(self) -> dict[str, dict[str, Any]]:
        """Return each plugin's health, call counts, recent latency and crashes, by its name."""
        return self._on_loop(self._async.health)

    def on(self, event: str, hook: Hook, priority: int = 50) -> None:
        """Call `hook` each time that `event` happens.

        A hook that raises is logged, and does not affect the call. An unknown event is logged.

        Args:
            event: `plugin.executed`, `plugin.failed`, `plugin.registered` or
                `plugin.unregistered`.
            hook: A sync or async function. It gets the event's details as keyword arguments.
            priority: Hooks with a higher priority run first.
        """
        self._on_loop(lambda: self._async.on(event, hook, priority))

    def off(self, event: str, hook: Hook) -> None:
        """Remove a hook that `on` added. If the hook is not there, this does nothing."""
        self._on_loop(lambda: self._async.off(event, hook))

    def reload(self) -> None:
        """Apply changes to the settings, the installed packages and the plugins' code.

        Plugins that failed to load are tried again. For a running plugin, the effect depends on
        what changed:

        - **Its code.** Running calls finish and its streams end, while new calls wait. The new
          version starts before the old one is shut down. If it fails, the old version stays.
        - **Its config, isolation, `operations`, `confirm` or `mcp` settings, or its sandbox's
          paths, hosts or variables.** The old version stops first, even if the new one fails.
        - **Its grants.** They apply from the next call. A sandbox restarts.
        - **It is denied, or does not match its pin.** It stops at once, and so do the plugins
          that require it. Its running calls are cancelled.

        Reloading has these limits:

        - A compiled extension, or a library that the plugin imports, is reloaded only if the
          plugin runs in a worker process.
        - An editable install in setuptools' strict mode lacks new files until it is reinstalled.
        - If the old version stays, any module that it imports later comes from the new code.
        - Both versions run for a moment, so a plugin that holds a port or a lock needs a restart.
        """
        self._loop.run(self._async.reload())

    def _on_loop(self, function: Callable[[], Result]) -> Result:
        async def call() -> Result:
            return function()

        return function() if self._loop.is_current else self._loop.run(call())
