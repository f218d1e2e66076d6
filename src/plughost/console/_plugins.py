"""A plugin's record, with the terms that it runs on."""

from typing import Any

from plughost._engine.host import Host
from plughost._engine.model.record import PluginRecord, Standing, Status
from plughost._engine.model.settings import PluginSettings
from plughost.contract._capability import CALL_PREFIX


async def plugin_reports(host: Host) -> list[dict[str, Any]]:
    """The installed plugins, and then the application's own."""
    reports = [_report(host, one, built_in=False) for one in await host.standings()]
    for name, plugin in sorted(host.registry.plugins.items()):
        # Services are for plugins alone, so a source that has nothing else is not shown.
        operations = plugin.version.operations
        if not plugin.installed and not (operations and all(one.service for one in operations)):
            names = [operation.name for operation in operations]
            record = PluginRecord(name, Status.LOADED, operations=names)
            standing = Standing(record, host.settings.plugin(name), "none")
            reports.append(_report(host, standing, built_in=True))
    return reports


def _report(host: Host, standing: Standing, *, built_in: bool) -> dict[str, Any]:
    record, name = standing.record, standing.record.name
    # A live object may share its name with a plugin that registers operations.
    is_loaded = record.status is Status.LOADED and not record.object_group
    running = host.plugin(name) if is_loaded else None
    operations = [one for one in host.registry.operations_of(name) if running and not one.service]
    # `requires` counts as asking for `call:PLUGIN` only if the user has granted that.
    calls = [CALL_PREFIX + one for one in running.version.requires] if running else []
    wanted = {capability for one in operations for capability in one.required_capabilities}
    asked = sorted(wanted | {call for call in calls if host.grants.allows(name, call)})
    missing = host.grants.missing(name, asked)
    held = host.grants.granted(name) if running else standing.settings.grant
    is_looping = bool(running and running.restarts.active)
    points = [{"name": one.point, "priority": one.priority} for one in operations if one.point]
    return record.to_dict() | {
        "operations": [one.name for one in operations if one.is_offered],
        "points": points,
        "built_in": built_in,
        "digest": None if built_in else standing.settings.digest,
        "isolation": standing.isolation,
        "sandbox": _sandbox_access(standing.settings) if standing.isolation == "sandbox" else None,
        "settings": {key: getattr(standing.settings, key) for key in ("operations", "confirm")},
        "capabilities": {"asked": asked, "granted": sorted({*asked, *held} - set(missing))},
        "doctor": None if built_in else host.identity.command("plugins", "doctor", name),
        "grant_hint": host.how_to_grant(name, missing) if missing else None,
        "crash_loop": is_looping,
        "last_crash": host.metrics.of(name).last_crash if running else None,
        "pending": standing.pending,
    }


def _sandbox_access(settings: PluginSettings) -> dict[str, Any]:
    return {key: getattr(settings, key) for key in ("read", "write", "hosts", "pass_env")}
