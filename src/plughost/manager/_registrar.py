"""How class-style plugins enter and leave a registry."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from plughost._engine.base.order import load_order
from plughost._engine.base.wording import listed
from plughost.classes._base import BasePlugin
from plughost.classes._enums import PluginStatus
from plughost.contract._errors import PluginError
from plughost.manager._registry import PluginRegistry
from plughost.manager._unstarted import Unstarted


def name_taken(name: str) -> PluginError:
    return PluginError(
        f"A plugin named {name!r} is already registered.", "Rename one, or unregister the other."
    )


class Registrar:
    """Lists plugins and never initialises them, for a loader that has no manager."""

    def __init__(self, registry: PluginRegistry) -> None:
        self.registry = registry

    async def start_listed(self, plugins: Sequence[BasePlugin]) -> None:
        """Start plugins that have just been listed. Without a manager, nothing starts them."""

    async def replace(self, old: Sequence[BasePlugin], new: Sequence[BasePlugin]) -> None:
        for name in {plugin.name for plugin in old} - {plugin.name for plugin in new}:
            self.registry.unregister(name)
        for plugin in new:
            self.registry._put(plugin)


class ManagedRegistrar(Registrar):
    """Has the engine check, initialise and clean up a manager's plugins."""

    def __init__(self, registry: PluginRegistry, system_version: str) -> None:
        super().__init__(registry)
        self.system_version = system_version
        self._host = registry._host
        self._starting: set[str] = set()

    def is_unstarted(self, plugin: BasePlugin) -> bool:
        record = self._host.registry.plugins.get(plugin.name)
        listed_here = self.registry.get(plugin.name) is plugin
        return listed_here and record is not None and isinstance(record.version.runtime, Unstarted)

    async def add(self, plugin: BasePlugin) -> bool:
        name = plugin.metadata.name
        taken = self.registry._is_taken(name) and not self.is_unstarted(plugin)
        if taken or name in self._starting:
            refusal = self._host.report("load", name, name_taken(name))
            if self.registry.get(name) is not plugin:
                plugin.error_msg = refusal.message
            return False
        self._starting.add(name)
        try:
            await self._load([plugin])
        except PluginError as error:
            self._mark_failed(plugin, error)
            return False
        finally:
            self._starting.discard(name)
        return True

    async def remove(self, name: str, force: bool) -> bool:
        host = self._host
        owner = host.registry.owner_of(name)
        if owner not in host.registry.plugins:
            return False
        if not force and (dependents := host.registry.dependents(owner)):
            log = host.identity.log
            log.warning("%r stays: it is needed by %s. Pass force=True.", name, listed(dependents))
            return False
        await host.unload(owner)
        return True

    async def start_listed(self, plugins: Sequence[BasePlugin]) -> None:
        """Start them in dependency order. One that fails stays listed, with the status ERROR."""
        by_name = {plugin.name: plugin for plugin in plugins}
        order, cycles = load_order({name: p.metadata.dependencies for name, p in by_name.items()})
        for name in order:
            by_name[name].status = PluginStatus.LOADING
        for name, error in cycles.items():
            self._mark_failed(by_name[name], error)
        for name in order:
            if self.is_unstarted(by_name[name]):  # a hook may have removed or started it
                await self.add(by_name[name])

    async def replace(self, old: Sequence[BasePlugin], new: Sequence[BasePlugin]) -> None:
        await self._load(new)
        for name in {plugin.name for plugin in old} - {plugin.name for plugin in new}:
            await self._host.unload(name, self._host.options.controls.hard_timeout)

    async def _load(self, plugins: Sequence[BasePlugin]) -> None:
        host, controls = self._host, self._host.options.controls
        by_name = {plugin.metadata.name: plugin for plugin in plugins}
        for name, plugin in by_name.items():
            self._check(plugin, alongside=by_name)
            if not controls.safe_mode:
                host.grants.offer(name, plugin.metadata.permissions)
        await host.load(by_name, drain_seconds=controls.hard_timeout)

    def _check(self, plugin: BasePlugin, alongside: Collection[str]) -> None:
        metadata = plugin.metadata
        if not metadata.is_compatible_with(self.system_version):
            raise PluginError(
                f"The plugin {metadata.name!r} is not compatible with the system version "
                f"{self.system_version}: it needs {metadata.min_system_version} "
                f"to {metadata.max_system_version}.",
                "Use a version of the plugin that was made for this one.",
            )
        needed = (
            self.registry.get(name) for name in metadata.dependencies if name not in alongside
        )
        if broken := [one.name for one in needed if one and one.status == PluginStatus.ERROR]:
            raise PluginError(
                f"The plugin {metadata.name!r} requires {listed(map(repr, broken))}, which failed.",
                "Fix that first.",
            )

    def _mark_failed(self, plugin: BasePlugin, error: PluginError) -> None:
        plugin.error_msg = self._host.report("load", plugin.metadata.name, error).message
        plugin.status, plugin.last_error_at = PluginStatus.ERROR, datetime.now(UTC)
