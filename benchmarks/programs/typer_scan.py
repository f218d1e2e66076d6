"""The least that a Typer program must do to list plugins: one command, which scans entry points."""

import json
from importlib.metadata import entry_points

import typer

cli = typer.Typer()


@cli.command()
def list_plugins() -> None:
    found = entry_points(group="plughost.plugins")
    print(json.dumps({"plugins": [{"name": entry.name, "target": entry.value} for entry in found]}))


if __name__ == "__main__":
    cli()
