"""Pinning a server, which must start once to tell its tools."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from plughost._engine.base.failures import shown
from plughost._engine.base.threads import in_thread
from plughost._engine.discovery.pins import take_snapshot
from plughost._engine.discovery.server_pins import ServerPin, in_full, is_finished
from plughost._engine.loading.admission import Admission
from plughost._engine.loading.plugin import Installation, InstalledPlugin
from plughost._engine.loading.steps import Steps
from plughost._engine.model.record import Status
from plughost._engine.runtimes.server.runtime import ServerRuntime
from plughost.contract._errors import PluginError


class Pinned(NamedTuple):
    operations: list[str]
    changes: list[str]
    """How its tools differ from those of the pin before."""


async def pin_server(installation: Installation, steps: Steps, name: str) -> Pinned:
    """It starts on the terms of its settings, except for the pin that it has."""
    home = installation.home
    plugin = InstalledPlugin(await in_thread(_admit_unpinned, installation, name), installation)
    candidate = plugin.admission.candidate
    snapshot = take_snapshot(candidate, home.folders.pins)  # before it can change its files
    try:
        version = plugin.new_version(lambda crash: None, lambda runtime: asyncio.sleep(0))
        try:
            await steps.open(version)
            await steps.register(version)
        finally:
            await steps.stop(version)
    except PluginError as error:
        raise shown(error, installation.context.secrets) from None
    assert isinstance(version.runtime, ServerRuntime)
    pin, tools = ServerPin(candidate, home.folders.pins), version.runtime.tools
    before, secrets = home.settings().plugin(name).digest, installation.context.secrets
    changes = pin.changed_tools(tools, before, secrets) if before and is_finished(before) else []
    digest = pin.make(snapshot, tools, secrets)
    home.set({("plugin", name, "digest"): digest})
    if isinstance(pinned := await in_thread(plugin.ask_gate_again), Admission):
        installation.catalog.put(version, pinned)
    return Pinned([operation.name for operation in version.declared], in_full(changes))


def _admit_unpinned(installation: Installation, name: str) -> Admission:
    settings = installation.home.settings()
    unpinned = replace(settings.plugin(name), digest=None)
    settings = replace(settings, plugins={**settings.plugins, name: unpinned})
    for verdict in installation.home.gate(settings).survey():
        if verdict.record.name == name and verdict.record.transport:
            if verdict.record.status is Status.CONFIGURED:
                return installation.admit([verdict], settings)[0]
            cause = verdict.record.error or f"The server {name!r} may not start."
            raise PluginError(cause, verdict.record.hint or "")
    raise PluginError(f"No server is named {name!r}.")
