"""`doctor`: really load each allowed plugin, in a worker, and say what would go wrong."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace

from plughost._engine.base.failures import shown
from plughost._engine.base.hosts import Endpoint, parse_entry
from plughost._engine.base.identity import Identity
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import did_you_mean, listed
from plughost._engine.calling.grants import Grants
from plughost._engine.discovery import application
from plughost._engine.discovery.gate import meant_name
from plughost._engine.discovery.scan import offered_by
from plughost._engine.loading.admission import Admission
from plughost._engine.loading.environments.tags import misfit_advice
from plughost._engine.loading.home import Home
from plughost._engine.loading.installation import Installation
from plughost._engine.loading.installed import InstalledPlugins
from plughost._engine.loading.isolated import workers_of
from plughost._engine.loading.plugin import InstalledPlugin
from plughost._engine.loading.steps import bounded, worker_places
from plughost._engine.model.candidate import Candidate, Verdict
from plughost._engine.model.operation import Operation
from plughost._engine.model.record import PluginRecord, Status
from plughost._engine.model.registry import Registry
from plughost._engine.model.settings import Settings
from plughost._engine.runtimes.sandbox.variables import is_passable
from plughost._engine.runtimes.worker.launch import withheld_variables
from plughost.contract._capability import CALL_PREFIX, Capability
from plughost.contract._errors import PluginError


async def examine(
    installed: InstalledPlugins,
    installation: Installation,
    registry: Registry,
    names: Sequence[str],
    seconds: float,
) -> list[PluginRecord]:
    """The records of `names`, or of all. The `hint` of a loaded plugin holds its warnings."""
    # The others still come in, from the catalog if they can, since names may collide with theirs.
    await installed.sync(force_load=names or installation.home.settings().allow)

    everything = installed.records()
    real = {record.name for record in everything if record.target}
    records = [record for record in everything if not names or record.name in names]
    objects = [verdict for verdict in installed.objects() if verdict.record in records]
    tried = await _try_objects(installation, installed.settings, objects, seconds)
    records = [
        one for one in records if not one.object_group or one.status is not Status.CONFIGURED
    ]
    for position, record in enumerate(records):
        if record.status is Status.LOADED:
            plugin = installed.by_name[record.name]
            operations = registry.operations_of(plugin.name)
            warnings = "\n".join(_warnings(plugin, operations, installation, real))
            records[position] = replace(record, hint=warnings or None)
    known = {record.name for record in everything}
    unknown = [_unknown(name, known) for name in dict.fromkeys(names) if name not in known]
    return [*sorted([*records, *tried], key=lambda record: record.name), *unknown]


async def _try_objects(
    installation: Installation, settings: Settings, verdicts: list[Verdict], seconds: float
) -> list[PluginRecord]:
    places = worker_places()

    async def imported(admission: Admission) -> PluginRecord:
        record, identity = admission.verdict.record, installation.home.identity
        try:
            async with places:
                worker = workers_of(installation, admission, {})(
                    lambda state: None, lambda crash: None
                )
                try:
                    await bounded(record.name, "importing", seconds, worker.try_import())
                finally:
                    await worker.stop()
        except PluginError as error:
            error = shown(error, installation.context.secrets)
            return replace(record, status=Status.ERROR, error=error.message, hint=error.hint)
        warnings = [*_unrecorded(admission, identity)]
        return replace(record, status=Status.LOADED, hint="\n".join(warnings) or None)

    return await asyncio.gather(*map(imported, installation.admit(verdicts, settings)))


def _warnings(
    plugin: InstalledPlugin, operations: list[Operation], installation: Installation, real: set[str]
) -> Iterator[str]:
    name, identity, grants = plugin.name, installation.home.identity, installation.grants
    if not operations:
        yield "Warning: it registers no operations."
    yield from _unrecorded(plugin.admission, identity)
    pinned = plugin.admission.verdict.pinned
    if pinned and pinned.environment is None and plugin.admission.candidate.environment:
        yield (
            "Warning: its pin covers its own files, and not its dependencies. "
            f"To cover them too, run: {identity.command('plugins', 'allow', name, '--pin')}"
        )
    yield from _hidden_edits(plugin.admission.candidate, identity)
    if advice := misfit_advice(identity, plugin.admission.candidate):
        yield f"Warning: it may fail. {advice}"
    yield from _of_a_server(plugin, operations, installation.home)
    asked = dict.fromkeys(c for operation in operations for c in operation.required_capabilities)
    calls = [CALL_PREFIX + required for required in plugin.version.requires]
    yield from _idle_settings(
        plugin.admission, real, [*map(str, Capability), *grants.meanings, *asked, *calls]
    )
    yield from _idle_sandbox_settings(plugin.admission, identity, grants)
    if missing := grants.missing(name, asked):
        yield (
            f"Warning: it asks for {grants.described(missing)}, not granted yet. "
            f"To grant it, run: {identity.grant_command(name, missing)}"
        )
    if missing := grants.missing(name, (call for call in calls if call not in asked)):
        yield (
            f"Warning: it cannot call the plugins that it requires without {listed(missing)}. "
            f"If it does call them, run: {identity.grant_command(name, missing)}"
        )


def _unrecorded(admission: Admission, identity: Identity) -> Iterator[str]:
    if admission.settings.distribution is None and not admission.candidate.server:
        yield (
            "Warning: no distribution is recorded for it, so any package could take its name. "
            f"To record this one, run: {identity.command('plugins', 'allow', admission.name)}"
        )


def _hidden_edits(candidate: Candidate, identity: Identity) -> Iterator[str]:
    beside = application.installed(candidate.distribution) if candidate.environment else None
    offers = offered_by(beside, identity.group, None, identity.object_groups) if beside else ()
    if any(one.editable for one in offers):
        remove = identity.command("plugins", "uninstall", candidate.name)
        yield (
            "Warning: its private environment hides your editable install, so your edits have no "
            f"effect. To use the editable install, run: {remove}"
        )


def _of_a_server(plugin: InstalledPlugin, operations: list[Operation], home: Home) -> Iterator[str]:
    own, runtime = plugin.admission.settings, plugin.version.runtime
    if own.mcp is None:
        return
    warnings = [*home.server_warnings(plugin.name, own.mcp), *(runtime.warnings if runtime else ())]
    yield from (f"Warning: {warning}" for warning in warnings)
    if own.config:
        yield "Warning: config has no effect on a server, which takes mcp.env or mcp.headers."
    for operation in operations:
        if operation.reads_like_orders:
            yield f"Warning: the description of {operation.name!r} reads like orders to a model."


def _idle_settings(admission: Admission, real: set[str], known: list[str]) -> Iterator[str]:
    """Settings that look as if they held for this plugin, and do not.

    `real` are the names of the installed plugins, and `known` the capabilities that mean something.
    """
    settings, own = admission.host_settings, admission.settings
    places = {"plugins.deny": settings.denied, "[plugin]": settings.plugins}
    for place, names in places.items():
        for name in names:
            if name not in real and meant_name(name, [admission.candidate]):
                yield f"Warning: {place} has {name!r}, which is no plugin. Was this one meant?"
    for capability in own.grant:
        if capability not in known and capability.startswith(CALL_PREFIX):
            yield f"Warning: it is granted {capability!r}, and does not require that plugin."
        elif capability not in known and (advice := did_you_mean(capability, known)):
            yield f"Warning: it is granted {capability!r}, which nothing asks for. {advice}"
    is_pooled, isolation = own.max_workers > 1, admission.isolation
    if is_pooled and own.mcp:
        yield "Warning: max_workers has no effect on a server, which takes all its calls itself."
    for key, has_no_effect in {
        "memory_mb": own.memory_mb and isolation in ("none", "remote"),
        "idle_seconds": own.idle_seconds and isolation == "none",
        "max_workers": is_pooled and not own.mcp and isolation == "none",
    }.items():
        if has_no_effect:
            yield f'Warning: {key} has no effect while its isolation is "{isolation}".'


def _idle_sandbox_settings(
    admission: Admission, identity: Identity, grants: Grants
) -> Iterator[str]:
    name, own = admission.name, admission.settings
    for key, paths in (("read", own.read), ("write", own.write)):
        if admission.isolation == "sandbox" and f"file_{key}" in own.grant and not paths:
            setting = dotted(("plugin", admission.name, key))
            yield f"Warning: in its sandbox, file_{key} reaches nothing until {setting} is set."
    if (own.read or own.write) and admission.isolation != "sandbox":
        yield 'Warning: read and write have no effect unless its isolation is "sandbox".'
    if own.hosts and not grants.allows(name, Capability.NETWORK_ACCESS):
        grant = identity.grant_command(name, [Capability.NETWORK_ACCESS])
        yield f"Warning: it reaches none of its hosts without network_access: {grant}"
    entries = [parse_entry(entry) for entry in own.hosts or ()]
    for entry in (one for one in entries if one.host == "localhost"):
        addresses = [Endpoint(host, entry.port) for host in ("127.0.0.1", "::1")]
        if not any(one.covers(address) for one in entries for address in addresses):
            allow = identity.command("plugins", "allow", name, "--host", str(addresses[0]))
            yield f"Warning: it reaches {entry} only if its address is listed too: {allow}"
    withheld = withheld_variables(admission.host_settings, identity, but_for=name)
    for variable in own.pass_env:
        if variable in withheld:
            yield f"Warning: pass_env never passes {variable}, which holds a secret not its own."
        elif not is_passable(variable) and not (own.mcp and own.isolation != "sandbox"):
            yield f"Warning: pass_env never passes {variable}, which the sandbox sets itself."
        elif variable not in admission.variables:
            yield f"Warning: pass_env names {variable}, which is not set."


def _unknown(name: str, known: set[str]) -> PluginRecord:
    error = f"No plugin named {name!r} is installed or allowed."
    return PluginRecord(name, Status.MISSING, error=error, hint=did_you_mean(name, known) or None)
