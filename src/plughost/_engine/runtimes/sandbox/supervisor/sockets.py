"""Making, binding and connecting sockets.

With `hosts`, the kernel never goes on with one of these calls. The supervisor makes each TCP socket
and keeps a copy of it until it is connected, so that it can connect the plugin's own socket, with
all of its options, to the very address that it has judged.
"""

import errno
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from plughost._engine.runtimes.sandbox.kernel import SOCKET_TYPE_BITS, closing
from plughost._engine.runtimes.sandbox.supervisor.requests import Request, as_int, failure
from plughost._engine.runtimes.sandbox.supervisor.unix_sockets import UnixSockets

_LONGEST_ADDRESS = 128
_MOST_UNCONNECTED = 512
_PLACE_OF_ADDRESS: dict[int, slice] = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}


class Connector(Protocol):
    def is_own(self, address: tuple[str, int]) -> bool:
        """Whether this is the address of one of the gateway's services."""

    def connect(
        self,
        connection: socket.socket,
        address: tuple[str, int],
        answer: Callable[[int], None],
        on_connected: Callable[[], None],
    ) -> None:
        """Connect it if it may go there, and close it. `answer` gets an errno or 0.

        Both functions are called later, on any thread.
        """


class Sockets:
    def __init__(self, unix: UnixSockets, gateway: Connector | None, *, by_host: bool) -> None:
        self._unix = unix
        self._gateway = gateway
        self._by_host = by_host
        self._unconnected: dict[int, socket.socket] = {}
        self._lock = threading.Lock()

    def handlers(self) -> dict[str, Callable[..., None]]:
        return {
            "socket": self._create,
            "bind": self._bind,
            "listen": self._listen,
            "connect": self._connect,
        }

    def _create(self, request: Request, *arguments: int) -> None:
        family, kind, protocol = map(as_int, arguments[:3])
        if family == socket.AF_UNIX:
            return self._unix.create(request, kind)
        if kind & SOCKET_TYPE_BITS != socket.SOCK_STREAM:
            return self._leave_to_kernel(request)
        connection = socket.socket(family, kind, protocol)
        self._keep(connection)
        return request.succeed_with(connection.fileno(), kind)

    def _bind(self, request: Request, descriptor: int, *arguments: int) -> None:
        family, address = self._address(request, *arguments[:2])
        if family == socket.AF_UNIX:
            return self._unix.bind(request, as_int(descriptor), address)
        self._forget(request, descriptor)
        return self._leave_to_kernel(request)

    def _listen(self, request: Request, descriptor: int, *_: int) -> None:
        if not self._unix.is_listening(_inode(request, descriptor)):
            raise failure(errno.EPERM)
        request.succeed()

    def _connect(self, request: Request, descriptor: int, *arguments: int) -> None:
        family, address = self._address(request, *arguments[:2])
        if family == socket.AF_UNIX:
            return self._unix.connect(request, as_int(descriptor), address)
        gateway = self._gateway
        if not (gateway and address and (self._by_host or gateway.is_own(address))):
            self._forget(request, descriptor)
            return self._leave_to_kernel(request)
        with self._lock:
            if not (kept := self._unconnected.get(inode := _inode(request, descriptor))):
                raise failure(errno.EISCONN)
            # Not `kept.dup()`, which would set whether the plugin's socket blocks.
            connection = socket.socket(fileno=os.dup(kept.fileno()))
        return gateway.connect(connection, address, request.answer, partial(self._drop, inode))

    def _leave_to_kernel(self, request: Request) -> None:
        """Without `hosts`, no socket that the plugin can hold leads anywhere forbidden."""
        if self._by_host:
            raise failure(errno.EPERM)
        request.proceed()

    def _address(self, request: Request, pointer: int, size: int) -> tuple[int, Any]:
        """The family, and a path, a host with its port, or None if it cannot be read."""
        try:
            raw = request.memory(pointer, min(max(as_int(size), 0), _LONGEST_ADDRESS))
            family = int.from_bytes(raw[:2], sys.byteorder)
            if family == socket.AF_UNIX:
                return family, raw[2:].partition(b"\0")[0]
            host = socket.inet_ntop(family, raw[_PLACE_OF_ADDRESS[family]])
        except (OSError, KeyError, ValueError):
            return socket.AF_UNSPEC, None
        return family, (host, int.from_bytes(raw[2:4]))

    def _keep(self, connection: socket.socket) -> None:
        with self._lock:
            self._unconnected[os.fstat(connection.fileno()).st_ino] = connection
            if len(self._unconnected) > _MOST_UNCONNECTED:
                self._unconnected.pop(next(iter(self._unconnected))).close()

    def _drop(self, inode: int) -> None:
        """A copy that was kept would hold a port or a connection open after the plugin's close."""
        with self._lock:
            if kept := self._unconnected.pop(inode, None):
                kept.close()

    def _forget(self, request: Request, descriptor: int) -> None:
        if self._unconnected and not self._by_host:
            with suppress(OSError):
                self._drop(_inode(request, descriptor))


def _inode(request: Request, descriptor: int) -> int:
    with closing(request.open_descriptor(as_int(descriptor))) as file:
        return os.fstat(file).st_ino
