"""The settings as `settings list` and `settings get` show them."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.secrets import MASK, is_reference, map_config
from plughost._engine.base.toml_keys import Key
from plughost._engine.model.settings import PluginSettings, ServerSettings, Settings


def shown_value(settings: Settings, key: Key = ()) -> Any:
    """The value in force at `key`, laid out like the file, with literal config values masked."""
    # A plugin with no table still has its defaults.
    names = key[1:2] if key[:1] == ("plugin",) and key[1:] else settings.plugins
    value: Any = {
        "plugins": {
            "enabled": settings.enabled,
            "allow": list(settings.allow),
            "deny": list(settings.denied),
        },
        "plugin": {name: _plugin_table(settings.plugin(name)) for name in names},
        "audit": {"calls": settings.audited_calls},
        "selection": {"model": settings.selection_model},
        "chat": asdict(settings.chat),
        "limits": asdict(settings.limits),
    }
    for part in key:
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _plugin_table(plugin: PluginSettings) -> dict[str, Any]:
    table = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(plugin).items()}
    return table | {"config": _masked_config(plugin.config), "mcp": _server_table(plugin.mcp)}


def _server_table(server: ServerSettings | None) -> dict[str, Any] | None:
    if server is None:
        return None
    return {
        "command": masked_words(server.command) or None,
        "env": _masked_config(server.env),
        "url": server.url and masked_words([server.url])[0],
        "headers": _masked_config(server.headers),
    }


def _masked_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Mask every literal, since only the running plugin knows which ones are secrets."""
    return map_config(config, lambda _, value: value if is_reference(value) else MASK)
