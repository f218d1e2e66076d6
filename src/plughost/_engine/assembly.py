"""`Host`: the parts of the engine, put together from frozen options. No policy lives here."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from plughost._engine.base.cancellation import GaveUp
from plughost._engine.base.contexts import in_own_context
from plughost._engine.base.guests import current_guest
from plughost._engine.base.identity import Identity
from plughost._engine.base.json_input import Arguments
from plughost._engine.base.secrets import Secrets
from plughost._engine.calling.grants import Grants
from plughost._engine.calling.nesting import require_no_plugin_waits
from plughost._engine.calling.pipeline import Pipeline
from plughost._engine.calling.routing import Router
from plughost._engine.calling.stream import Stream
from plughost._engine.discovery.sources import source_files, source_roots
from plughost._engine.loading.catalog import Catalog
from plughost._engine.loading.home import Home
from plughost._engine.loading.installation import Installation
from plughost._engine.loading.installed import InstalledPlugins
from plughost._engine.loading.lifecycle import Lifecycle
from plughost._engine.loading.plugin import InstalledPlugin
from plughost._engine.loading.standing import standings
from plughost._engine.loading.steps import DRAIN_SECONDS, Steps
from plughost._engine.loading.watching import start_watching
from plughost._engine.model.call import Call
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.document import Documents
from plughost._engine.model.match import EmbedFunction
from plughost._engine.model.operation import Operation
from plughost._engine.model.options import BuiltIn, Controls, LoadOptions
from plughost._engine.model.plugin import Plugin, Version
from plughost._engine.model.point import Point
from plughost._engine.model.record import PluginRecord, Standing
from plughost._engine.model.registry import Registry
from plughost._engine.model.request import PLAIN, CallOptions
from plughost._engine.model.runtime import HostContext, Runtime, State
from plughost._engine.model.settings import Settings
from plughost._engine.runtimes.local import LocalRuntime
from plughost._engine.selection.embedding import embedder_for
from plughost._engine.telemetry import tracing
from plughost._engine.telemetry.health import health_report
from plughost._engine.telemetry.recorder import Recorder
from plughost.contract._context import ConfirmCallback
from plughost.contract._envelope import Envelope
from plughost.contract._session import Session

if TYPE_CHECKING:
    from plughost._engine.loading.pinning import Pinned
    from plughost._engine.loading.trial import Trial
    from plughost._engine.selection.selector import Selector

Result = TypeVar("Result")


@dataclass(frozen=True)
class HostOptions:
    home: Home | None = None
    """Without one, a host has no settings, no installed plugins and no audit log."""
    session: Any = field(default_factory=Session)
    built_ins: Sequence[BuiltIn] = ()
    points: Sequence[Point] = ()
    grant: Sequence[str] = ()
    """What every plugin holds."""
    capabilities: Mapping[str, str] = field(default_factory=dict)
    confirm: ConfirmCallback | None = None
    embed_fn: EmbedFunction | None = None
    present: Callable[["Host", Operation], Any] = lambda host, operation: operation
    """Gives an operation as hooks see it."""
    loading: LoadOptions = field(default_factory=LoadOptions)
    controls: Controls = field(default_factory=Controls)


class Host:
    def __init__(self, options: HostOptions) -> None:
        self.options = options
        self.home = home = options.home
        self.identity = identity = home.identity if home else Identity()
        self.session = options.session
        self.secrets = Secrets()
        self.secrets.publish()
        self.registry = registry = Registry(options.points)
        self.grants = grants = Grants(options.grant, options.capabilities)
        self._context = context = HostContext(identity, Documents(self.session), self.secrets)

        audit_file = home.folders.audit_file if home else None
        self._recorder = recorder = Recorder(context, audit_file, partial(options.present, self))
        self.metrics, self.events = recorder.metrics, recorder.events
        self.announce, self.report = recorder.announce, recorder.report

        installation = None
        if home:
            catalog = Catalog(home.folders.cache, identity, self.secrets)
            installation = Installation(
                home, catalog, context, grants, options.loading, recorder.refused_host, self.report
            )
        self._installation = installation
        self._steps = steps = Steps(identity, registry, recorder, options.loading)
        self._lifecycle = lifecycle = Lifecycle(
            identity, registry, recorder, steps, options.loading
        )
        self._installed = InstalledPlugins(
            installation, registry, lifecycle, recorder, options.loading
        )
        self.records, self.require_open = self._installed.records, lifecycle.require_open
        self.implementations = self._installed.implementations

        self._router = Router(identity, registry, grants, self._installed)
        traced = partial(tracing.traced, registry=registry, identity=identity)
        pipeline = Pipeline(
            self._router, context, recorder, options.controls, options.confirm, traced
        )
        self.how_to_grant, self.refuse = self._router.how_to_grant, pipeline.refuse
        self.find = self._router.find
        self.call = pipeline.entrance

        self._started = False
        self._watcher: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None
        for name, operations, grant in options.built_ins:
            lifecycle.add(Version(name, Runtime(), None, list(operations)))
            grants.offer(name, grant)

    @property
    def settings(self) -> Settings:
        return self._installed.settings

    @property
    def closed(self) -> bool:
        return self._lifecycle.closed

    async def start(self) -> None:
        """Load the installed plugins. Only the first call does anything."""
        if self._started:
            return
        self._started = True
        try:
            await self.reload()
            if self.options.loading.watch and self.home:
                self._watcher = start_watching(self._installed, self.home)
        except BaseException:
            await self.close()
            raise

    async def reload(self) -> None:
        """Read the settings, and bring the installed plugins in step with them and the disk."""
        require_no_plugin_waits()
        await self._installed.sync()

    async def standings(self) -> list[Standing]:
        """Each installed plugin with its terms, and with what a reload would change."""
        return standings(self._installed, await self._installed.survey())

    async def examine(self, names: Sequence[str]) -> list[PluginRecord]:
        """What `doctor` finds. It takes the place of `start`."""
        from plughost._engine.loading.doctor import examine

        assert self._installation is not None
        seconds = self.options.loading.step_seconds
        return await examine(self._installed, self._installation, self.registry, names, seconds)

    async def pin_server(self, name: str) -> "Pinned":
        """In place of `start`: start an allowed server once, and pin it with its tools."""
        from plughost._engine.loading.pinning import pin_server

        assert self._installation is not None
        return await pin_server(self._installation, self._steps, name)

    async def try_out(self, name: str) -> "Trial":
        """In place of `start`: learn what an allowed plugin offers, whatever its pin says."""
        from plughost._engine.loading.trial import try_out, unpinned_plugin

        assert self._installation is not None
        plugin = await unpinned_plugin(self._installation, name)
        return await try_out(plugin, self._installation, self._steps)

    async def close(self) -> None:
        self._lifecycle.closed = True
        self._closing = self._closing or asyncio.create_task(self._close())
        if not self._closing.done():
            await asyncio.shield(self._closing)

    def call_in_task(
        self, name: str, arguments: Arguments, options: CallOptions
    ) -> Coroutine[Any, Any, Envelope]:
        """`call`, so that a plugin cannot cancel its caller's task. A guest may await this."""

        async def call(gave_up: GaveUp | None) -> Envelope:
            return await in_own_context(self.call(name, arguments, options, gave_up))

        return self.contained(call)

    def suits_guest(self, name: str) -> bool:
        """A hint, from any thread: whether a call may end without a task."""
        route = self.registry.routes.get(name) if isinstance(name, str) else None
        return route is not None and not route[0].handler.needs_task

    async def contained(
        self, make: Callable[[GaveUp | None], Coroutine[Any, Any, Result]]
    ) -> Result:
        """Await calls that are told when their caller gives up, in a task that is theirs alone."""
        if guest := current_guest():  # if it needs a task, it gets its own
            return await make(guest.gave_up)
        if self.closed:  # its loop may have gone
            return await make(None)
        caller = asyncio.current_task()
        assert caller is not None
        before = caller.cancelling()
        return await asyncio.create_task(make(lambda: caller.cancelling() > before))

    def stream(self, name: str, arguments: Arguments, options: CallOptions) -> Stream:
        """The call, with a generator's items as they come. Nothing runs until it is read."""

        def promises_items() -> bool:
            return options.at_point or bool((one := self.registry.get(name)) and one.streams)

        return Stream(self.call, name, arguments, options, promises_items)

    def operation(self, name: str) -> Operation:
        """The operation, or else the error that a call of it would end with."""
        return self.registry.get(name) or self._router.unknown(Call(name, PLAIN, None))

    async def prepare(self, name: str, options: CallOptions = PLAIN) -> Operation:
        """Do what a call does first: find the operation, authorise it and load its plugin."""
        return (await self._router.running_route(Call(name, options, None)))[0]

    def is_permitted(self, operation: Operation) -> bool:
        lacking = self.grants.missing(operation.plugin, operation.required_capabilities)
        return operation.handler.available and not lacking

    def plugin(self, name: str) -> Plugin | None:
        """Return the plugin of that name, even if it has failed or been refused."""
        return self.registry.plugins.get(name) or self._installed.by_name.get(name)

    def candidate_of(self, plugin: str) -> Candidate | None:
        found = self.plugin(plugin)
        return found.admission.candidate if isinstance(found, InstalledPlugin) else None

    def source_files(self, plugin: str) -> list[str]:
        candidate = self.candidate_of(plugin)
        return sorted(set(source_files(source_roots(candidate)))) if candidate else []

    def health(self) -> dict[str, dict[str, Any]]:
        """For each plugin that is loaded, or that has had a call or a crash."""
        return {
            name: health_report(self.plugin(name) or Plugin(name), self.metrics.of(name))
            for name in sorted({*self.registry.plugins, *self.metrics.plugins})
        }

    def record_unfinished_calls(self) -> None:
        """For a process that must end though its event loop is stuck. From any thread."""
        for plugin in list(self.registry.plugins.values()):
            for call in list(plugin.version.calls):
                self._recorder.interrupted(call)

    @cached_property
    def selector(self) -> "Selector":
        return self.new_selector(self.options.embed_fn)

    def new_selector(self, embed_fn: EmbedFunction | None) -> "Selector":
        from plughost._engine.selection.selector import Selector

        cache = self.home.folders.cache if self.home else None
        start = self.home.start_folder if self.home else Path()
        return Selector(
            self.registry,
            lambda: embedder_for(embed_fn, self.settings.selection_model, start, cache),
        )

    def add(self, version: Version) -> None:
        """List code of the application's, without starting it."""
        self._lifecycle.add(version)

    def remove(self, plugin: str) -> None:
        """The reverse of `add`."""
        self._lifecycle.remove(self.registry.plugins[plugin])

    async def load(self, plugins: Mapping[str, object], drain_seconds: float) -> None:
        """Start these objects as plugins, all or none, in place of any with their names."""
        runtimes = {n: LocalRuntime(n, one, {}, self._context) for n, one in plugins.items()}
        await self._lifecycle.replace(runtimes, drain_seconds)

    async def unload(self, plugin: str, drain_seconds: float = DRAIN_SECONDS) -> None:
        if found := self.registry.plugins.get(plugin):
            await self._lifecycle.unload(found, State.UNLOADED, drain_seconds)

    async def _close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])
        await self._lifecycle.close()
        if self._installation:
            self._installation.fork_servers.close()
        self._recorder.close()
