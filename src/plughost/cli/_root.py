"""The top-level program, with `--version` and the completion options."""

import sys
from collections.abc import Collection
from typing import Annotated, Any

import typer
from typer import completion

from plughost.cli._common import as_plugin_error, note_error, unwritable_output
from plughost.cli._operation_group import OperationGroup
from plughost.cli._windows import use_utf8_output
from plughost.sdk._application import Application

_HELP = """Find plugins, decide which may run, and call their operations.

An operation is a typed function that a plugin offers. Start with 'plugins
list', allow a plugin with 'plugins allow NAME', and see its operations with
'tools list'. Add --help to any command to read more.
"""


class _RootGroup(OperationGroup):
    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        # Our callback only declares options, and Typer would warn of it when merging programs.
        if getattr(self.callback, "__module__", None) == __name__:
            self.callback = None
        _hide_flag_types(self)

    def main(self, *arguments: Any, **options: Any) -> Any:
        use_utf8_output()
        # Otherwise Typer expands variables and wildcards in a value such as `$5 off *`.
        options["windows_expand_args"] = False
        try:
            return super().main(*arguments, **options)
        except OSError as error:  # outside a command, there is only the help or the version
            if error.filename:
                note_error(as_plugin_error(error))
            else:
                note_error(unwritable_output(error))
                sys.stdout = None  # or Python would try again as it exits
            raise SystemExit(1) from None


def _hide_flag_types(command: Any) -> None:
    """Stop Typer from showing `--json <bool>`, as if a flag took a value."""
    for parameter in command.params:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = " "
    for subcommand in getattr(command, "commands", {}).values():
        _hide_flag_types(subcommand)


def root_program(app: Application, unbuilt: Collection[str]) -> typer.Typer:
    """Return the program without its commands. `unbuilt` names those that this run leaves out.

    It has no name, so that `add_typer` puts its commands where the hints say they are.
    """
    cli = typer.Typer(
        cls=type("Root", (_RootGroup,), {"app": app, "unbuilt": unbuilt}),
        help=_HELP,
        no_args_is_help=True,
        # Like `--help`, Typer's own completion flags would import pydantic. Ours are below.
        add_completion=False,
        pretty_exceptions_enable=False,  # its tracebacks can show local variables, and so secrets
    )
    completion.completion_init()  # type: ignore[attr-defined]

    def show_version(wanted: bool) -> None:
        if wanted:
            typer.echo(f"{app.name} {app.version}")
            raise typer.Exit

    version = typer.Option(
        "--version", callback=show_version, is_eager=True, help="Show the version and exit."
    )
    install = typer.Option(
        "--install-completion",
        callback=completion.install_callback,
        help="Install tab completion for the current shell: bash, zsh, fish or PowerShell.",
    )
    show = typer.Option(
        "--show-completion",
        callback=completion.show_callback,
        help="Print the completion script for the current shell.",
    )

    @cli.callback()
    def options(
        version: Annotated[bool, version] = False,
        install_completion: Annotated[bool, install] = False,
        show_completion: Annotated[bool, show] = False,
    ) -> None:
        pass

    return cli
