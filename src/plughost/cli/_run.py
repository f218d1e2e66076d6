"""`run`: a workflow of checks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plughost._engine.base.files import working_folder
from plughost._engine.base.wording import clipped
from plughost.cli._common import JsonFlag, OpenOption, Output, SaveOption, command, note, note_error
from plughost.cli._exiting import sure_to_exit
from plughost.cli._layout import print_fields, print_table
from plughost.cli._load_log import load_log
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost._batches.save_folder import SaveFolder
    from plughost.sdk._workbench import Workbench
    from plughost.workflows import StepResult, WorkflowReport
    from plughost.workflows._file import Workflow

_MOST_SHOWN_CHARACTERS = 2000


def add_commands(cli: typer.Typer, app: Application) -> None:
    @cli.command()
    def run(
        workflow: Annotated[
            Path,
            typer.Argument(metavar="WORKFLOW.toml", help="The TOML file that lists the steps."),
        ],
        words: Annotated[
            list[str] | None,
            typer.Argument(
                metavar="STEP.KEY=VALUE",
                help="Arguments for steps, which override those in the file. Write a file as "
                "STEP.KEY=@PATH.",
            ),
        ] = None,
        path: OpenOption = None,
        save: SaveOption = None,
        junit: Annotated[
            Path | None,
            typer.Option(metavar="FILE", help="Also write a JUnit XML report to this file."),
        ] = None,
        check: Annotated[
            bool, typer.Option("--check", help="Validate the workflow without running any step.")
        ] = False,
        as_json: JsonFlag = False,
    ) -> None:
        """Run a workflow of read-only checks and queries.

        Each step calls an operation and may test its result. The exit code is 1
        unless every step passes.
        """
        from plughost.cli._call_arguments import split_pairs

        try:
            pairs = split_pairs(words or [])
        except PluginError as error:
            raise typer.BadParameter(error.message, param_hint="STEP.KEY=VALUE") from None
        if save and check:
            raise typer.BadParameter("--check runs no step to save from.", param_hint="--save")
        if junit and check:
            raise typer.BadParameter("--check runs no step to report on.", param_hint="--junit")
        if junit and any(_is_same_file(junit, other) for other in (workflow, path)):
            raise typer.BadParameter("It would overwrite an input.", param_hint="--junit")
        with sure_to_exit(), command(app, as_json=as_json) as output:
            if check:
                _check(app, workflow, pairs, path, output, as_json)
                return
            report, unsaved = _run(app, workflow, pairs, path, junit, save)
            if as_json:
                output.json(report.to_dict())
            else:
                _print_report(output, report)
                if not save and any(map(_files_of, report.steps.values())):
                    note("No file was saved. To save them, add --save FOLDER.")
            if unsaved:
                note_error(unsaved)
            if unsaved or not report.ok:
                raise typer.Exit(1)


def _is_same_file(one: Path, other: Path | None) -> bool:
    try:
        return other is not None and expand_home(one).samefile(expand_home(other))
    except OSError:
        return False


@contextmanager
def _opened(
    app: Application, workflow: Path, pairs: Mapping[str, str], path: Path | None
) -> Iterator[tuple["Workbench", "Workflow"]]:
    from plughost.cli._step_arguments import with_arguments
    from plughost.sdk._workbench import Workbench
    from plughost.workflows._file import read_workflow

    # These come first, since a plugin may change the working folder.
    definition, folder = read_workflow(workflow), working_folder()
    operations = [step.call for step in definition.steps.values()]
    with load_log(app, operations) as log, Workbench.open(path, app=app) as workbench:
        log.narrow(workbench._host)
        yield workbench, with_arguments(definition, pairs, workbench, folder)


def _check(
    app: Application,
    workflow: Path,
    pairs: Mapping[str, str],
    path: Path | None,
    output: Output,
    as_json: bool,
) -> None:
    from plughost.workflows._api import check

    with _opened(app, workflow, pairs, path) as (workbench, definition):
        steps = check(workbench, definition)
    if as_json:
        output.json({"ok": True, "steps": steps})
    else:
        output.line(f"{workflow} is valid.")


def _run(
    app: Application,
    workflow: Path,
    pairs: Mapping[str, str],
    path: Path | None,
    junit: Path | None,
    save: Path | None,
) -> tuple["WorkflowReport", PluginError | None]:
    """Run the workflow. Return its report, and the error if its files could not be saved."""
    from plughost._batches.save_folder import SaveFolder
    from plughost.workflows import StepResult, WorkflowReport
    from plughost.workflows._api import run

    folder = working_folder()  # before a plugin can change it
    try:
        files = SaveFolder(save) if save else None
        with _opened(app, workflow, pairs, path) as (workbench, definition):
            report = workbench._loop.run(run(workbench._host, definition, None))
    except (PluginError, OSError) as error:
        # Otherwise CI would show no result, or the one that an earlier run left there.
        start = StepResult("start", "", "", "error", (str(error),))
        _write_junit(folder, junit, WorkflowReport(workflow.stem, {start.name: start}, 0))
        raise
    unsaved = _save(files, report) if files else None
    _write_junit(folder, junit, report)
    return report, unsaved


def _save(folder: "SaveFolder", report: "WorkflowReport") -> PluginError | None:
    try:
        for step in report.steps.values():
            if step.envelope:
                folder.save(step.envelope, step.name)
    except PluginError as error:
        return error
    return None


def _files_of(step: "StepResult") -> list[str]:
    from plughost._engine.model.files import files_in

    if step.envelope is None:
        return []
    paths = (f", saved as {path}" for path in step.envelope.meta.get("saved", ()))
    return [
        f"{file.name!r} ({file.media_type}, {len(file.data):,} bytes){next(paths, '')}"
        for file in files_in(step.envelope)
    ]


def _write_junit(folder: Path, path: Path | None, report: "WorkflowReport") -> None:
    if path is None:
        return
    file = folder / expand_home(path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(report.to_junit(), encoding="utf-8")
    except OSError as error:
        raise PluginError(
            f"Cannot write {path}: {error.strerror}.", "Give --junit another path.", code="os_error"
        ) from None


def _print_report(output: Output, report: "WorkflowReport") -> None:
    from plughost.workflows._step_result import as_json

    steps = report.steps.values()
    rows = [
        (step.name, step.operation, step.status, step.envelope and f"{step.duration_ms:.0f} ms")
        for step in steps
    ]
    print_table(output, ("step", "operation", "status", "time"), rows)
    for step in steps:
        shown = "" if step.shown is None else clipped(as_json(step.shown), _MOST_SHOWN_CHARACTERS)
        details = {
            "shows": shown,
            "files": _files_of(step),
            step.status: list(step.problems),
            "warning": step.warnings,
        }
        if any(details.values()):
            output.line()
            print_fields(output, f"{step.name}: {step.description}".removesuffix(": "), details)
    output.line()
    counts = ", ".join(f"{count} {status}" for status, count in report.counts.items() if count)
    output.line(f"{report.name}: {counts}")
