"""Pinning a server, which must start once to tell its tools."""

from typing import NamedTuple

from plughost._engine.base.threads import in_thread
from plughost._engine.discovery.pins import take_snapshot
from plughost._engine.discovery.server_pins import ServerPin, in_full, is_finished
from plughost._engine.loading.admission import Admission
from plughost._engine.loading.installation import Installation
from plughost._engine.loading.steps import Steps
from plughost._engine.loading.trial import try_out, unpinned_plugin


class Pinned(NamedTuple):
    operations: list[str]
    changes: list[str]
    """How its tools differ from those of the pin before."""


async def pin_server(installation: Installation, steps: Steps, name: str) -> Pinned:
    home, plugin = installation.home, await unpinned_plugin(installation, name)
    candidate = plugin.admission.candidate
    snapshot = take_snapshot(candidate, home.folders.pins)  # before it can change its files
    version, tools = await try_out(plugin, installation, steps)
    pin = ServerPin(candidate, home.folders.pins)
    before, secrets = home.settings().plugin(name).digest, installation.context.secrets
    changes = pin.changed_tools(tools, before, secrets) if before and is_finished(before) else []
    digest = pin.make(snapshot, tools, secrets)
    home.set({("plugin", name, "digest"): digest})
    if isinstance(pinned := await in_thread(plugin.ask_gate_again), Admission):
        installation.catalog.put(version, pinned)
    return Pinned([operation.name for operation in version.declared], in_full(changes))
