"""`serve`: the web console."""

import typer

from plughost.cli._common import (
    AllowHostOption,
    HostOption,
    OpenOption,
    PortOption,
    ReloadFlag,
    command,
    note,
)
from plughost.cli._exiting import sure_to_exit
from plughost.console._serving import DEFAULT_HOST, DEFAULT_PORT, require_console, serve_console
from plughost.sdk._application import Application


def add_commands(cli: typer.Typer, app: Application) -> None:
    variable = app._identity.variable("TOKEN")

    description = f"""Start the web console, with chat, operations, plugins and health.

    The command prints a link that holds the access token. The token comes from
    {variable}, and is random if that is not set.

    This command needs the console extra.
    """

    @cli.command(help=description)
    def serve(
        port: PortOption = DEFAULT_PORT,
        document: OpenOption = None,
        reload: ReloadFlag = False,
        host: HostOption = DEFAULT_HOST,
        allow_host: AllowHostOption = None,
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
