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
    """Serve one MCP client on standard input and output, until it leaves or a signal arrives.

    The protocol takes over both streams for the rest of the process. Anything else that is
    printed goes to standard error, and anything else that reads standard input finds it empty.

    Args:
        workbench: The result of `AsyncWorkbench.open(...)`, not yet entered. This function enters
            it after taking over the streams, and closes it at the end.
        search: Whether to offer only `find_tools` and `call_tool`, for a large catalog.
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
    """Serve MCP over stateless streamable HTTP at `/mcp`, until SIGINT or SIGTERM.

    Args:
        workbench: The result of `AsyncWorkbench.open(...)`, not yet entered. This function enters
            it, and closes it at the end.
        token: The bearer token that clients must send. `None` lets anyone call.
        host: The address to listen on.
        port: The port to listen on, or 0 for any free port.
        allow_hosts: More names to accept in the `Host` header, besides loopback and `host`.
        search: Whether to offer only `find_tools` and `call_tool`, for a large catalog.
        on_ready: A function that receives the URL once the server is listening.

    Raises:
        PluginError: With the code `cannot_listen` if the port cannot be opened, or
            `token_required` if `token` is `None` and `host` is not a loopback address.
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
    """Return the Starlette app that `serve_http` runs, for an ASGI server of your own.

    Run the app and its lifespan on the workbench's event loop. The app answers at `/mcp`, and
    checks the token, `Host`, `Origin` and the size of each request.

    Args:
        workbench: An open workbench. The app does not close it.
        token: The bearer token that clients must send. `None` lets anyone call.
        allow_hosts: More names to accept in the `Host` header, besides the loopback names.
        search: Whether to offer only `find_tools` and `call_tool`, for a large catalog.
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
