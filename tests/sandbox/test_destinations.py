"""The rules of `hosts` by themselves. Nothing here connects."""

import pytest

from plughost._engine.base.hosts import Endpoint, is_entry, parse_entry
from plughost._engine.runtimes.sandbox.gateway import destinations
from plughost._engine.runtimes.sandbox.gateway.destinations import Destinations, Refused

INSIDE = """
    127.0.0.1 127.8.9.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.7.7 100.64.0.1 192.0.0.8
    224.0.0.1 255.255.255.255 ::1 :: fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::
"""


def resolving(monkeypatch, *addresses):
    found = [(0, 0, 0, "", (address, 0)) for address in addresses]
    monkeypatch.setattr(destinations.socket, "getaddrinfo", lambda *_, **__: found)


@pytest.mark.parametrize("address", INSIDE.split())
def test_a_name_that_leads_inside_needs_its_address_listed_with_the_port(monkeypatch, address):
    resolving(monkeypatch, address)
    entry, target, reports = parse_entry(address), Endpoint("a.test", 443), []
    for hosts in (["a.test"], ["a.test", str(Endpoint(entry.host, 8080))]):
        rules = Destinations(hosts, lambda *report: reports.append(report))
        with pytest.raises(Refused):
            rules.route(target)
        with pytest.raises(Refused):
            rules.look_up("a.test")
    assert {address for _, address in reports} == {entry.host}
    assert Destinations(["a.test", address], None).route(target) == [entry.host]


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800:21f::1", "64:ff9b::5db8:d70e"])
def test_an_address_is_open_only_on_the_ports_of_the_name_that_gave_it(monkeypatch, address):
    resolving(monkeypatch, address)
    rules = Destinations(["a.test", "b.test:22"], lambda *_: None)
    with pytest.raises(Refused):
        rules.admit(Endpoint(address, 443))
    assert rules.look_up("a.test") == [address]
    rules.admit(Endpoint(address, 443))
    with pytest.raises(Refused, match=r"a\.test:22"):
        rules.admit(Endpoint(address, 22))


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        (" API.Example.com. ", "api.example.com"),
        ("*.example.org:8443", "*.example.org:8443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("127.0.0.1:8080", "127.0.0.1:8080"),
        ("0:0::1", "[::1]"),
        ("[::ffff:127.0.0.1]:80", "127.0.0.1:80"),
    ],
)
def test_an_entry_has_one_spelling(text, entry):
    assert str(parse_entry(text)) == entry
    assert parse_entry(entry) == parse_entry(text)


@pytest.mark.parametrize(
    "text",
    [
        *("", "*", "*.", "a.*.b", "*a.b", "*.1.2.3.4", "a..b", "a b", "a.b\nc", "a" * 64, 5),
        *("https://a.b", "a.b/path", "u@a.b", "a.b:0", "a.b:65536", "a.b:", "a.b:http", "[a.b]"),
        *("127.1", "2130706433", "0x7f000001", "010.0.0.1", "10.0.0.0/8", "fe80::1%lo"),
    ],
)
def test_what_could_be_read_in_two_ways_is_no_entry(text):
    assert not is_entry(text)
