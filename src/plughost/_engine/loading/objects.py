"""Plugins that are live objects, such as pluggy's. They pass the gate, and are only imported."""

from dataclasses import replace

from plughost._engine.base.explaining import explain
from plughost._engine.base.remedies import advice_on_loading
from plughost._engine.discovery import sources
from plughost._engine.discovery.gate import Gate
from plughost._engine.loading.entries import entry_for
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.objects import Objects
from plughost._engine.model.record import PluginRecord, Status


def load_objects(gate: Gate, allowed: tuple[str, ...], group: str) -> Objects:
    verdicts = gate.survey(group)
    records = [verdict.record for verdict in verdicts]
    admitted = {one.record.name: place for place, one in enumerate(verdicts) if one.admitted}
    objects = {}
    for name in filter(admitted.__contains__, dict.fromkeys(allowed)):
        place = admitted[name]
        try:
            objects[name] = _imported(verdicts[place])
        except (Exception, SystemExit) as error:
            records[place] = _failed(records[place], error)
        else:
            records[place] = replace(records[place], status=Status.LOADED)
    return Objects(objects, records)


def _imported(verdict: Verdict) -> object:
    assert verdict.candidate is not None
    return entry_for(verdict, sources.fingerprint(verdict.candidate)).load()


def _failed(record: PluginRecord, error: BaseException) -> PluginRecord:
    cause = f"The plugin {record.name!r} could not be imported: {explain(error)}"
    return replace(record, status=Status.ERROR, error=cause, hint=advice_on_loading(error))
