"""`doctor`: really load each allowed plugin, in a worker, and say what would go wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from plughost._engine.discovery.record import PluginRecord, Status
from plughost._engine.host import Host
from plughost._engine.loading.slot import Slot
from plughost._engine.wording import did_you_mean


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
    asked = dict.fromkeys(c for operation in operations for c in operation.required_capabilities)
    if missing := host.grants.missing(name, asked):
        how = host.router.how_to_grant(name, missing)
        yield f"Warning: it asks for {host.router.described(missing)}, not granted yet. {how}"


def _unknown(name: str, known: set[str]) -> PluginRecord:
    error = f"No plugin named {name!r} is installed or allowed."
    return PluginRecord(name, Status.MISSING, error=error, hint=did_you_mean(name, known) or None)
