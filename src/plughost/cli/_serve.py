"""`serve`: the web console."""

from typing import Annotated

import typer

from plughost.cli._common import OpenOption, command, note
from plughost.cli._exiting import sure_to_exit
from plughost.console._serving import DEFAULT_HOST, DEFAULT_PORT, require_console, serve_console
from plughost.sdk._application import Application


def add_commands(cli: typer.Typer, app: Application) -> None:
    variable = app._identity.variable("TOKEN")

    @cli.command(
        help=f"Start the web console, and print its link. The token is {variable}, or else random.",
        short_help="Start the web console: chat, operations, plugins and health.",
    )
    def serve(
        port: Annotated[
            int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")
        ] = DEFAULT_PORT,
        document: OpenOption = None,
        reload: Annotated[
            bool, typer.Option("--reload", help="Take up changes to plugins and settings.")
        ] = False,
        host: Annotated[str, typer.Option(help="The address to listen on.")] = DEFAULT_HOST,
        allow_host: Annotated[
            list[str] | None,
            typer.Option(metavar="NAME", help="Another name that browsers use. May be repeated."),
        ] = None,
    ) -> None:
        with sure_to_exit(), command(app) as output:
            require_console()
            import asyncio

            from plughost.sdk._async_workbench import AsyncWorkbench

            def announce(link: str) -> None:
                note(f"The {app.name} console is running. Open this link; press Ctrl-C to stop.")
                output.line(link)

            workbench = AsyncWorkbench.open(document, app=app, reload=reload)
            names = allow_host or ()
            asyncio.run(
                serve_console(workbench, host=host, port=port, allow_hosts=names, on_ready=announce)
            )
