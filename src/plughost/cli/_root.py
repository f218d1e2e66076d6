from typing import Annotated

import typer

from plughost.sdk.application import Application


def root_program(app: Application) -> typer.Typer:
    cli = typer.Typer(
        name=app.name,
        help="Find plugins, decide which may run, and call their operations.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # its tracebacks can show local variables, and so secrets
    )

    def show_version(wanted: bool) -> None:
        if wanted:
            typer.echo(f"{app.name} {app.version}")
            raise typer.Exit

    @cli.callback()
    def options(
        version: Annotated[
            bool,
            typer.Option(
                "--version", callback=show_version, is_eager=True, help="Show the version."
            ),
        ] = False,
    ) -> None:
        pass

    return cli
