"""The worker's end of the protocol, against a host that sends its messages in any order."""

import json
import socket
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from properties.shared import chunk_sizes, chunks, seeded

from plughost import Envelope
from plughost._engine.model.outlet import MOST_ITEMS
from plughost._engine.runtimes.worker.channel import frame
from plughost._engine.runtimes.worker.messages import Cancel, Invoke, Open, Reply, Step, Taken
from support.systems import needs_fork
from support.world import SLOWDOWN

pytestmark = needs_fork

# It is the plugin too. Forking gives each example a fresh worker within milliseconds.
FORK_SERVER = """
import asyncio, os, signal, socket, sys
from plughost import PluginManifest
from plughost._engine.runtimes.worker.rehearsal import rehearse
from plughost._engine.runtimes.worker.serving import serve

manifest = PluginManifest(name="sample", version="1.0.0")

def register(api):
    def echo(n: int): return n
    async def echo_later(n: int): return await asyncio.sleep(0.001, n)
    def fail(n: int): raise ValueError(n)
    async def hang(n: int): await asyncio.Event().wait()
    def count(n: int): yield from range(n)
    def ask(n: int): return api.call("other").data + n
    async def ask_later(n: int): return (await api.acall("other")).data + n
    for function in (echo, echo_later, fail, hang, count, ask, ask_later):
        api.registry.tool(read_only=True)(function)

rehearse()
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
plan = {"name": "sample", "identity": [], "sandbox": None, "folders": ["", ""], "log_level": 30}
control = socket.socket(fileno=0)
while channels := socket.recv_fds(control, 1, 1)[1]:
    if os.fork() == 0:
        serve(plan | {"channel": channels[0]})
    os.close(channels[0])
"""
SESSION = [None, None, False, False]
OPEN = Open(
    {"target": "__main__", "package": "__main__", "fingerprint": None}, SESSION, [], False, b"{}"
)
START = [OPEN, Step("register"), Step("start")]
REPLY = Reply(json.dumps(Envelope(True, 100).to_dict()).encode())
PAUSE = None
"""The host waits for the answers that it can expect, before it goes on."""


def invoke(name, n):
    options = SESSION, "", 60.0, 10_000, None, False, False, False, False, False, 0, {}
    return Invoke(name, *options, json.dumps({"n": n}).encode())


@pytest.fixture(scope="module")
def fork_server():
    ours, theirs = socket.socketpair()
    with theirs, subprocess.Popen([sys.executable, "-c", FORK_SERVER], stdin=theirs), ours:
        yield ours


class Host:
    """It answers nested calls and takes items, and records what each request gets."""

    def __init__(self, connection):
        self._connection, self._unread = connection, b""
        self.requests, self.cancelled = [], set()
        self.answers, self.items = defaultdict(list), defaultdict(list)

    def send(self, number, message, sizes=()):
        if isinstance(message, Open | Step | Invoke):
            number = len(self.requests)
            self.requests.append(message)
        elif isinstance(message, Cancel) and number < len(self.requests):
            self.cancelled |= set() if self.answers[number] else {number}
        for piece in chunks(frame(number, message), sizes):
            self._connection.sendall(piece)

    def wait(self):
        for number, request in enumerate(self.requests):
            may_hang = getattr(request, "name", "") == "hang" and number not in self.cancelled
            while not (may_hang or self.answers[number]):
                assert self._read(), "the worker has ended"

    def hang_up(self):
        for number, request in enumerate(self.requests):
            if getattr(request, "name", "") == "hang":
                self.send(number, Cancel())
        self.wait()
        self._connection.shutdown(socket.SHUT_WR)
        while self._read():
            pass

    def _read(self):
        self._unread += (more := self._connection.recv(65536))
        while len(self._unread) >= (end := 4 + int.from_bytes(self._unread[:4])):
            head, _, payload = self._unread[4:end].partition(b"\n")
            self._unread = self._unread[end:]
            kind, number, *_ = json.loads(head)
            if kind in ("Answer", "Failure"):
                self.answers[number].append((kind, payload))
            elif kind == "Nested":
                with suppress(BrokenPipeError):  # a cancelled call may ask after the hang-up
                    self.send(number, REPLY)
            elif kind == "Item":
                assert not self.answers[number], "an item came after the answer"
                self.items[number].append(int(payload))
                if len(self.items[number]) % MOST_ITEMS == 0:
                    self.send(number, Taken(len(self.items[number]), 0))
        return more


def converse(fork_server, script, sizes):
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            socket.send_fds(fork_server, [b"."], [theirs.fileno()])
        ours.settimeout(20 * SLOWDOWN)
        host = Host(ours)
        for line in script:
            host.wait() if line is PAUSE else host.send(*line, sizes)
        host.hang_up()
    assert {n: len(answers) for n, answers in host.answers.items() if answers} == dict.fromkeys(
        range(len(host.requests)), 1
    )
    return host


names = st.sampled_from(["echo", "echo_later", "fail", "hang", "count", "ask", "ask_later", "none"])
calls = st.tuples(st.none(), st.builds(invoke, names, st.integers(0, 5) | st.just("text")))
others = st.tuples(st.integers(0, 8), st.sampled_from([Cancel(), Cancel(), REPLY, Taken(1, 1)]))
steps = st.tuples(st.none(), st.sampled_from([*START, Step("check_health"), Step("stop")]))


def started(count):
    return [line for step in START[:count] for line in ((None, step), PAUSE)]


@seeded
@given(
    st.integers(0, 3), st.lists(steps | calls | others | st.just(PAUSE), max_size=10), chunk_sizes
)
def test_any_order_of_messages_gets_one_answer_for_each_request(fork_server, count, script, sizes):
    converse(fork_server, started(count) + script, sizes)


@seeded
@given(st.lists(calls | others | st.just(PAUSE), min_size=2, max_size=12), chunk_sizes)
@example([(None, invoke("count", MOST_ITEMS + 5)), (None, invoke("hang", 0)), (4, Cancel())], [])
def test_each_call_gets_its_own_result_unless_it_was_cancelled(fork_server, script, sizes):
    host = converse(fork_server, started(3) + script, sizes)

    for number, call in list(enumerate(host.requests))[3:]:
        n, [(kind, payload)] = json.loads(call.payload)["n"], host.answers[number]
        items = host.items[number]
        if n == "text" or call.name in ("fail", "hang", "none"):
            assert (kind, items) == ("Failure", [])
        elif kind == "Failure":
            assert number in host.cancelled
            assert items == list(range(n))[: len(items)]
        elif call.name == "count":
            assert (payload, items) == (b"", list(range(n)))
        else:
            assert (int(payload), items) == (n + 100 * call.name.startswith("ask"), [])
