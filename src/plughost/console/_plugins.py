"""A plugin's record, with the terms that it runs on."""

from typing import Any

from plughost._engine.host import Host
from plughost._engine.model.record import PluginRecord, Standing, Status
from plughost._engine.model.settings import PluginSettings


async def plugin_reports(host: Host) -> list[dict[str, Any]]:
    """The installed plugins, and then the application's own."""
    reports = [_report(host, one, built_in=False) for one in await host.standings()]
    for name, plugin in sorted(host.registry.plugins.items()):
        if not plugin.installed:
            names = [operation.name for operation in plugin.version.operations]
            record = PluginRecord(name, Status.LOADED, operations=names)
            standing = Standing(record, host.settings.plugin(name), "none")
            reports.append(_report(host, standing, built_in=True))
    return reports


def _report(host: Host, standing: Standing, *, built_in: bool) -> dict[str, Any]:
    record, name = standing.record, standing.record.name
    running = host.plugin(name) if record.status is Status.LOADED else None
    operations = filter(None, map(host.registry.get, record.operations))
    asked = sorted({wanted for one in operations for wanted in one.required_capabilities})
    missing = host.grants.missing(name, asked)
    held = host.grants.granted(name) if running else standing.settings.grant
    is_looping = bool(running and running.restarts.active)
    return record.to_dict() | {
        "built_in": built_in,
        "digest": None if built_in else standing.settings.digest,
        "isolation": standing.isolation,
        "sandbox": _reach_of(standing.settings) if standing.isolation == "sandbox" else None,
        "capabilities": {"asked": asked, "granted": sorted({*asked, *held} - set(missing))},
        "doctor": None if built_in else host.identity.command("plugins", "doctor", name),
        "grant_hint": host.how_to_grant(name, missing) if missing else None,
        "crash_loop": is_looping,
        "last_crash": host.metrics.of(name).last_crash if running else None,
        "pending": standing.pending,
    }


def _reach_of(settings: PluginSettings) -> dict[str, Any]:
    return {key: getattr(settings, key) for key in ("read", "write", "hosts", "pass_env")}
