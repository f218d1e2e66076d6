import socket
from contextlib import suppress


class ResettableSocket(socket.socket):
    """On Windows, asyncio would log a connection that its peer has reset, and not close it."""

    def shutdown(self, how: int, /) -> None:
        with suppress(OSError):
            super().shutdown(how)
