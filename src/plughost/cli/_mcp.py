"""The `mcp` command."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from plughost._engine.base.wording import listed
from plughost._engine.model.settings import PluginSettings
from plughost._http.guard import access_token
from plughost.cli._common import (
    AllowHostOption,
    HostOption,
    OpenOption,
    Output,
    PortOption,
    ReloadFlag,
    command,
    note,
)
from plughost.cli._windows import is_terminal
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home
from plughost.mcp._client_config import Client, http_config, stdio_config
from plughost.mcp._serving import require_loopback, require_sdk, serve_http
from plughost.mcp._wire import take_stdin
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost.sdk._async_workbench import AsyncWorkbench

_HTTP_ONLY = ("host", "port", "allow_host", "no_auth")
_DEFAULT_HOST, _DEFAULT_PORT = "127.0.0.1", 8765


def add_commands(cli: typer.Typer, app: Application) -> None:
    variable = app._identity.variable("TOKEN")

    @cli.command()
    def mcp(
        context: typer.Context,
        document: OpenOption = None,
        search: Annotated[
            bool,
            typer.Option(
                "--search",
                help="Offer only two tools, find_tools and call_tool, however many operations "
                "there are.",
            ),
        ] = False,
        reload: ReloadFlag = False,
        print_config: Annotated[
            bool,
            typer.Option(
                "--print-config",
                help="Print the entry for an MCP client's configuration file, and exit.",
            ),
        ] = False,
        client: Annotated[
            Client | None,
            typer.Option(
                metavar="NAME",
                help=f"The client that --print-config writes for: {listed(get_args(Client))}.",
            ),
        ] = None,
        http: Annotated[
            bool,
            typer.Option(
                "--http",
                help="Serve Streamable HTTP at /mcp. Clients need the bearer token in "
                f"{variable}. If that is not set, a random token is printed.",
            ),
        ] = False,
        host: HostOption = _DEFAULT_HOST,
        port: PortOption = _DEFAULT_PORT,
        allow_host: AllowHostOption = None,
        no_auth: Annotated[
            bool,
            typer.Option(
                "--no-auth", help="Require no token. This is allowed only on a loopback address."
            ),
        ] = False,
    ) -> None:
        """Serve the permitted operations to an MCP client.

        By default the server speaks on standard input and output, and the client
        starts it. Use --print-config to set the client up. The options --host,
        --port, --allow-host and --no-auth apply only with --http.

        This command needs the mcp extra.
        """
        _check_usage(context)
        with command(app) as output:
            require_sdk()
            if print_config and http:
                output.line(_http_config(app, client, host, port, no_auth))
            elif print_config:
                output.line(_stdio_config(app, client, context, document, search, reload))
            elif http:
                workbench = _open(app, document, reload)
                _serve_http(workbench, host, port, allow_host or [], no_auth, search)
            else:
                _serve_stdio(app, document, reload, search, output)


def _check_usage(context: typer.Context) -> None:
    given = context.params
    for name in _HTTP_ONLY:
        source = context.get_parameter_source(name)
        if not given["http"] and source and source.name != "DEFAULT":
            option = "--" + name.replace("_", "-")
            raise typer.BadParameter("It applies to HTTP only. Add --http.", param_hint=option)
    if given["client"] and not given["print_config"]:
        raise typer.BadParameter(
            "It applies to a configuration only. Add --print-config.", param_hint="--client"
        )
    if given["client"] == "claude-desktop" and given["http"]:
        raise typer.BadParameter(
            "Claude Desktop's file holds only servers that it starts. Leave out --http.",
            param_hint="--client",
        )
    if given["print_config"] and given["port"] == 0:
        raise typer.BadParameter("A client needs a fixed port, not 0.", param_hint="--port")
    if given["no_auth"]:
        try:
            require_loopback(given["host"])
        except PluginError as error:
            raise typer.BadParameter(str(error), param_hint="--no-auth") from None


def _open(app: Application, document: Path | None, reload: bool) -> "AsyncWorkbench":
    from plughost.sdk._async_workbench import AsyncWorkbench

    return AsyncWorkbench.open(document, app=app, reload=reload)


def _serve_stdio(
    app: Application, document: Path | None, reload: bool, search: bool, output: Output
) -> None:
    import asyncio

    from plughost.mcp._stdio import serve_pipes

    incoming = take_stdin()
    if is_terminal(incoming):
        note("Waiting for an MCP client on standard input. To set one up, use --print-config.")

    async def serve() -> None:
        async with _open(app, document, reload) as workbench:
            _report_broken_plugins(workbench)
            await serve_pipes(workbench, incoming, output.stream.buffer, search=search)

    asyncio.run(serve())


def _serve_http(
    workbench: "AsyncWorkbench", host: str, port: int, names: list[str], no_auth: bool, search: bool
) -> None:
    import asyncio

    identity = workbench.app._identity
    token = None if no_auth else access_token(identity)

    def announce(url: str) -> None:
        _report_broken_plugins(workbench)
        if token is None:
            note("No token is needed: every user and program on this machine can call.")
        elif token.generated:
            note(f"Bearer token: {token.value} (set {identity.variable('TOKEN')} to choose it)")
        note(f"Serving MCP at {url}")

    serving = serve_http(
        workbench,
        token=token.value if token else None,
        host=host,
        port=port,
        allow_hosts=names,
        search=search,
        on_ready=announce,
    )
    asyncio.run(serving)


def _report_broken_plugins(workbench: "AsyncWorkbench") -> None:
    """Say in the client's log why tools are missing, since its list of tools cannot."""
    for plugin in workbench.plugins():
        if plugin.broken:
            note(f"The plugin {plugin.name!r} is not offered: {plugin.error} {plugin.hint or ''}")
    if not workbench.tools(permitted_only=True):
        listing = workbench.app._identity.command("plugins", "list")
        note(f"There are no operations to offer. To see why, run: {listing}")


def _stdio_config(
    app: Application,
    client: Client | None,
    context: typer.Context,
    document: Path | None,
    search: bool,
    reload: bool,
) -> str:
    # An application may have mounted these commands under others of its own.
    words: list[str] = []
    level: Any = context
    while level.parent:
        words.insert(0, level.info_name)
        level = level.parent
    if document:
        path = expand_home(document).absolute()
        if not path.exists():
            raise FileNotFoundError(f"Cannot open {path}: there is no such file. Check the path.")
        words += ["--open", str(path)]
    words += ["--search"] * search + ["--reload"] * reload
    allowed: list[PluginSettings] = []
    with suppress(PluginError):  # the server reports broken settings when it starts
        settings = app._home().settings()
        allowed = [settings.plugin(name) for name in settings.allow]
    if variables := sorted(
        {one["env"] for own in allowed for one in own.references if "env" in one}
    ):
        note(
            f"Note: your plugins read {listed(variables, 20)} from the environment, which a client "
            "does not pass on. Add each to the entry's env, or keep it in a file and use "
            '{ file = "PATH" } in the settings.'
        )
    needs_path = any(own.mcp and own.mcp.command and not own.distribution for own in allowed)
    return stdio_config(app._identity, words, client, needs_path=needs_path)


def _http_config(
    app: Application, client: Client | None, host: str, port: int, no_auth: bool
) -> str:
    from plughost._http.listening import url_for
    from plughost.mcp._http import PATH

    return http_config(app._identity, url_for(host, port) + PATH, client, needs_token=not no_auth)
