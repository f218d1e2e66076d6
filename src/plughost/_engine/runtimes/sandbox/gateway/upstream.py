"""Connections from the gateway: straight to a host, or through the user's own proxy."""

import asyncio
import base64
import socket
from typing import NamedTuple, Self
from urllib.parse import unquote_to_bytes, urlsplit

from plughost._engine.base.hosts import Endpoint

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

BUFFER_BYTES = 256 * 1024
_SECONDS_FOR_EACH_ADDRESS = 10
_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_SOCKS_BY_NAME, _SOCKS_PASSWORD = 3, 2


async def open_direct(addresses: list[str], port: int | None) -> Streams:
    for address in addresses[:-1]:
        try:
            async with asyncio.timeout(_SECONDS_FOR_EACH_ADDRESS):
                return await asyncio.open_connection(address, port, limit=BUFFER_BYTES)
        except OSError:
            continue
    return await asyncio.open_connection(addresses[-1], port, limit=BUFFER_BYTES)


class Upstream(NamedTuple):
    scheme: str
    endpoint: Endpoint
    credentials: tuple[bytes, bytes] | None

    @classmethod
    def at(cls, url: str) -> Self:
        parts = urlsplit(url)
        user, password = (unquote_to_bytes(one or "") for one in (parts.username, parts.password))
        endpoint = Endpoint(parts.hostname or "", parts.port or _PORTS[parts.scheme])
        return cls(parts.scheme, endpoint, (user, password) if user or password else None)

    def __repr__(self) -> str:
        return f"the proxy {self.endpoint}"

    @property
    def speaks_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        if not (self.credentials and self.speaks_http):
            return []
        return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(self.credentials)))]

    async def open(self) -> Streams:
        host, port = self.endpoint
        is_secure = self.scheme == "https"
        return await asyncio.open_connection(host, port, ssl=is_secure, limit=BUFFER_BYTES)

    async def open_tunnel(self, target: Endpoint) -> Streams:
        reader, writer = await self.open()
        try:
            await (self._ask_http if self.speaks_http else self._ask_socks)(reader, writer, target)
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def _ask_http(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, target: Endpoint
    ) -> None:
        authority = str(target).encode()
        headers = (b"%b: %b\r\n" % header for header in [(b"Host", authority), *self.headers])
        writer.write(b"CONNECT %b HTTP/1.1\r\n%b\r\n" % (authority, b"".join(headers)))
        # Nothing else of the answer is passed on: an error page may quote the request's headers.
        status = int((await reader.readuntil(b"\r\n\r\n")).split(None, 2)[1])
        if not 200 <= status < 300:
            raise ConnectionError(f"{self} answered {status}")

    async def _ask_socks(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, target: Endpoint
    ) -> None:
        """RFC 1928, and RFC 1929 for the password."""

        async def ask(message: bytes, good: tuple[int, ...] = (0,)) -> int:
            writer.write(message)
            if (answer := (await reader.readexactly(2))[1]) not in good:
                raise ConnectionError(f"{self} answered {answer}")
            return answer

        def counted(text: bytes) -> bytes:
            return bytes([len(text)]) + text

        methods = (0, _SOCKS_PASSWORD) if self.credentials else (0,)
        if await ask(b"\5" + counted(bytes(methods)), methods) and self.credentials:
            await ask(b"\1" + b"".join(map(counted, self.credentials)))
        if ":" in target.host:
            host = b"\4" + socket.inet_pton(socket.AF_INET6, target.host)
        else:
            host = bytes([_SOCKS_BY_NAME]) + counted(target.host.encode())
        await ask(b"\5\1\0" + host + (target.port or 0).to_bytes(2))
        _, kind, first = await reader.readexactly(3)
        await reader.readexactly({1: 3, _SOCKS_BY_NAME: first}.get(kind, 15) + 2)
