"""Unix sockets between a plugin's own processes, as a `multiprocessing` manager needs.

The plugin never holds one that it could connect by itself. It gets half of a dead pair, and the
supervisor swaps that for a socket which already listens or is already connected.
"""

import errno
import os
import socket
import stat
from typing import NamedTuple

from plughost._engine.runtimes.sandbox.kernel import AT_FDCWD, closing, path_of
from plughost._engine.runtimes.sandbox.paths import is_within
from plughost._engine.runtimes.sandbox.supervisor.requests import Request, failure

_MOST_SERVERS = 256


class _Server(NamedTuple):
    path: bytes
    """The one that the plugin asked for."""
    name: bytes
    """The one that getsockname gives."""
    file: int
    inode: int


class UnixSockets:
    def __init__(self, scratch: str, host_cache: str) -> None:
        self._scratch = scratch
        self._host_cache = host_cache
        self._servers: list[_Server] = []

    def create(self, request: Request, flags: int) -> None:
        ours, theirs = socket.socketpair(type=socket.SOCK_STREAM | flags & os.O_NONBLOCK)
        with ours, theirs:
            request.succeed_with(theirs.fileno(), flags)

    def bind(self, request: Request, descriptor: int, path: bytes) -> None:
        folder, name = os.path.split(path)
        with closing(request.open_path(AT_FDCWD, folder or b".")) as parent:
            if not name or not is_within(os.readlink(path_of(parent)), [self._scratch]):
                raise failure(errno.EPERM)
            try:
                # Only a token, for the plugin to find and to remove. It could put any socket of
                # a `write` path in this place, so nothing ever connects to what lies here.
                os.mknod(name, stat.S_IFSOCK | 0o700, dir_fd=parent)
            except FileExistsError:
                raise failure(errno.EADDRINUSE) from None
        with socket.socket(socket.AF_UNIX) as server:
            self._servers.insert(0, self._listen(server, path))
            _swap(request, descriptor, server)
        if len(self._servers) > _MOST_SERVERS:
            os.close(self._servers.pop().file)

    def connect(self, request: Request, descriptor: int, path: bytes) -> None:
        server = next((one for one in self._servers if path in (one.path, one.name)), None)
        if server is None:
            if path:  # a program may wait for its server by trying until the file is there
                os.close(request.open_path(AT_FDCWD, path))
            raise failure(errno.EPERM)
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
            client.connect(path_of(server.file))
            _swap(request, descriptor, client)

    def is_listening(self, inode: int) -> bool:
        return any(server.inode == inode for server in self._servers)

    def _listen(self, server: socket.socket, path: bytes) -> _Server:
        """In a folder that no plugin can reach, and there only until a handle on it is open."""
        inode = os.fstat(server.fileno()).st_ino
        os.makedirs(self._host_cache, 0o700, exist_ok=True)
        with closing(os.open(self._host_cache, os.O_PATH)) as folder:
            name = f"{path_of(folder)}/socket-{os.getpid()}-{inode}"
            server.bind(name)
            try:
                file = os.open(name, os.O_PATH)
            finally:
                os.unlink(name)
        server.listen(socket.SOMAXCONN)
        return _Server(path, name.encode(), file, inode)


def _swap(request: Request, descriptor: int, replacement: socket.socket) -> None:
    flags = int(request.field(f"fdinfo/{descriptor}", "flags"), 8)
    replacement.setblocking(not flags & os.O_NONBLOCK)
    request.replace(descriptor, replacement.fileno(), flags)
    request.succeed()
