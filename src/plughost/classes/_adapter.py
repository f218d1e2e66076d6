"""A class-style plugin, made to speak the engine's one protocol."""

import inspect
from datetime import UTC, datetime
from typing import Any, cast

from plughost._engine.base.secrets import Secrets, typed_secrets
from plughost._engine.model.staging import Staging
from plughost.classes._base import BasePlugin
from plughost.classes._config import PluginConfig
from plughost.classes._enums import PluginStatus
from plughost.classes._handler import class_operation
from plughost.contract._api import PluginAPI
from plughost.contract._errors import PluginError
from plughost.contract._manifest import PluginManifest


class Adapter:
    def __init__(self, plugin: BasePlugin) -> None:
        metadata = checked(plugin).metadata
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
        plugin.initialized_at = datetime.now(UTC)
        plugin.status = PluginStatus.ENABLED if plugin.config.enabled else PluginStatus.DISABLED

    async def shutdown(self, api: PluginAPI | None) -> None:
        self._plugin.status = PluginStatus.DISABLED
        await self._plugin.cleanup()

    async def health_check(self) -> bool:
        return bool(await self._plugin.health_check())


def adapt(
    target: type[BasePlugin] | BasePlugin, config: dict[str, Any], secrets: Secrets
) -> Adapter:
    """The user's `config` table becomes `PluginConfig.custom`."""
    plugin = target if isinstance(target, BasePlugin) else instantiate(target, _holding(config))
    adapter = Adapter(plugin)
    plugin.config.custom.update(config)
    secrets.add(typed_secrets(plugin.config.custom))
    plugin._base_state.secrets = secrets
    return adapter


def instantiate(kind: type[BasePlugin], config: PluginConfig | None) -> BasePlugin:
    """A class whose constructor takes no config has chosen its own."""
    parameters = inspect.signature(kind).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    wanted = parameters.get("config")
    if (wanted and wanted.default is wanted.empty) or (config and (wanted or takes_any)):
        return checked(kind(config=config or PluginConfig()))
    return checked(kind())


def checked(plugin: BasePlugin) -> BasePlugin:
    if not isinstance(plugin, BasePlugin):
        raise TypeError(f"Expected an instance of a BasePlugin subclass, not {plugin!r}.")
    if not hasattr(plugin, "_base_state"):
        raise TypeError(f"{type(plugin).__name__}.__init__ must call super().__init__(config).")
    return plugin


def _holding(config: dict[str, Any]) -> PluginConfig | None:
    return PluginConfig(custom=dict(config)) if config else None
