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
    """The console as an ASGI app, which may be mounted under a prefix. The workbench must be open.

    The app has a lifespan, which must be running, on the workbench's loop. A browser is let in by
    the app's address followed by `/#token=TOKEN`.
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
    """Serve the console until SIGINT or SIGTERM. The workbench is entered here, and closed.

    Without `token`, it is the application's `NAME_TOKEN` variable, or else random. `on_ready` gets
    the link that opens the console.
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
