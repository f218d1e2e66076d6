"""The sandbox's proxy and name server. The resolver and every connection are fakes in memory."""

import asyncio
import io
import re
import socket
import struct
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from itertools import product
from typing import NamedTuple

import idna
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from properties.shared import chunk_sizes, chunks, made_of, mutated, seeded

from plughost._engine.base.hosts import Endpoint, is_entry
from plughost._engine.runtimes.sandbox.gateway import proxy
from plughost._engine.runtimes.sandbox.gateway.destinations import Destinations, Refused
from plughost._engine.runtimes.sandbox.gateway.dns import serve_names
from support.systems import needs_sandbox

pytestmark = needs_sandbox

INSIDE = "inside.a.test"
"""The fake resolver gives it a private address, so it is refused even if it is listed."""
NAMES = [
    "a.test",
    "b.a.test",
    "c.b.a.test",
    "ba.test",
    "a.test.b.test",
    "xn--bcher-kva.test",
    INSIDE,
]
ADDRESSES = ["192.0.2.7", "192.0.2.70", "2001:db8::7"]
PORTS = [80, 443, 8080]
UPSTREAM = "upstream.test"


class Rule(NamedTuple):
    """An entry of `hosts`, and the reference for what it allows."""

    host: str
    port: int | None
    is_wildcard: bool

    def allows(self, host, port):
        own, labels = self.host.split("."), host.split(".")
        is_below = len(labels) > len(own) and labels[-len(own) :] == own
        ports = [self.port] if self.port else [80, 443]
        return (is_below if self.is_wildcard else labels == own) and port in (None, *ports)


def allows(rules, host, port=None):
    return any(rule.allows(host, port) for rule in rules)


@st.composite
def spellings(draw, host):
    """As it may stand before a port."""
    if host in NAMES:
        forms = [host, f"{host}."]
    elif ":" in host:
        forms = [f"[{host}]", f"[{ip_address(host).exploded}]"]
    else:
        mapped = ip_address(f"::ffff:{host}")
        forms = [host, f"[::ffff:{host}]", f"[{mapped.exploded}]"]
    return draw(st.sampled_from([str, str.upper, str.title]))(draw(st.sampled_from(forms)))


@st.composite
def host_lists(draw):
    """The rules, and the same as a user might write them."""
    ports = st.sampled_from([None, None, *PORTS])
    by_name = st.builds(Rule, st.sampled_from(NAMES), ports, st.booleans())
    by_address = st.builds(Rule, st.sampled_from(ADDRESSES), ports, st.just(False))
    rules = draw(st.lists(by_name | by_address, min_size=1, max_size=4))
    entries = []
    for rule in rules:
        host = draw(spellings(rule.host)).replace("XN--BCHER-KVA", "BÜCHER")
        entries.append("*." * rule.is_wildcard + host + (f":{rule.port}" if rule.port else ""))
    return rules, entries


def near(rules):
    """A host and a port. Most are listed, or only just miss."""
    places = list(product(NAMES + ADDRESSES, PORTS))
    listed = [place for place in places if allows(rules, *place)]
    # These would pass a comparison that ignores the port, or where a label or a number ends.
    close = [place for place in places if any(rule.host in place[0] for rule in rules)]
    return st.one_of(*(st.sampled_from(some or places) for some in (listed, listed, close, places)))


class Stream:
    """Both directions of a connection. With no `pieces`, it is a server that accepts everything."""

    def __init__(self, pieces=None):
        self._pieces, self.written = pieces, b""

    async def read(self, size):
        if self._pieces is not None:
            return next(self._pieces, b"")
        await asyncio.sleep(0)  # the request's body is passed on meanwhile
        return b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

    readuntil = read

    def write(self, data):
        self.written += data

    async def drain(self):
        pass

    def at_eof(self):
        return False

    def close(self):
        pass


class Network:
    def __init__(self):
        self.looked_up, self.connections = [], []

    def addresses_of(self, name):
        """They must seem public, or the gateway would refuse them. Nothing is ever sent to one."""
        number = self.looked_up.index(name) + 1
        return ["10.0.0.1"] if name == INSIDE else [f"93.184.215.{number}", f"2606:2800::{number}"]

    def name_of(self, address):
        return next((one for one in self.looked_up if address in self.addresses_of(one)), address)

    def getaddrinfo(self, name, *_, **__):
        self.looked_up.append(name)
        return [(0, 0, 0, "", (address, 0)) for address in self.addresses_of(name)]

    async def open_connection(self, address, port, **_):
        self.connections.append((address, port, stream := Stream()))
        return stream, stream


@contextmanager
def fake_network():
    async def relay(client, server):
        server[1].is_tunnel = True

    async def at_once(function, *arguments):
        return function(*arguments)

    network = Network()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", network.getaddrinfo)
        patch.setattr(socket, "gethostname", lambda: "this-machine.test")
        patch.setattr(asyncio, "open_connection", network.open_connection)
        patch.setattr(asyncio, "to_thread", at_once)
        patch.setattr(proxy, "relay", relay)
        yield network


def requests_in(written):
    """Read what a server got, without h11. Yield each method, target, `Host` and body."""
    file = io.BytesIO(written)
    while line := file.readline():
        method, target = re.fullmatch(rb"(\S+) (\S+) HTTP/1\.1\r\n", line).groups()
        fields = [one[:-2].split(b": ", 1) for one in iter(file.readline, b"\r\n")]
        [host] = [value for name, value in fields if name.lower() == b"host"]
        framing = (b"content-length", b"transfer-encoding")
        [length] = [value for name, value in fields if name.lower() in framing] or [b"0"]
        if length.lower() == b"chunked":
            body = b""
            while size := int(file.readline() or b"0", 16):
                body += file.read(size + 2)[:-2]
            while file.readline().strip():  # the trailers
                pass
        else:
            body = file.read(min(int(length), len(written)))
        yield method, target.decode(), host.decode(), body
        if method == b"CONNECT":
            return


def place_in(authority):
    host, port = re.fullmatch(r"(\[[0-9a-f:]+\]|[a-z0-9_.-]+)(?::(\d+))?", authority).groups()
    return host.strip("[]"), int(port or 80)


def through_the_proxy(rules, entries, content, sizes, has_upstream):
    """Return each host and port that was reached, with the body or None for a tunnel."""
    upstreams = dict.fromkeys(["http", "https"] * has_upstream, f"http://{UPSTREAM}:3128")
    client, reached = Stream(chunks(content, sizes)), []
    with fake_network() as network:
        server = proxy.Proxy(Destinations(entries, lambda *_: None), upstreams)
        asyncio.run(server.serve(client, client))
    assert all(allows(rules, name) for name in network.looked_up)
    for address, port, stream in network.connections:
        place = network.name_of(address), port
        if has_upstream:
            assert place == (UPSTREAM, 3128)
        else:
            assert ip_address(address), "a name would be looked up again"
            assert allows(rules, *place)
            if hasattr(stream, "is_tunnel"):
                reached.append((*place, None))
                continue
        for method, target, host, body in requests_in(stream.written):
            if not has_upstream:
                assert place_in(host) == place
                assert target.startswith("/")
            else:
                assert (
                    target == host if method == b"CONNECT" else target.startswith(f"http://{host}/")
                )
            reached.append((*place_in(host), None if method == b"CONNECT" else body))
    assert all(allows(rules, host, port) and host != INSIDE for host, port, _ in reached)
    return reached


@st.composite
def requests(draw, rules):
    """A valid request, and its host, port and body. Its other parts name another host."""
    host, port = draw(near(rules))
    is_tunnel = draw(st.sampled_from([False, False, True]))
    endings = [f":{port}", f":0{port}"] + [""] * (port == (443 if is_tunnel else 80))
    authority = draw(spellings(host)) + draw(st.sampled_from(endings))
    if is_tunnel:
        return f"CONNECT {authority} HTTP/1.1\r\nHost: other.test\r\n\r\n".encode(), (
            host,
            port,
            None,
        )
    start = draw(st.sampled_from(["http://", "HTTP://", "http://other.test:80@"]))
    path = draw(st.sampled_from(["", "/", "//other.test/", "?@other.test", "#@other.test/"]))
    body = draw(
        st.sampled_from(["", "GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n"])
    )
    chunked = "Transfer-Encoding: chunked\r\n\r\n" + f"{len(body):x}\r\n{body}\r\n" * bool(body)
    framings = [
        f"Content-Length: {len(body)}\r\n\r\n{body}",
        f"{chunked}0\r\n\r\n",
        f"Content-Length: 1\r\n{chunked}0\r\n\r\n",
    ]
    head = f"POST {start}{authority}{path} HTTP/1.1\r\nhOST: other.test\r\n"
    return (head + draw(st.sampled_from(framings))).encode(), (host, port, body.encode())


@seeded
@given(host_lists(), st.data(), chunk_sizes, st.booleans())
def test_a_request_in_any_spelling_reaches_its_host_if_and_only_if_that_is_listed(
    hosts, data, sizes, has_upstream
):
    rules, entries = hosts
    sent, expected = data.draw(st.lists(requests(rules), min_size=1, max_size=3)), []
    for _, (host, port, body) in sent:
        if not allows(rules, host, port) or host == INSIDE:
            break
        expected.append((host, port, body))
        if body is None:
            break

    content = b"".join(request for request, _ in sent)
    assert through_the_proxy(rules, entries, content, sizes, has_upstream) == expected


slips = made_of(
    *rb"@ : . .. / \ # ? % %2e [ ] * *. 0 0x :80 :8080 a.test other.test http:// xn--".split(),
    *(b" ", b"\t", b"\r", b"\n", b"\r\n", b"\0", "。".encode(), b"Host: other.test\r\n"),
    st.binary(max_size=2),
    most=3,
)


@seeded
@given(host_lists(), st.data(), chunk_sizes, st.booleans())
def test_any_bytes_reach_only_listed_hosts_and_name_the_host_that_was_checked(
    hosts, data, sizes, has_upstream
):
    rules, entries = hosts
    valid = st.lists(requests(rules).map(lambda one: one[0]), min_size=1, max_size=2).map(b"".join)
    odd_authority = st.builds(
        lambda form, before, place, after: form % (before + place[0].encode() + after),
        st.sampled_from([b"GET http://%b/ HTTP/1.0\r\n\r\n", b"CONNECT %b HTTP/1.0\r\n\r\n"]),
        slips,
        near(rules),
        slips,
    )
    content = data.draw(mutated(valid, slips) | odd_authority)

    through_the_proxy(rules, entries, content, sizes, has_upstream)


@seeded
@given(host_lists())
@example(([Rule("a.test", None, True)], ["*.a.test"]))
def test_a_list_allows_exactly_the_places_that_its_entries_name(hosts):
    rules, entries = hosts
    destinations = Destinations(entries, None)
    for place in product(NAMES + ADDRESSES, PORTS):
        assert destinations.is_listed(Endpoint(*place)) == allows(rules, *place)


@seeded
@given(st.text("abüéñçж中ßς", min_size=1, max_size=5))
@example("ß")
def test_an_entry_in_unicode_allows_the_name_that_clients_send_or_is_refused(label):
    """The reference is the idna package, with which requests and httpx encode a name."""
    entry = f"{label}.test"
    if is_entry(entry):
        assert Destinations([entry], None).is_listed(Endpoint(idna.encode(entry).decode(), 443))
    else:
        assert set(label) & set("ßς")  # the two standards for such names disagree on these


def query(number, name, kind):
    labels = b"".join(bytes([len(one)]) + one.encode() for one in name.rstrip(".").split("."))
    return struct.pack("!6H", number, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def answers_to(queries, destinations):
    """Return the addresses in each answer, having checked that it repeats its query."""

    async def converse():
        reader = asyncio.StreamReader()
        reader.feed_data(b"".join(len(one).to_bytes(2) + one for one in queries))
        reader.feed_eof()
        # The gateway closes the connection after any of these.
        with suppress(asyncio.IncompleteReadError, IndexError, struct.error):
            await serve_names(destinations, reader, client)

    client, answers = Stream(), []
    asyncio.run(converse())
    file = io.BytesIO(client.written)
    for asked in queries:
        if not (response := file.read(int.from_bytes(file.read(2)))):
            break
        addresses, size = [], 0
        for _ in range(int.from_bytes(response[6:8])):
            size = size or (4 if response[-16:-12] == b"\xc0\x0c\0\1" else 16)
            addresses.insert(0, str(ip_address(response[-size:])))
            response = response[: -size - 12]
        assert response[:2] == asked[:2]
        assert asked[12:].startswith(response[12:])
        answers.append(addresses)
    return answers


def is_admitted(destinations, address, port):
    with suppress(Refused):
        destinations.admit(Endpoint(address, port))
        return True
    return False


@seeded
@given(host_lists(), st.data())
def test_a_name_has_addresses_only_if_it_is_listed_and_they_open_only_its_ports(hosts, data):
    rules, entries = hosts
    names = near(rules).map(lambda place: place[0] if place[0] in NAMES else NAMES[0])
    asked = data.draw(st.lists(st.tuples(names, st.sampled_from([1, 28, 16])), max_size=4))
    queries = [query(n, data.draw(spellings(name)), kind) for n, (name, kind) in enumerate(asked)]
    destinations = Destinations(entries, lambda *_: None)

    with fake_network() as network:
        answers = answers_to(queries, destinations)

    for (name, kind), addresses in zip(asked, answers, strict=True):
        if not allows(rules, name) or name == INSIDE or kind == 16:
            assert addresses == []
            continue
        assert addresses == [network.addresses_of(name)[kind == 28]]
        for port in PORTS:
            assert is_admitted(destinations, addresses[0], port) == allows(rules, name, port)


@seeded
@given(host_lists(), st.data())
def test_whatever_a_query_holds_only_listed_names_reach_the_resolver(hosts, data):
    rules, entries = hosts
    valid = st.builds(lambda place, kind: query(7, place[0], kind), near(rules), st.just(1))
    queries = data.draw(st.lists(mutated(valid, slips) | valid, min_size=1, max_size=3))

    with fake_network() as network:
        answers = answers_to(queries, Destinations(entries, lambda *_: None))

    assert all(allows(rules, name) for name in network.looked_up)
    given_out = {network.name_of(address) for addresses in answers for address in addresses}
    assert given_out <= set(network.looked_up) - {INSIDE}
