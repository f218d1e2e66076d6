"""The command line, which an application can run as it is or extend with its own commands."""

import gc
import sys
from collections.abc import Collection
from importlib import import_module

import typer

from plughost.cli._quick import use_quick_classes
from plughost.sdk._application import Application

__all__ = ["build", "main"]

# Each is a module here with `add_commands(cli, app)`. The order is that of `--help`.
_COMMANDS = ("plugins", "settings", "tools", "call", "map", "run", "mcp", "serve", "audit")


def build(app: Application | None = None) -> typer.Typer:
    """Return a Typer program that has all of the host's commands.

    The program also has a subcommand for each operation that is declared with `command=`.
    Building it imports no plugin.

    Add your own commands with `@cli.command()` or `cli.add_typer(own)`. If you mount it the
    other way round, with `own.add_typer(build(app))`, Typer copies only the host's fixed
    commands, and operations get no subcommands. A callback that you add with `@cli.callback()`
    replaces `--version` and the completion options.

    Typer has its own copy of click, so a click group cannot mount this program. From click or
    argparse, call `main(app)` for the host's commands instead.

    Args:
        app: The application whose plugins, settings and name the commands use. The default
            is plughost itself.
    """
    return _build(app or Application(), _COMMANDS)


def main(app: Application | None = None) -> None:
    """Run the command line with the arguments in `sys.argv`, and then exit.

    Call this from your console script if you add no commands of your own. It starts faster than
    `build(app)()`, because it builds only the command that was typed.

    Args:
        app: The application whose plugins, settings and name the commands use. The default
            is plughost itself.

    Raises:
        SystemExit: Always. The code is 0 for success, 1 for a failure that was reported on
            standard error, 2 for wrong usage, and 128 plus the number of a signal that
            stopped the command.
    """
    app, is_own = app or Application(), app is None
    # Building only the command that was typed keeps start-up short.
    typed = [name for name in _COMMANDS if sys.argv[1:2] == [name]]
    # Imports leave little garbage, so collecting during them would only slow the start.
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
    use_quick_classes(cli)
    return cli
