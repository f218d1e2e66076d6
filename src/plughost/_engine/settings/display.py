"""The settings as `settings list` and `settings get` show them."""

from dataclasses import asdict
from typing import Any

from plughost._engine.base.secrets import masked_config
from plughost._engine.model.settings import PluginSettings, Settings


def effective_table(settings: Settings) -> dict[str, Any]:
    """The values in force, laid out like the file, with every literal config value masked."""
    return {
        "plugins": {
            "enabled": settings.enabled,
            "allow": list(settings.allow),
            "deny": list(dict.fromkeys(settings.deny + settings.project_deny)),
        },
        "plugin": {name: plugin_table(plugin) for name, plugin in settings.plugins.items()},
        "selection": {"model": settings.selection_model},
        "chat": asdict(settings.chat),
        "limits": asdict(settings.limits),
    }


def plugin_table(plugin: PluginSettings) -> dict[str, Any]:
    table = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(plugin).items()}
    return table | {"config": masked_config(plugin.config)}
