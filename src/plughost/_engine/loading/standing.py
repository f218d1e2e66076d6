"""What holds for each installed plugin now, beside what the disk says should."""

from plughost._engine.loading.admission import Admission
from plughost._engine.loading.installed import InstalledPlugins, Survey
from plughost._engine.loading.plugin import InstalledPlugin
from plughost._engine.model.candidate import isolation_of
from plughost._engine.model.record import Standing, Status


def standings(installed: InstalledPlugins, survey: Survey) -> list[Standing]:
    """A plugin that was admitted is told as it runs. Any other is told as the gate sees it now."""
    admitted = {plugin.name: plugin for plugin in installed.admitted()}
    found = [_of_admitted(one, survey.admissions.get(name)) for name, one in admitted.items()]
    for name, admission in survey.admissions.items():
        if name not in admitted:
            terms = (admission.settings, admission.isolation)
            found.append(Standing(admission.verdict.record, *terms, "It is ready to load."))
    for verdict in survey.refused:
        record, settings = verdict.record, survey.settings.plugin(verdict.record.name)
        running = None if record.object_group else admitted.get(record.name)
        if running and record.distribution in (None, running.admission.candidate.distribution):
            continue
        found.append(Standing(record, settings, isolation_of(verdict.candidate, settings)))
    return sorted(found, key=lambda one: (one.record.name, one.record.distribution or ""))


def _of_admitted(plugin: InstalledPlugin, fresh: Admission | None) -> Standing:
    record, tried = plugin.record, plugin.admission
    pending = None
    if fresh is None:
        pending = "It may no longer load, since the settings or its pinned files have changed."
    elif (fresh.terms, fresh.settings) != (tried.terms, tried.settings):
        pending = "Its settings have changed."
    elif not tried.has_same_code(fresh):
        pending = "Its code has changed."
    terms = plugin.loaded_as if record.status is Status.LOADED else tried
    return Standing(record, terms.settings, terms.isolation, pending)
