"""A plugin that is listed in a registry, though the host has not initialised it."""

from typing import Any

from plughost._engine.base.failures import explain, is_interrupt, unavailable
from plughost._engine.model.call import Call
from plughost._engine.model.plugin import Runtime
from plughost.classes._adapter import Adapter
from plughost.classes._enums import PluginStatus
from plughost.classes._handler import ClassHandler
from plughost.contract._errors import PluginError


class Unstarted(Runtime):
    """It is still cleaned up: the application may have initialised it by hand."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter

    async def stop(self) -> None:
        try:
            await self._adapter.shutdown(None)
        except BaseException as error:
            if is_interrupt(error):
                raise
            name = self._adapter.manifest.name
            raise PluginError(
                f"The plugin {name!r} failed to clean up: {explain(error)}"
            ) from error


class UnstartedHandler(ClassHandler):
    """Keeps calls away from a plugin that a manager is about to initialise."""

    def validate(self, arguments: dict[str, Any], call: Call) -> dict[str, Any]:
        if self.plugin.status in (PluginStatus.LOADING, PluginStatus.INITIALIZING):
            raise unavailable(f"{self.plugin.name!r} is still starting.", "Try again shortly.")
        return super().validate(arguments, call)
