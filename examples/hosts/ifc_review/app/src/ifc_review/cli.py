"""Two commands of ifc-review's own, beside those that come with the host."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ifc_review.application import REVIEW_CHECKS, Issue, app
from plughost import PluginError, Workbench
from plughost.cli import build

cli = build(app)
ModelFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An IFC file.")]


@cli.command()
def summary(model: ModelFile) -> None:
    """Count the elements of a model."""
    with _opened(model) as workbench:
        counts = workbench.call("model_summary").unwrap()["elements"]
    for ifc_type, count in counts.items():
        typer.echo(f"{count:6} {ifc_type}")


@cli.command()
def review(model: ModelFile) -> None:
    """Run the plugins' checks on a model. Exits with 1 on an issue."""
    with _opened(model) as workbench:
        # A check that cannot run must not look like one that passed.
        if broken := next((plugin for plugin in workbench.plugins() if plugin.broken), None):
            raise PluginError(broken.error, broken.hint or "")
        checks = [tool for tool in workbench.tools() if REVIEW_CHECKS in tool.required_capabilities]
        if not checks:
            raise PluginError("No plugin offers a check.", f"Run: {app.name} plugins list")
        issues = [Issue(**one) for check in checks for one in workbench.call(check.name).unwrap()]
    for issue in issues:
        typer.echo(f"{issue.global_id}  {issue.message}")
    typer.echo(f"Checks run: {len(checks)}. Issues: {len(issues)}.")
    raise typer.Exit(1 if issues else 0)


@contextmanager
def _opened(model: Path) -> Iterator[Workbench]:
    try:
        with Workbench.open(model, app=app) as workbench:
            yield workbench
    except PluginError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
