"""A plugin that is listed in a registry, though the host has not initialised it."""

from typing import Any

from plughost._engine.base.explaining import explain
from plughost._engine.base.failures import is_interrupt, unavailable
from plughost._engine.model.plugin import Version
from plughost._engine.model.request import Request
from plughost._engine.model.runtime import ManifestData, Runtime, State
from plughost.classes._adapter import Adapter
from plughost.classes._base import BasePlugin
from plughost.classes._enums import PluginStatus
from plughost.classes._handler import ClassHandler, class_operation
from plughost.contract._errors import PluginError


def unstarted_version(plugin: BasePlugin) -> Version:
    runtime = Unstarted(plugin)
    operations = [class_operation(plugin, _UnstartedHandler)]
    return Version(plugin.name, runtime, ManifestData.of(runtime.adapter.manifest), operations)


class Unstarted(Runtime):
    """Cleans the plugin up at the end, because the application may have initialised it by hand."""

    def __init__(self, plugin: BasePlugin) -> None:
        self.adapter = Adapter(plugin)
        self._instance = plugin._base_state
        self._instance.started_by_host = False

    async def stop(self) -> None:
        # If the host has since started the plugin, the started version cleans it up.
        if self.state is State.EXITED or self._instance.started_by_host:
            return
        self.state = State.EXITED
        try:
            await self.adapter.shutdown(None)
        except BaseException as error:
            if is_interrupt(error):
                raise
            name = self.adapter.manifest.name
            raise PluginError(
                f"The plugin {name!r} failed to clean up: {explain(error)}"
            ) from error


class _UnstartedHandler(ClassHandler):
    """Keeps calls away from a plugin that a manager is about to initialise."""

    def validate(self, arguments: dict[str, Any], request: Request) -> dict[str, Any]:
        if self.plugin.status in (PluginStatus.LOADING, PluginStatus.INITIALIZING):
            raise unavailable(f"{self.plugin.name!r} is still starting.", "Try again shortly.")
        return super().validate(arguments, request)
