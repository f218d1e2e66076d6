"""A name server for one plugin, over TCP. It gives the addresses of listed names (RFC 1035)."""

import asyncio
import socket
import struct
from ipaddress import ip_address

from plughost._engine.base.hosts import canonical
from plughost._engine.runtimes.sandbox.gateway.destinations import Destinations, Refused

_HEADER, _QUESTION_END, _RECORD = struct.Struct("!6H"), struct.Struct("!HH"), struct.Struct("!3HIH")
_RESPONSE_FLAGS, _SERVER_FAILURE, _NO_SUCH_NAME = 0x8180, 2, 3
_SIZE_BY_TYPE = {1: 4, 28: 16}  # A and AAAA
_INTERNET, _NAME_OF_QUESTION = 1, 0xC000 | _HEADER.size
_MOST_ANSWERS = 64


async def serve_names(
    destinations: Destinations, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    last: tuple[str, int, list[str]] | None = None
    while True:
        query = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
        name, kind, question = _question_in(query)
        code, addresses = _NO_SUCH_NAME, list[str]()
        if kind in _SIZE_BY_TYPE:
            # A client asks for both kinds of address, one after the other.
            if last is None or last[0] != name:
                last = name, *await asyncio.to_thread(_look_up, destinations, name)
            _, code, addresses = last
        packed = (ip_address(address).packed for address in addresses[:_MOST_ANSWERS])
        records = [
            _RECORD.pack(_NAME_OF_QUESTION, kind, _INTERNET, 0, len(address)) + address
            for address in packed
            if len(address) == _SIZE_BY_TYPE[kind]
        ]
        number = int.from_bytes(query[:2])
        header = _HEADER.pack(number, _RESPONSE_FLAGS | code, 1, len(records), 0, 0)
        response = b"".join([header, question, *records])
        writer.write(len(response).to_bytes(2) + response)
        await writer.drain()


def _question_in(query: bytes) -> tuple[str, int, bytes]:
    """Its name, its type and all of its bytes. A query that is cut short raises."""
    labels, at = [], _HEADER.size
    while size := query[at]:
        labels.append(query[at + 1 : at + 1 + size].decode("latin-1"))
        at += 1 + size
    kind, _ = _QUESTION_END.unpack_from(query, at + 1)
    return ".".join(labels), kind, query[_HEADER.size : at + 1 + _QUESTION_END.size]


def _look_up(destinations: Destinations, name: str) -> tuple[int, list[str]]:
    try:
        return 0, destinations.look_up(canonical(name))
    except (Refused, ValueError):
        return _NO_SUCH_NAME, []
    except OSError as error:
        return _NO_SUCH_NAME if error.errno == socket.EAI_NONAME else _SERVER_FAILURE, []
