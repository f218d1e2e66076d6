"""Plugins that are live objects, such as pluggy's. They pass the gate, and are only imported."""

from dataclasses import replace

from plughost._engine.base.explaining import explain
from plughost._engine.base.remedies import advice_on_loading
from plughost._engine.base.wording import sentences
from plughost._engine.discovery.gate import in_allowed_order
from plughost._engine.loading.entries import entry_for
from plughost._engine.loading.home_view import HomeView
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.objects import Objects
from plughost._engine.model.record import PluginRecord, Status
from plughost._engine.runtimes.entry import Entry

# A pinned object may import more at any time, so its finder stays until it is loaded again.
_entries: dict[str, Entry] = {}


def load_objects(home: HomeView, group: str) -> Objects:
    settings = home.settings()
    gate = home.gate(settings)
    verdicts = gate.survey(group)
    objects, outcomes = {}, {}
    for verdict in in_allowed_order((one for one in verdicts if one.admitted), settings):
        record = verdict.record
        try:
            objects[record.name] = _imported(verdict)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            outcomes[record.name] = _failed(record, error)
        else:
            outcomes[record.name] = replace(record, status=Status.LOADED)
    records = [outcomes[one.record.name] if one.admitted else one.record for one in verdicts]
    broken = (sentences(record.error, record.hint) for record in records if record.broken)
    for warning in (*settings.warnings, *gate.idle_denials(), *broken):
        home.identity.log.warning("%s", warning)
    return Objects(objects, records)


def _imported(verdict: Verdict) -> object:
    entry = entry_for(verdict, None)
    earlier, _entries[entry.target] = _entries.get(entry.target), entry
    try:
        return entry.load()
    finally:
        if earlier:
            earlier.release()


def _failed(record: PluginRecord, error: BaseException) -> PluginRecord:
    cause = f"The plugin {record.name!r} could not be imported: {explain(error)}"
    return replace(record, status=Status.ERROR, error=cause, hint=advice_on_loading(error))
