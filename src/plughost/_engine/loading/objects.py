"""Plugins that are live objects, such as pluggy's. They pass the gate, and are only imported."""

from dataclasses import replace

from plughost._engine.base.explaining import explain
from plughost._engine.base.remedies import advice_on_loading
from plughost._engine.base.wording import sentences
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
    records = [verdict.record for verdict in verdicts]
    admitted = {one.record.name: place for place, one in enumerate(verdicts) if one.admitted}
    objects = {}
    for name in filter(admitted.__contains__, dict.fromkeys(settings.allow)):
        place = admitted[name]
        try:
            objects[name] = _imported(verdicts[place])
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            records[place] = _failed(records[place], error)
        else:
            records[place] = replace(records[place], status=Status.LOADED)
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
