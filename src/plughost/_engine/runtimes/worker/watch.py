"""Who waits for a socket's next bytes: its event loop, or for a moment a guest. Linux only."""

import asyncio
import select
import socket
from collections.abc import Callable
from contextvars import Context
from typing import Any

from plughost._engine.base.guests import PATIENCE_SECONDS

_linux: Any = select


class Watch:
    """The loop watches the socket through an epoll of this one's, from which it can be taken out.

    Unlike pausing the socket's transport, that is one system call, and works from any thread.
    """

    def __init__(self, connection: socket.socket, read: Callable[[], None]) -> None:
        self.has_guest = False
        self._socket = connection.fileno()
        self._loop = asyncio.get_running_loop()
        self._for_loop, self._for_guest = _linux.epoll(1), _linux.poll()
        self._for_loop.register(self._socket, _linux.EPOLLIN)
        self._for_guest.register(self._socket, _linux.POLLIN)
        # Or the reader would keep the context of the first guest for good.
        Context().run(self._loop.add_reader, self._for_loop.fileno(), read)

    def take(self) -> None:
        """Let the loop sleep through what arrives. Only for one guest at a time."""
        self.has_guest = True
        self._for_loop.modify(self._socket, 0)

    def give_back(self) -> None:
        if not self._for_loop.closed:
            self._for_loop.modify(self._socket, _linux.EPOLLIN)
        self.has_guest = False

    def wait(self, done: Callable[[], object] = bool) -> None:
        self._for_guest.poll(PATIENCE_SECONDS * 1000)
        done()

    def close(self) -> None:
        self._loop.remove_reader(self._for_loop.fileno())
        self._for_loop.close()
