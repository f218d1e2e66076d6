"""Loading one plugin only to learn what it offers. It is never started or called."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from plughost._engine.base.failures import shown
from plughost._engine.base.threads import in_thread
from plughost._engine.discovery.server_pins import Tools
from plughost._engine.loading.admission import Admission
from plughost._engine.loading.installation import Installation
from plughost._engine.loading.plugin import InstalledPlugin
from plughost._engine.loading.steps import Steps
from plughost._engine.model.plugin import Version
from plughost._engine.model.record import Status
from plughost._engine.runtimes.server.runtime import ServerRuntime
from plughost.contract._errors import PluginError


class Trial(NamedTuple):
    version: Version
    tools: Tools
    """Empty unless it is a server."""


async def unpinned_plugin(installation: Installation, name: str) -> InstalledPlugin:
    """Admit a plugin on the terms of its settings, ignoring its pin."""
    return InstalledPlugin(await in_thread(_admit_unpinned, installation, name), installation)


async def try_out(plugin: InstalledPlugin, installation: Installation, steps: Steps) -> Trial:
    try:
        version = plugin.new_version(lambda crash: None, lambda runtime: asyncio.sleep(0))
        try:
            await steps.open(version)
            await steps.register(version)
        finally:
            await steps.stop(version)
    except PluginError as error:
        raise shown(error, installation.context.secrets) from None
    runtime = version.runtime
    return Trial(version, runtime.tools if isinstance(runtime, ServerRuntime) else {})


def _admit_unpinned(installation: Installation, name: str) -> Admission:
    settings = installation.home.settings()
    unpinned = replace(settings.plugin(name), digest=None)
    settings = replace(settings, plugins={**settings.plugins, name: unpinned})
    for verdict in installation.home.gate(settings).survey():
        if verdict.record.name == name and bool(verdict.record.transport) == bool(unpinned.mcp):
            if verdict.record.status is Status.CONFIGURED:
                return installation.admit([verdict], settings)[0]
            cause = verdict.record.error or f"{name!r} may not start."
            raise PluginError(cause, verdict.record.hint or "")
    raise PluginError(f"No plugin is named {name!r}.")
