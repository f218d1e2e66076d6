"""Adapts a class-style plugin to the `register(api)` protocol, which the engine loads."""

from datetime import UTC, datetime
from typing import cast

from plughost._engine.model.function import Staging
from plughost.classes._enums import PluginStatus
from plughost.classes._handler import class_operation
from plughost.classes._state import ClassPlugin
from plughost.contract._api import PluginAPI
from plughost.contract._errors import PluginError
from plughost.contract._manifest import PluginManifest


class Adapter:
    def __init__(self, plugin: ClassPlugin) -> None:
        metadata = plugin.metadata
        self.manifest = PluginManifest(
            name=metadata.name,
            version=metadata.version,
            description=metadata.description,
            homepage=metadata.homepage or None,
            requires=metadata.dependencies,
        )
        self._plugin = plugin

    def register(self, api: PluginAPI) -> None:
        cast(Staging, api.registry)._stage(class_operation(self._plugin))

    async def startup(self, api: PluginAPI) -> None:
        plugin = self._plugin
        plugin.status, plugin.error_msg = PluginStatus.INITIALIZING, None
        if await plugin.initialize() is False:
            raise PluginError(
                f"The plugin {plugin.name!r} did not start: its initialize() returned False.",
                "Check its config and the services that it depends on.",
            )
        plugin._base_state.started_by_host = True
        plugin.initialized_at = datetime.now(UTC)
        plugin.status = PluginStatus.ENABLED if plugin.config.enabled else PluginStatus.DISABLED

    async def shutdown(self, api: PluginAPI | None) -> None:
        self._plugin.status = PluginStatus.DISABLED
        await self._plugin.cleanup()

    async def health_check(self) -> bool:
        return bool(await self._plugin.health_check())
