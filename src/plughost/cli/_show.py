"""`plugins show`: all that is known of a plugin without importing it."""

from os.path import isdir
from typing import Any

from plughost._engine.base.wording import sentences
from plughost._engine.model.candidate import Verdict, isolation_of
from plughost._engine.model.record import Status
from plughost._engine.model.settings import Settings
from plughost.cli._common import Output
from plughost.cli._layout import print_fields
from plughost.cli._settings import assignments
from plughost.cli._shown_settings import shown_value
from plughost.cli._survey import PIN_WITHOUT_CODE, read_settings, survey, warnings_of
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application


def print_details(app: Application, output: Output, name: str, as_json: bool) -> None:
    """Print a report for each distribution that offers `name`."""
    settings = read_settings(app)
    verdicts = _named(app, name, survey(app, settings))
    reports = [_report(app, verdict, settings) for verdict in verdicts]
    if as_json:
        output.json({"plugins": reports})
        return
    for number, report in enumerate(reports):
        if number:
            output.line()
        print_fields(output, name, _fields(report))


def _named(app: Application, name: str, verdicts: list[Verdict]) -> list[Verdict]:
    if named := [verdict for verdict in verdicts if verdict.record.name == name]:
        return named
    meant = app._home().meant_name(name)
    raise PluginError(
        f"No plugin named {name!r} is installed or allowed.",
        sentences(
            meant and f"Did you mean {meant!r}?",
            f"To see which there are, run: {app._identity.command('plugins', 'list')}",
        ),
    )


def _report(app: Application, verdict: Verdict, settings: Settings) -> dict[str, Any]:
    home, candidate, name = app._home(), verdict.candidate, verdict.record.name
    own = settings.plugin(name)
    changes = []
    # The record's error names only the first few, and a plugin that is turned off has none.
    if candidate and own.digest and verdict.record.status is not Status.CONFIGURED:
        changes = home.changes_since_pin(candidate, own.digest)
    own_folders = None
    if candidate and not candidate.object_group and not candidate.server:
        own_folders = home.folders.of_plugin(candidate.distribution, name)
    return verdict.record.to_dict() | {
        "location": str(candidate.root) if candidate and candidate.version else None,
        "isolation": isolation_of(candidate, own),
        "editable": bool(candidate and candidate.editable),
        "private_environment": bool(candidate and candidate.environment),
        "data_dir": own_folders and own_folders.data,
        "cache_dir": own_folders and own_folders.cache,
        "pth_files": candidate.pth_files if candidate else [],
        "warning": "\n".join(warnings_of(app, candidate) if candidate else ()) or None,
        "changes": changes,
        "previous_version": candidate and home.previous_version(candidate),
        "pin_covers_dependencies": bool(
            candidate and own.digest and home.pin_covers_dependencies(candidate, own.digest)
        ),
        "settings": shown_value(settings, ("plugin", name)),
    }


def _fields(report: dict[str, Any]) -> dict[str, object]:
    # An empty `hosts` or `operations` is shown, since it means none and is not the default.
    settings = report["settings"].items()
    in_force = {key: value for key, value in settings if value or key in ("hosts", "operations")}
    if in_force["isolation"] == "none":  # servers and private environments override this default
        in_force["isolation"] = report["isolation"]
    return {
        "status": report["status"],
        "distribution": sentences(report["distribution"], report["distribution_version"]),
        "group": report.get("object_group"),
        "kind": report.get("transport") and f"an MCP server, over {report['transport']}",
        "target": report["target"],
        "location": sentences(
            report["location"],
            "(an editable install)" if report["editable"] else None,
            "(a private environment, so it runs in a worker)"
            if report["private_environment"]
            else None,
        ),
        "stored in": [
            one for one in (report["data_dir"], report["cache_dir"]) if one and isdir(one)
        ],
        "rollback to": report["previous_version"],
        "settings": assignments(in_force),
        "pin covers": report["settings"].get("digest") and _pin_coverage(report),
        "changes": report["changes"],
        "warning": report["warning"],
        "error": report["error"],
        "hint": report["hint"],
    }


def _pin_coverage(report: dict[str, Any]) -> str | None:
    if not report["distribution_version"]:
        return report.get("transport") and PIN_WITHOUT_CODE
    return "its whole environment" if report["pin_covers_dependencies"] else "its own files"
