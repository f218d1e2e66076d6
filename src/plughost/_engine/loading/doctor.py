"""`doctor`: really load each allowed plugin, in a worker, and say what would go wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import did_you_mean
from plughost._engine.discovery.gate import meant_name
from plughost._engine.host import Host
from plughost._engine.loading.slot import Slot
from plughost._engine.model.record import PluginRecord, Status
from plughost.contract._capability import Capability


async def examine(host: Host, names: Sequence[str], seconds: float) -> list[PluginRecord]:
    """The records of `names`, or of all. The `hint` of a loaded plugin holds its warnings."""
    assert host.installed is not None
    slots = host.installed.slots
    host.lifecycle.load_seconds = seconds
    host.installed.waker.starter.examining = True
    # The others still come in, from the catalog if they can, since names may collide with theirs.
    await host.sync(really=names or slots.files.read().allow)

    records = []
    for record in slots.records():
        if record.status is Status.LOADED:
            warnings = "\n".join(_warnings(host, slots.by_name[record.name]))
            record = replace(record, hint=warnings or None)
        records.append(record)
    known = {record.name for record in records}
    records += [_unknown(name, known) for name in dict.fromkeys(names) if name not in known]
    return [record for record in records if not names or record.name in names]


def _warnings(host: Host, slot: Slot) -> Iterator[str]:
    name, operations = slot.admission.name, slot.plugin.operations if slot.plugin else []
    if not operations:
        yield "Warning: it registers no operations."
    if slot.admission.settings.distribution is None:
        yield (
            "Warning: no distribution is recorded for it, so any package could take its name. "
            f"To record this one, run: {host.identity.command('plugins', 'allow', name)}"
        )
    yield from _idle_settings(host, slot)
    asked = dict.fromkeys(c for operation in operations for c in operation.required_capabilities)
    if missing := host.grants.missing(name, asked):
        how = host.router.how_to_grant(name, missing)
        yield f"Warning: it asks for {host.router.described(missing)}, not granted yet. {how}"


def _idle_settings(host: Host, slot: Slot) -> Iterator[str]:
    """Settings that look as if they held for this plugin, and do not."""
    admission, settings = slot.admission, host.settings
    own = admission.settings
    assert host.installed is not None
    real = {record.name for record in host.installed.slots.records() if record.distribution}
    places = {"plugins.deny": settings.deny + settings.project_deny, "[plugin]": settings.plugins}
    for place, names in places.items():
        for name in names:
            if name not in real and meant_name(name, [admission.candidate]):
                yield f"Warning: {place} has {name!r}, which is no plugin. Was this one meant?"
    known = [*map(str, Capability), *host.router.custom_capabilities]
    operations = slot.plugin.operations if slot.plugin else []
    known += [one for operation in operations for one in operation.required_capabilities]
    for capability in own.grant:
        if capability not in known and (advice := did_you_mean(capability, known)):
            yield f"Warning: it is granted {capability!r}, which nothing asks for. {advice}"
    if own.memory_mb and admission.isolation == "none":
        yield 'Warning: memory_mb has no effect while its isolation is "none".'
    for key, paths in (("read", own.read), ("write", own.write)):
        if admission.isolation == "sandbox" and f"file_{key}" in own.grant and not paths:
            setting = dotted(("plugin", admission.name, key))
            yield f"Warning: in its sandbox, file_{key} reaches nothing until {setting} is set."
    if (own.read or own.write) and admission.isolation != "sandbox":
        yield 'Warning: read and write have no effect unless its isolation is "sandbox".'


def _unknown(name: str, known: set[str]) -> PluginRecord:
    error = f"No plugin named {name!r} is installed or allowed."
    return PluginRecord(name, Status.MISSING, error=error, hint=did_you_mean(name, known) or None)
