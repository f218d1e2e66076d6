"""A plugin's record, with the terms that it runs on."""

from typing import Any

from plughost._engine.host import Host
from plughost._engine.model.record import PluginRecord, Status
from plughost._engine.model.runtime import State
from plughost.sdk._async_workbench import AsyncWorkbench


def plugin_reports(workbench: AsyncWorkbench) -> list[dict[str, Any]]:
    """The installed plugins, and then the application's own."""
    host = workbench._host
    installed = workbench.plugins()
    own = [
        PluginRecord(
            name, Status.LOADED, operations=[one.name for one in plugin.version.operations]
        )
        for name, plugin in sorted(host.registry.plugins.items())
        if not plugin.installed
    ]
    return [
        *(_report(host, record, built_in=False) for record in installed),
        *(_report(host, record, built_in=True) for record in own),
    ]


def _report(host: Host, record: PluginRecord, *, built_in: bool) -> dict[str, Any]:
    name, settings = record.name, host.settings.plugin(record.name)
    plugin = host.plugin(name)
    is_admitted = plugin and plugin.installed and plugin.state is not State.REFUSED
    isolation = plugin.isolation if plugin and is_admitted else settings.isolation
    operations = filter(None, map(host.registry.get, record.operations))
    asked = sorted({wanted for one in operations for wanted in one.required_capabilities})
    missing = host.grants.missing(name, asked)
    granted = {*asked, *settings.grant, *host.grants.granted(name)} - set(missing)
    return record.to_dict() | {
        "built_in": built_in,
        "digest": settings.digest,
        "isolation": "none" if built_in else isolation,
        "capabilities": {"asked": asked, "granted": sorted(granted)},
        "doctor": None if built_in else host.identity.command("plugins", "doctor", name),
        "grant_hint": host.how_to_grant(name, missing) if missing else None,
    }
