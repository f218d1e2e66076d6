"""The command line. An application adds its own commands to `build(app)`, or mounts it."""

import sys
from collections.abc import Collection
from importlib import import_module

import typer

from plughost.sdk._application import Application

__all__ = ["build", "main"]

# Each is a module here with `add_commands(cli, app)`. The order is that of `--help`.
_COMMANDS = ("plugins", "settings", "tools", "call", "map", "run", "mcp", "serve", "audit")


def build(app: Application | None = None) -> typer.Typer:
    """All the commands, under the name of `app`."""
    return _build(app or Application(), _COMMANDS)


def main(app: Application | None = None) -> None:
    """Run the command line of `app`."""
    app = app or Application()
    # Building only the command that was typed keeps start-up short.
    typed = [name for name in _COMMANDS if sys.argv[1:2] == [name]]
    _build(app, typed or _COMMANDS)(prog_name=app.name)


def _build(app: Application, commands: Collection[str]) -> typer.Typer:
    from plughost.cli._root import root_program

    cli = root_program(app, unbuilt=set(_COMMANDS) - set(commands))
    for name in commands:
        import_module(f"{__name__}._{name}").add_commands(cli, app)
    return cli
