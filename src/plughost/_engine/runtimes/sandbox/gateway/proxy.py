"""An HTTP proxy for one plugin. HTTPS passes through a tunnel, unread."""

import asyncio
import socket
from urllib.parse import urlsplit

import h11

from plughost._engine.base.hosts import Endpoint, parse_endpoint
from plughost._engine.runtimes.sandbox.gateway.destinations import Destinations, Refused
from plughost._engine.runtimes.sandbox.gateway.relay import relay
from plughost._engine.runtimes.sandbox.gateway.upstream import (
    BUFFER_BYTES,
    Streams,
    Upstream,
    open_direct,
)

# After an upgrade, the user's proxy would get bytes that were never judged.
_NOT_PASSED_ON = {b"host", b"proxy-authorization", b"proxy-connection", b"upgrade"}
# With these, the password could come back, or go on to the host.
_METHODS_NOT_PASSED_ON = (b"TRACE", b"TRACK", b"CONNECT")
_LONGEST_ERROR_PAGE = 8 * 1024 * 1024


class _Peer:
    """One side of an HTTP/1.1 connection."""

    def __init__(self, role: type[h11.CLIENT] | type[h11.SERVER], streams: Streams) -> None:
        self.http = h11.Connection(role)
        self.reader, self.writer = streams

    async def receive(self) -> h11.Event:
        while not isinstance(event := self.http.next_event(), h11.Event):
            self.http.receive_data(await self.reader.read(BUFFER_BYTES))
        return event

    async def send(self, event: h11.Event) -> None:
        if isinstance(event, h11.Response | h11.InformationalResponse):  # it may be HTTP/1.0
            kind, status = type(event), event.status_code
            event = kind(status_code=status, headers=event.headers, reason=event.reason)
        self.writer.write(self.http.send(event) or b"")
        await self.writer.drain()

    def start_next_cycle(self) -> bool:
        is_reusable = self.http.our_state is self.http.their_state is h11.DONE
        if is_reusable:
            self.http.start_next_cycle()
        return is_reusable


class Proxy:
    def __init__(self, destinations: Destinations, upstreams: dict[str, str]) -> None:
        """`upstreams` are the user's own proxies, by the scheme that they are for."""
        self._destinations = destinations
        self._upstreams = {scheme: Upstream.at(url) for scheme, url in upstreams.items()}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = _Peer(h11.SERVER, (reader, writer))
        servers: dict[Endpoint, _Peer] = {}  # only the last one, which the next request may reuse
        try:
            while isinstance(request := await client.receive(), h11.Request):
                if request.method == b"CONNECT":
                    return await self._tunnel(client, request)
                await self._forward(client, request, servers)
                if not client.start_next_cycle():
                    break
        except Refused as refusal:
            # Not a status, which a client would take for the host's own answer, and go on.
            writer.write(f"{refusal.strerror}\r\n".encode())
        except (OSError, EOFError, ValueError, h11.ProtocolError) as error:
            if client.http.our_state is h11.SEND_RESPONSE:
                # A library's error may quote what was sent, and so the password.
                reason = str(error) if isinstance(error, OSError) else type(error).__name__
                writer.write(f"HTTP/1.1 502 {reason!a}\r\nContent-Length: 0\r\n\r\n".encode())
        finally:
            for server in servers.values():
                server.writer.close()
        return None

    async def _tunnel(self, client: _Peer, request: h11.Request) -> None:
        target = parse_endpoint(request.target.decode())
        target, upstream = Endpoint(target.host, target.port or 443), self._upstreams.get("https")
        addresses = await self._route(target, upstream)
        await client.receive()
        opening = upstream.open_tunnel(target) if upstream else open_direct(addresses, target.port)
        server = await opening
        await client.send(h11.Response(status_code=200, headers=[], reason=b"Connected"))
        server[1].write(client.http.trailing_data[0])
        await relay((client.reader, client.writer), server)

    async def _forward(
        self, client: _Peer, request: h11.Request, servers: dict[Endpoint, _Peer]
    ) -> None:
        """Each request is judged and written anew, so that none can hide behind another."""
        url, upstream = urlsplit(request.target.decode()), self._upstreams.get("http")
        if url.scheme != "http" or request.method.upper() in _METHODS_NOT_PASSED_ON:
            raise ConnectionError("this proxy does not pass on such a request")
        named = parse_endpoint(url.netloc.rpartition("@")[2])
        target = Endpoint(named.host, named.port or 80)
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        # With two ways to tell where the body ends, the next proxy might choose the other.
        is_chunked = any(name == b"transfer-encoding" for name, _ in request.headers)
        dropped = _NOT_PASSED_ON | {b"content-length"} if is_chunked else _NOT_PASSED_ON
        if upstream and upstream.headers:  # an error page must come in a form that can be checked
            dropped = dropped | {b"accept-encoding"}
        headers = [(b"Host", str(named).encode())]
        headers += [one for one in request.headers.raw_items() if one[0].lower() not in dropped]
        if upstream and upstream.speaks_http:
            path, headers = f"http://{named}{path}", headers + upstream.headers

        if target not in servers or servers[target].reader.at_eof():
            addresses = await self._route(target, upstream)
            while servers:
                servers.popitem()[1].writer.close()
            if upstream is None:
                opening = open_direct(addresses, target.port)
            else:
                opening = upstream.open() if upstream.speaks_http else upstream.open_tunnel(target)
            servers[target] = _Peer(h11.CLIENT, await opening)
        server = servers[target]
        await server.send(h11.Request(method=request.method, target=path, headers=headers))
        # Side by side, since a server may answer before it has the body, or ask for the body.
        upload = asyncio.create_task(_pass_body(client, server))
        try:
            await _pass_response(server, client, upstream)
        finally:
            upload.cancel()
            await asyncio.gather(upload, return_exceptions=True)
        if not server.start_next_cycle():
            servers.pop(target).writer.close()

    async def _route(self, target: Endpoint, upstream: Upstream | None) -> list[str]:
        try:
            return await asyncio.to_thread(self._destinations.route, target)
        except socket.gaierror:
            if upstream is None:
                raise
            return []  # in some networks, only the proxy can look a name up


async def _pass_body(source: _Peer, sink: _Peer) -> None:
    event = None
    while not isinstance(event, h11.EndOfMessage):
        await sink.send(event := await source.receive())


async def _pass_response(server: _Peer, client: _Peer, upstream: Upstream | None) -> None:
    while isinstance(head := await server.receive(), h11.InformationalResponse):
        await client.send(head)
    if not isinstance(head, h11.Response):
        raise ConnectionError("the connection was closed without an answer")
    if head.status_code < 400 or not (upstream and upstream.headers):
        await client.send(head)
        await _pass_body(server, client)
        return
    # A proxy's error page may quote the request, as Squid's has done. The password itself is not
    # searched for, since a listed host could then learn it from which of its guesses are caught.
    page = bytearray()
    while isinstance(event := await server.receive(), h11.Data):
        page += event.data
        if len(page) > _LONGEST_ERROR_PAGE:
            raise ConnectionError(f"the answer was {head.status_code}, with a page too long")
    whole = b" ".join([head.reason, *(b" ".join(header) for header in head.headers), page]).lower()
    if b"proxy-authorization" in whole or b"content-encoding" in dict(head.headers):
        head, page = h11.Response(status_code=head.status_code, headers=[]), bytearray()
    await client.send(head)
    if page:
        await client.send(h11.Data(data=bytes(page)))
    await client.send(h11.EndOfMessage())
