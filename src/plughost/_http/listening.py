"""Opening a port and running uvicorn on it."""

import asyncio
import errno
import select
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any

import uvicorn

from plughost._engine.base.sockets import ResettableSocket
from plughost._engine.base.threads import in_thread
from plughost._http.guard import ASGIApp
from plughost._http.signals import stopping_on_signal
from plughost.contract._errors import PluginError

ABORT_ON_SHUTDOWN = "plughost.abort_on_shutdown"
"""An app sets this key in the scope of a stream, so that a stalled reader cannot delay shutdown."""

_SECONDS_FOR_A_REQUEST_TO_ARRIVE = 0.2
_SECONDS_TO_READ_A_STREAMS_END = 2
_SECONDS_IN_ONE_WAIT = 1
_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def bind(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        reason = "there is no such address"
        if isinstance(error, OSError) and not isinstance(error.__context__, socket.gaierror):
            # os.strerror does not know the socket errors of Windows.
            reason = (error.strerror or "").partition(" (while")[0].rstrip(".")
        hint = "Check --host and --port."
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            reason = "the port is already in use"
            hint = "Stop what is using it, or choose another with --port (0 takes a free one)."
        raise PluginError(
            f"Cannot listen on {_authority(host, port)}: {reason}.", hint, code="cannot_listen"
        ) from None
    # Accepted sockets inherit this. Without it, each answer on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    return url_for(*listener.getsockname()[:2])


def url_for(host: str, port: int) -> str:
    """Return the URL, with no path, at which a local client reaches this address."""
    return f"http://{_authority(_LOOPBACK_FOR_WILDCARD.get(host, host), port)}"


def _authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def run_server(
    app: ASGIApp,
    listener: socket.socket,
    *,
    on_ready: Callable[[], object] = lambda: None,
    on_stop: Callable[[], object] = lambda: None,
    grace: float = 5,
) -> None:
    """Serve `app`, with its lifespan, and return after SIGINT or SIGTERM.

    Requests under way get `grace` seconds to finish. `on_stop` is called before that wait, and
    should end the streams that would never finish.
    """
    config = uvicorn.Config(
        app,
        interface="asgi3",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=round(grace),
    )
    await _Server(config, on_ready, on_stop).serve([listener])


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, on_ready: Callable[[], object], on_stop: Callable[[], object]
    ) -> None:
        super().__init__(config)
        self._on_ready = on_ready
        self._on_stop = on_stop
        self._accepting: list[asyncio.Task[None]] = []

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        # uvicorn's own handler raises the signal again, which kills the process before plugins
        # are shut down; and sse-starlette patches it to cut off answers that are under way.
        return stopping_on_signal(lambda: setattr(self, "should_exit", True))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if sys.platform == "win32":
            await super().startup([])
            self._accepting = [asyncio.create_task(self._accept(one)) for one in sockets or ()]
        else:
            await super().startup(sockets)
        try:
            self._on_ready()
        except Exception:
            await self.shutdown(sockets)  # or the lifespan would be cancelled, with tracebacks
            raise

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A load balancer tries elsewhere when a connection is refused, but not once it has sent
        # a POST. So clients that have already connected are served. uvicorn would drop them.
        waiting = [connection for listener in sockets or () for connection in _backlog(listener)]
        for server in self.servers:
            server.close()
        for task in self._accepting:
            task.cancel()
        for connection in waiting:
            await self._take(connection)
        await asyncio.sleep(_SECONDS_FOR_A_REQUEST_TO_ARRIVE)
        self._on_stop()
        dropping = asyncio.create_task(self._drop_streams())
        try:
            await super().shutdown(sockets)
        finally:
            dropping.cancel()

    async def _drop_streams(self) -> None:
        """A connection closes only once all has been sent, which a stalled reader prevents."""
        while True:
            await asyncio.sleep(_SECONDS_TO_READ_A_STREAMS_END)
            for connection in list(self.server_state.connections):
                if ABORT_ON_SHUTDOWN in (getattr(connection, "scope", None) or ()):
                    connection.transport.abort()

    async def _accept(self, listener: socket.socket) -> None:
        """On Windows, asyncio's server stops listening for good if one client resets too early."""
        listener.listen(self.config.backlog)
        listener.setblocking(False)
        while True:
            await in_thread(lambda: select.select([listener], [], [], _SECONDS_IN_ONE_WAIT))
            for connection in _backlog(listener):
                with suppress(OSError):
                    await self._take(ResettableSocket(fileno=connection.detach()))

    async def _take(self, connection: socket.socket) -> None:
        await asyncio.get_running_loop().connect_accepted_socket(self._protocol, connection)

    def _protocol(self) -> Any:
        protocol: Any = self.config.http_protocol_class
        return protocol(self.config, self.server_state, self.lifespan.state)


def _backlog(listener: socket.socket) -> Iterator[socket.socket]:
    with suppress(OSError):
        while True:
            yield listener.accept()[0]
