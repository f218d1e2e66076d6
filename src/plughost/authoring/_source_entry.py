"""What the worker of `plugins check` loads. Only there does the source folder join `sys.path`."""

import sys
from dataclasses import dataclass, replace
from typing import Any

from plughost._engine.base.packages import load_target
from plughost.contract._api import PluginAPI


@dataclass(frozen=True)
class SourceEntry:
    root: str
    target: str

    @property
    def plugin(self) -> Any:
        sys.dont_write_bytecode = True  # a check leaves the folder as it found it
        sys.path.insert(0, self.root)
        return load_target(self.target)

    @property
    def unconfigured(self) -> "Unconfigured":
        plugin = self.plugin
        return Unconfigured(plugin() if isinstance(plugin, type) else plugin)


class Unconfigured:
    """A plugin that registers with only the defaults of its config, and is never started."""

    def __init__(self, plugin: Any) -> None:
        self.manifest = replace(plugin.manifest, config_model=None)
        self._plugin = plugin

    def register(self, api: PluginAPI) -> Any:
        defaults = self._plugin.manifest.config_model.model_construct()
        return self._plugin.register(replace(api, config=defaults))
