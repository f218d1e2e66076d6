"""The gateway's threads, and its line to the host."""

import asyncio
import errno
import json
import re
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from plughost._engine.base.hosts import Endpoint, canonical
from plughost._engine.runtimes.sandbox.addresses import NAME_SERVER, PROXY
from plughost._engine.runtimes.sandbox.gateway.destinations import Destinations
from plughost._engine.runtimes.sandbox.gateway.dns import serve_names
from plughost._engine.runtimes.sandbox.gateway.proxy import Proxy
from plughost._engine.runtimes.sandbox.gateway.upstream import BUFFER_BYTES

Service = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_MOST_THREADS = 256
_SECONDS_TO_PAIR = 10


class Gateway:
    def __init__(self, hosts: list[str] | None, host: socket.socket) -> None:
        self._host = host.makefile("rwb")
        self._reporting = threading.Lock()
        self._destinations = destinations = Destinations(hosts, self._report)
        # They come only now, since the worker is a fork, and has all that came before.
        upstreams = json.loads(self._host.readline())
        self._services: dict[Endpoint, Service] = {
            Endpoint(*PROXY): Proxy(destinations, upstreams).serve
        }
        for server in _name_servers() if hosts is not None else ():
            if server == Endpoint(*NAME_SERVER) or not destinations.is_listed(server):
                self._services[server] = partial(serve_names, destinations)
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def is_own(self, address: tuple[str, int]) -> bool:
        return _endpoint(address) in self._services

    def connect(
        self,
        connection: socket.socket,
        address: tuple[str, int],
        answer: Callable[[int], None],
        on_connected: Callable[[], None],
    ) -> None:
        def finish() -> None:
            with connection, suppress(OSError):
                connection.getpeername()  # to ask for its error would take that from the plugin
                on_connected()

        def finish_waiting() -> None:
            self._loop.remove_writer(connection)
            finish()

        def work() -> None:
            try:
                error = self._connect(connection, address)
            except OSError as failure:
                error = failure.errno or errno.EINVAL
            if error == errno.EINPROGRESS:
                self._loop.call_soon_threadsafe(self._loop.add_writer, connection, finish_waiting)
            else:
                finish()
            answer(error)

        # The plugin decides whether its socket blocks, and can change that at any moment.
        self._threads.submit(work)

    def _connect(self, connection: socket.socket, address: tuple[str, int]) -> int:
        if (":" in address[0]) != (connection.family == socket.AF_INET6):
            return errno.EAFNOSUPPORT
        if not (service := self._services.get(target := _endpoint(address))):
            self._destinations.admit(target)
            return connection.connect_ex(address)
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(_SECONDS_TO_PAIR)
            loopback = "::ffff:127.0.0.1" if ":" in address[0] else "127.0.0.1"
            error = connection.connect_ex((loopback, server.getsockname()[1]))
            while error in (0, errno.EINPROGRESS):
                ours, peer = server.accept()
                if _endpoint(peer) == _endpoint(connection.getsockname()):
                    self._loop.call_soon_threadsafe(self._start, service, ours)
                    break
                ours.close()  # a stranger has found the port
        return error

    def _start(self, service: Service, connection: socket.socket) -> None:
        self._tasks.add(task := self._loop.create_task(_serve(service, connection)))
        task.add_done_callback(self._tasks.discard)

    def _report(self, target: Endpoint, address: str | None) -> None:
        """Wait until the host has it, so that it knows before the plugin's call can fail."""
        with self._reporting:
            self._host.write(json.dumps([*target, address]).encode() + b"\n")
            self._host.flush()
            self._host.readline()


async def _serve(service: Service, connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    reader, writer = await asyncio.open_connection(sock=connection, limit=BUFFER_BYTES)
    # Whatever the plugin sends, only this connection ends.
    with suppress(Exception):
        await service(reader, writer)
    writer.close()


def _name_servers() -> Iterator[Endpoint]:
    """The system's too, which the C library asks if the plugin has been granted their list."""
    yield Endpoint(*NAME_SERVER)
    with suppress(OSError, ValueError), open("/etc/resolv.conf", encoding="latin-1") as file:
        for address in re.findall(r"(?m)^nameserver\s+([^\s%]+)", file.read()):
            yield _endpoint((address, NAME_SERVER[1]))


def _endpoint(address: tuple[str, int]) -> Endpoint:
    return Endpoint(canonical(address[0]), address[1])
