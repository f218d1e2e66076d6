"""An entry of `hosts`: a name, a wildcard or an address, with or without a port."""

import re
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from typing import NamedTuple

WEB_PORTS = (80, 443)

# No last label is a number, since resolvers read a name such as 127.1 or 0x7f000001 as an address.
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*(?!(\d+|0x[0-9a-f]*)$)[a-z0-9_-]{1,63}")
_LONGEST_NAME = 253
# Python encodes these by the older standard, and so would name another domain than clients do.
_DISPUTED = frozenset("ßẞς\u200c\u200d")
_WITH_PORT = re.compile(r"(?:\[(?P<ipv6>.*:.*)\]|(?P<name>[^:]*))(?::(?P<port>[0-9]{1,5}))?")


class Endpoint(NamedTuple):
    host: str
    """In the form that `canonical` gives. In an entry of `hosts`, it may start with `*.`."""
    port: int | None = None

    @property
    def ports(self) -> tuple[int, ...]:
        return WEB_PORTS if self.port is None else (self.port,)

    def covers(self, other: "Endpoint") -> bool:
        """If `other` has no port, as in a look-up, only its host counts."""
        is_below = self.host.startswith("*.") and other.host.endswith(self.host[1:])
        return (is_below or other.host == self.host) and other.port in (None, *self.ports)

    def as_entry(self) -> str:
        """The shortest entry of `hosts` that covers it."""
        return str(Endpoint(self.host) if self.port in WEB_PORTS else self)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"


def parse_endpoint(text: str) -> Endpoint:
    """Read `HOST` or `HOST:PORT`, or raise `ValueError`."""
    if not (parts := _WITH_PORT.fullmatch(text)):
        return Endpoint(canonical(text))  # an IPv6 address without brackets
    port = int(parts["port"]) if parts["port"] else None
    if port is not None and not 0 < port < 2**16:
        raise ValueError(f"{port} is not a port")
    return Endpoint(canonical(parts["ipv6"] or parts["name"]), port)


def parse_entry(text: str) -> Endpoint:
    """`parse_endpoint`, which also takes a name that starts with `*.`."""
    text = text.strip()
    endpoint = parse_endpoint(text.removeprefix("*."))
    if not text.startswith("*."):
        return endpoint
    if is_address(endpoint.host):
        raise ValueError("only a name can have a wildcard")
    return Endpoint(f"*.{endpoint.host}", endpoint.port)


def is_entry(text: object) -> bool:
    with suppress(ValueError):
        return isinstance(text, str) and bool(parse_entry(text))
    return False


def canonical(host: str) -> str:
    """One spelling for each name and each address. It raises `ValueError` for anything else."""
    if "%" not in host and is_address(host):
        address = ip_address(host)
        return str((isinstance(address, IPv6Address) and address.ipv4_mapped) or address)
    if not _DISPUTED.isdisjoint(host):
        raise ValueError(f"{host!r} must be written in its xn-- form")
    name = host.encode("idna").decode().lower().removesuffix(".")
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise ValueError(f"{host!r} is neither a host name nor an address")
    return name


def is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False
