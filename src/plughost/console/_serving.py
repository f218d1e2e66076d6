"""The public ways to serve. The web framework is imported only when one is used."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote

from plughost._engine.base.extras import require_extra
from plughost._http.guard import access_token

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from plughost.sdk._async_workbench import AsyncWorkbench

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8780


def require_console() -> None:
    require_extra("console", "The web console")


def console_app(
    workbench: "AsyncWorkbench", *, token: str, allow_hosts: Iterable[str] = ()
) -> "Starlette":
    """Return the console as a Starlette app, which may be mounted under a prefix.

    Run the app and its lifespan on the workbench's event loop. To open the console, add
    `/#token=TOKEN` to the app's address. An open stream keeps your server from stopping, so set a
    limit such as uvicorn's `timeout_graceful_shutdown`.

    Args:
        workbench: An open workbench. The app does not close it.
        token: The bearer token that the page and other clients must send.
        allow_hosts: More names to accept in the `Host` header, besides the loopback names.

    Raises:
        ValueError: If the token is empty.
    """
    require_console()
    from plughost.console._app import Console

    return Console(workbench, token, allow_hosts).app


async def serve_console(
    workbench: "AsyncWorkbench",
    *,
    token: str | None = None,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    allow_hosts: Iterable[str] = (),
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve the console until SIGINT or SIGTERM, as the `serve` command does.

    Args:
        workbench: The result of `AsyncWorkbench.open(...)`, not yet entered. This function enters
            it, and closes it at the end.
        token: The bearer token. By default it is the value of `PLUGHOST_TOKEN` (`ACME_TOKEN` for
            an application named `acme`), or a random one if that variable is not set.
        host: The address to listen on.
        port: The port to listen on, or 0 for any free port.
        allow_hosts: More names to accept in the `Host` header, besides loopback and `host`.
        on_ready: A function that receives the link to the console. The link contains the token.

    Raises:
        PluginError: With the code `cannot_listen` if the port cannot be opened, or
            `invalid_token` if the variable's value cannot be sent in an HTTP header.
    """
    require_console()
    from plughost._http.listening import bind, run_server, url_of
    from plughost.console._app import Console

    if token is None:
        token = access_token(workbench.app._identity).value
    with bind(host, port) as listener:
        # A browser never sends the fragment, so the token reaches no proxy's log.
        link = f"{url_of(listener)}/#token={quote(token, safe='')}"
        async with workbench:
            console = Console(workbench, token, (host, *allow_hosts))
            await run_server(
                console.app,
                listener,
                on_ready=lambda: on_ready(link),
                on_stop=console.end_streams,
                grace=workbench._host.settings.limits.timeout + 1,
            )
