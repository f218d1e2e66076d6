"""Which hosts and addresses a plugin may reach. The methods block, and suit any thread."""

import errno
import socket
import threading
from collections.abc import Callable
from ipaddress import IPv6Address, ip_address, ip_network
from typing import NoReturn

from plughost._engine.base.hosts import Endpoint, canonical, is_address, parse_entry

_MOST_ADDRESSES = 10_000
_NAT64 = ip_network("64:ff9b::/96")
# These lead into the local network too, though not every Python says so.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "::/8", "2002::/16", "fec0::/10")))

Report = Callable[[Endpoint, str | None], None]
"""Takes what was refused and, if its name is listed, the address that is not."""


class Refused(PermissionError):
    pass


def is_public(host: str) -> bool:
    address = ip_address(host)
    if isinstance(address, IPv6Address) and address in _NAT64:
        address = ip_address(address.packed[-4:])
    is_local = address.is_multicast or any(address in network for network in _NOT_PUBLIC)
    return address.is_global and not is_local


def resolve(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(canonical(str(one[4][0]).partition("%")[0]) for one in found))


class Destinations:
    def __init__(self, hosts: list[str] | None, report: Report) -> None:
        self._entries = None if hosts is None else [parse_entry(host) for host in hosts]
        self._report = report
        self._lock = threading.Lock()
        self._names: dict[Endpoint, str] = {}
        """The listed name that was last looked up with each address, alone and with each port."""

    def look_up(self, name: str) -> list[str]:
        """The addresses of a listed name. No other name is ever sent to a resolver."""
        wanted = Endpoint(name)
        entries = [entry for entry in self._entries or () if entry.covers(wanted)]
        if not entries and name == socket.gethostname().lower():
            return ["127.0.0.1"]  # git, for one, asks only to learn the machine's full name
        if not entries:
            self._refuse(wanted)
        ports = [port for entry in entries for port in entry.ports]
        usable = self._usable(Endpoint(name, entries[0].port), ports)
        with self._lock:
            for key in (Endpoint(address, port) for address in usable for port in (None, *ports)):
                self._names.pop(key, None)
                self._names[key] = name
            while len(self._names) > _MOST_ADDRESSES:
                del self._names[next(iter(self._names))]
        return usable

    def admit(self, target: Endpoint) -> None:
        """Refuse a direct connection, unless its address is listed or a listed name has it."""
        if self.is_listed(target):
            return
        if name := self._names.get(target):
            if not is_public(target.host):
                self._refuse(Endpoint(name, target.port), target.host)
        elif is_public(target.host):
            self._refuse(Endpoint(self._names.get(Endpoint(target.host), target.host), target.port))
        else:
            self._refuse(target)

    def route(self, target: Endpoint) -> list[str]:
        """The addresses at which to reach it. Connect to these, with no second look-up."""
        assert target.port is not None
        if not self.is_listed(target):
            self._refuse(target)
        if self._entries is None or is_address(target.host):
            return [target.host]
        return self._usable(target, [target.port])

    def _usable(self, target: Endpoint, ports: list[int]) -> list[str]:
        addresses = resolve(target.host)
        usable = [
            address
            for address in addresses
            if is_public(address) or any(self.is_listed(Endpoint(address, p)) for p in ports)
        ]
        return usable or self._refuse(target, min(addresses, key=lambda one: ":" in one))

    def is_listed(self, target: Endpoint) -> bool:
        return self._entries is None or any(entry.covers(target) for entry in self._entries)

    def _refuse(self, target: Endpoint, address: str | None = None) -> NoReturn:
        self._report(target, address)
        raise Refused(errno.EPERM, f"The plugin's sandbox refused a connection to {target}.")
