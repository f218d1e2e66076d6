"""The command line. An application adds its own commands to `build(app)`, or mounts it."""

import gc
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
    app, is_own = app or Application(), app is None
    # Building only the command that was typed keeps start-up short.
    typed = [name for name in _COMMANDS if sys.argv[1:2] == [name]]
    # Imports make little garbage, and looking for it would slow every short command.
    collects = gc.isenabled()
    gc.disable()
    try:
        cli = _build(app, typed or _COMMANDS)
        if typed in (["call"], ["map"]):
            import_module("plughost.sdk._workbench")
        if is_own:  # an application's objects may have finalizers, which need the collector
            gc.freeze()
    finally:
        if collects:
            gc.enable()
    cli(prog_name=app.name)


def _build(app: Application, commands: Collection[str]) -> typer.Typer:
    from plughost.cli._root import root_program

    cli = root_program(app, unbuilt=set(_COMMANDS) - set(commands))
    for name in commands:
        import_module(f"{__name__}._{name}").add_commands(cli, app)
    return cli
