"""`plugins show`: all that is known of a plugin without importing it."""

from typing import Any

from plughost._engine.base.wording import sentences
from plughost._engine.discovery.gate import meant_name
from plughost._engine.discovery.pins import changes_since_pin, take_snapshot
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.record import Status
from plughost._engine.model.settings import PluginSettings
from plughost._engine.settings.display import plugin_table
from plughost.cli._common import Output
from plughost.cli._layout import print_fields
from plughost.cli._settings import assignments
from plughost.cli._survey import pth_warning, read_settings, survey
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application


def print_dossiers(app: Application, output: Output, name: str, as_json: bool) -> None:
    """One for each distribution that offers `name`."""
    settings = read_settings(app)
    verdicts = _named(app, name, survey(app, settings))
    dossiers = [_dossier(app, verdict, settings.plugin(name)) for verdict in verdicts]
    if as_json:
        output.json({"plugins": dossiers})
        return
    for number, dossier in enumerate(dossiers):
        if number:
            output.line()
        print_fields(output, name, _fields(dossier))


def _named(app: Application, name: str, verdicts: list[Verdict]) -> list[Verdict]:
    if named := [verdict for verdict in verdicts if verdict.record.name == name]:
        return named
    meant = meant_name(name, [verdict.candidate for verdict in verdicts if verdict.candidate])
    raise PluginError(
        f"No plugin named {name!r} is installed or allowed.",
        sentences(
            meant and f"Did you mean {meant!r}?",
            f"To see which there are, run: {app._identity.command('plugins', 'list')}",
        ),
    )


def _dossier(app: Application, verdict: Verdict, own: PluginSettings) -> dict[str, Any]:
    candidate = verdict.candidate
    changes = []
    # The record's error names only the first few, and a plugin that is turned off has none.
    if candidate and own.digest and verdict.record.status is not Status.CONFIGURED:
        pins = app._identity.folders().pins
        changes = changes_since_pin(take_snapshot(candidate), own.digest, pins)
    return verdict.record.to_dict() | {
        "location": str(candidate.root) if candidate else None,
        "editable": bool(candidate and candidate.editable),
        "private_environment": bool(candidate and candidate.environment),
        "pth_files": candidate.pth_files if candidate else [],
        "warning": pth_warning(candidate) if candidate else None,
        "changes": changes,
        "settings": plugin_table(own),
    }


def _fields(dossier: dict[str, Any]) -> dict[str, object]:
    return {
        "status": dossier["status"],
        "distribution": sentences(dossier["distribution"], dossier["distribution_version"]),
        "target": dossier["target"],
        "location": sentences(
            dossier["location"],
            "(an editable install)" if dossier["editable"] else None,
            "(a private environment, so it runs in a worker)"
            if dossier["private_environment"]
            else None,
        ),
        "settings": assignments(
            {key: value for key, value in dossier["settings"].items() if value}
        ),
        "changes": dossier["changes"],
        "warning": dossier["warning"],
        "error": dossier["error"],
        "hint": dossier["hint"],
    }
