"""The public ways to serve. The SDK is imported only when one is used."""

import ipaddress
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from plughost._engine.base.extras import require_extra
from plughost.contract._errors import PluginError
from plughost.mcp._wire import take_stdin, take_stdout

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from plughost.sdk._async_workbench import AsyncWorkbench

DEFAULT_PORT = 8765


def require_sdk() -> None:
    require_extra("mcp", "The MCP server")


async def serve_stdio(workbench: "AsyncWorkbench", *, search: bool = False) -> None:
    """Serve one client on standard input and output, until it leaves or a signal comes.

    Pass `AsyncWorkbench.open(...)` as it is. It is entered here, after both streams have been
    taken from the rest of the process for good, and is closed at the end.
    """
    require_sdk()
    from plughost.mcp._stdio import serve_pipes

    incoming, outgoing = take_stdin(), take_stdout()
    async with workbench:
        await serve_pipes(workbench, incoming, outgoing, search=search)


async def serve_http(
    workbench: "AsyncWorkbench",
    *,
    token: str | None,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    allow_hosts: Iterable[str] = (),
    search: bool = False,
    on_ready: Callable[[str], object] = lambda url: None,
) -> None:
    """Serve at `/mcp` until SIGINT or SIGTERM. The workbench is entered here, and closed.

    `token=None` lets anyone call, and is refused except on loopback. `on_ready` gets the URL.
    """
    require_sdk()
    from plughost._http.listening import bind, run_server, url_of
    from plughost.mcp._http import PATH, Endpoint, guarded

    if token is None:
        require_loopback(host)
    with bind(host, port) as listener:
        async with workbench:
            endpoint = Endpoint(workbench, token=token, search=search)
            await run_server(
                guarded(endpoint, token, (host, *allow_hosts)),
                listener,
                on_ready=lambda: on_ready(url_of(listener) + PATH),
                on_stop=endpoint.end_streams,
                grace=workbench._host.settings.limits.timeout + 1,
            )


def http_app(
    workbench: "AsyncWorkbench",
    *,
    token: str | None,
    allow_hosts: Iterable[str] = (),
    search: bool = False,
) -> "Starlette":
    """What `serve_http` serves, for an ASGI server of your own. The workbench must be open.

    The app has a lifespan, which must be running, on the workbench's loop.
    """
    require_sdk()
    from plughost.mcp._http import Endpoint, guarded

    return guarded(Endpoint(workbench, token=token, search=search), token, allow_hosts)


def require_loopback(host: str) -> None:
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = host.lower() == "localhost"
    if not is_loopback:
        raise PluginError(
            f"Serving without a token is allowed on loopback only, and {host!r} is not that.",
            "Use a token, or listen on 127.0.0.1.",
            code="token_required",
        )
