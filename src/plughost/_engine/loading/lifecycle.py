"""Starting and stopping plugins, wherever they came from."""

import asyncio
from collections.abc import Collection, Coroutine, Iterable
from time import monotonic
from typing import Any, TypeVar

from plughost._engine.base.deadlines import DeadlineExpired, StrayCancellation, expire, within
from plughost._engine.base.failures import explain, shown
from plughost._engine.base.order import load_order
from plughost._engine.base.wording import listed
from plughost._engine.model.plugin import ManifestData, Plugin, Runtime
from plughost._engine.model.registry import Registry
from plughost._engine.runtimes.local import Surroundings
from plughost._engine.telemetry import events
from plughost._engine.telemetry.recorder import Recorder
from plughost.contract._errors import PluginError

Result = TypeVar("Result")

LOAD_SECONDS = 30.0
DRAIN_SECONDS = 5.0
CLEANUP_SECONDS = 10.0
_UNWIND_SECONDS = 0.3


class Lifecycle:
    def __init__(self, registry: Registry, recorder: Recorder, around: Surroundings) -> None:
        self.registry = registry
        self.around = around
        self.load_seconds = LOAD_SECONDS
        self.enforces_requires = True
        """Off for `plugins check`, which tries one plugin by itself."""
        self._recorder = recorder
        self._running: dict[Plugin, None] = {}
        self._retiring: dict[Plugin, asyncio.Task[None]] = {}

    async def open(self, plugin: Plugin, runtime: Runtime) -> None:
        """Import the plugin, which gives its manifest. On failure, nothing of it is left."""
        plugin.runtime = runtime
        manifest: ManifestData = await self._step(plugin, "importing", runtime.open())
        plugin.manifest = manifest

    async def prepare(
        self, plugin: Plugin, *, alongside: Collection[str] = (), check_health: bool = False
    ) -> None:
        """Register and start an opened plugin. `alongside` are those to be committed with it."""
        runtime = plugin.runtime
        assert runtime is not None

        async def register() -> None:
            self.require_dependencies(plugin, alongside)
            plugin.operations = await runtime.register()
            self.registry.check(plugin.name, plugin.operations)

        await self._step(plugin, "registering", register())
        await self._step(plugin, "starting", runtime.start())
        if check_health:
            await self._step(plugin, "checking its health", runtime.check_health())

    def commit(self, plugin: Plugin) -> None:
        """Put a prepared plugin in the registry, in place of any older version."""
        self.registry.commit(plugin, plugin.operations)
        self.adopt(plugin)
        version = plugin.manifest.version if plugin.manifest else None
        self._recorder.audit.write("load", plugin.name, {"ok": True, "version": version})

    def adopt(self, plugin: Plugin) -> None:
        """Take a committed plugin's calls from now on, and clean it up at the end."""
        plugin.ready = True
        self._running[plugin] = None

    def require_dependencies(self, plugin: Plugin, alongside: Collection[str] = ()) -> None:
        needed = (
            name for name in plugin.requires if self.enforces_requires and name not in alongside
        )
        if absent := [name for name in needed if name not in self.registry.plugins]:
            raise PluginError(
                f"The plugin {plugin.name!r} requires {listed(map(repr, absent))}, "
                "which is not loaded.",
                "Install and allow what it requires, or mend that first.",
            )

    def report(self, event: str, name: str, error: PluginError) -> PluginError:
        """Log and audit a failure to load or to clean up, and return it fit to show."""
        error = shown(error, self.around.secrets)
        self.around.identity.log.warning("%s", error)
        self._recorder.audit.write(event, name, {"ok": False, "error": error.message})
        return error

    async def announce(self, plugin: Plugin) -> None:
        for operation in plugin.operations:
            await self._recorder.announce(
                events.REGISTERED, plugin=self._recorder.present(operation)
            )

    async def unload(self, name: str, drain_seconds: float = DRAIN_SECONDS) -> None:
        if plugin := self.registry.remove(name):
            await asyncio.shield(self.retire(plugin, drain_seconds))
            for operation in plugin.operations:
                await self._recorder.announce(events.UNREGISTERED, plugin_name=operation.name)

    async def stop(self, plugin: Plugin, drain_seconds: float = 0) -> None:
        """Let calls in flight finish, for a while, and then clean up. It never fails."""
        plugin.ready = False
        await drain([plugin], drain_seconds)
        if plugin.in_flight:
            plugin.stopped = True
            expire(plugin)
            await drain([plugin], _UNWIND_SECONDS)
        self._running.pop(plugin, None)
        runtime, plugin.runtime = plugin.runtime, None
        try:
            if runtime is not None:
                await _bounded(plugin, "cleaning up", CLEANUP_SECONDS, runtime.stop())
        except PluginError as error:
            self.report("cleanup", plugin.name, error)

    def retire(self, plugin: Plugin, drain_seconds: float) -> asyncio.Task[None]:
        """`stop` in the background a plugin that has left the registry."""
        task = self._retiring[plugin] = asyncio.create_task(self.stop(plugin, drain_seconds))
        task.add_done_callback(lambda _: self._retiring.pop(plugin))
        return task

    async def close(self) -> None:
        """Stop every plugin, the last one started first."""
        never_started = [p for p in self.registry.plugins.values() if p not in self._running]
        # After a reload, a plugin may have started later than one that requires it.
        order, _ = load_order({plugin.name: plugin.requires for plugin in self._running})
        rank = {name: position for position, name in enumerate(order)}
        started = sorted(self._running, key=lambda plugin: rank.get(plugin.name, 0))
        plugins = [*reversed(started), *never_started]
        for plugin in plugins:
            plugin.ready = False
        await drain(plugins, DRAIN_SECONDS)
        for plugin in plugins:
            await self.stop(plugin)
        if cleaning := [task for old, task in self._retiring.items() if not old.in_flight]:
            await asyncio.wait(cleaning)

    async def _step(self, plugin: Plugin, doing: str, step: Coroutine[Any, Any, Result]) -> Result:
        try:
            return await _bounded(plugin, doing, self.load_seconds, step)
        except BaseException:
            await self.stop(plugin)
            raise


async def drain(plugins: Iterable[Plugin], seconds: float) -> None:
    # Polling keeps the call path at a plain counter.
    deadline = monotonic() + seconds
    while any(plugin.in_flight for plugin in plugins) and monotonic() < deadline:
        await asyncio.sleep(0.005)


async def _bounded(
    plugin: Plugin, doing: str, seconds: float, step: Coroutine[Any, Any, Result]
) -> Result:
    try:
        return await within(seconds, step)
    except DeadlineExpired:
        raise PluginError(
            f"The plugin {plugin.name!r} timed out: it was still {doing} after {seconds:g} s.",
            "It may be waiting for input or for the network. Report it to its author.",
        ) from None
    except StrayCancellation as error:
        raise PluginError(
            f"The plugin {plugin.name!r} failed while {doing}: {explain(error)}",
            "Report it to its author.",
        ) from None
