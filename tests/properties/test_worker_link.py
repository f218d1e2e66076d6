"""The host's end of the worker protocol, against a worker that may send anything."""

import asyncio
import json
import math
from contextvars import Context
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from properties.shared import any_text, chunk_sizes, chunks, json_like, scalars, seeded

from plughost import Envelope
from plughost._engine.base.secrets import Secrets
from plughost._engine.model import outlet
from plughost._engine.model.request import PLAIN, Request
from plughost._engine.runtimes.worker import link
from plughost._engine.runtimes.worker.channel import frame
from plughost._engine.runtimes.worker.messages import (
    Answer,
    Cancel,
    Failure,
    HandlerState,
    Item,
    Log,
    Nested,
    Progress,
    Started,
    Step,
    Withdraw,
)
from plughost._engine.runtimes.worker.nested import Outer

MOST_ITEMS = 3


@pytest.fixture(autouse=True)
def _without_a_process(monkeypatch):
    async def at_once(function):
        return function()

    process = SimpleNamespace(socket=None, kill=lambda reason: None, wait=lambda quote: "it ended")
    monkeypatch.setattr(link, "WorkerProcess", lambda *_: process)
    monkeypatch.setattr(link, "in_thread", at_once)
    monkeypatch.setattr(outlet, "MOST_ITEMS", MOST_ITEMS)


@dataclass
class Seen:
    """What one request of the host has got."""

    outcome: str = "waiting"
    items: list = field(default_factory=list)
    progress: list = field(default_factory=list)


class Host:
    """A real link with one request for each of `kinds`: a step, a call or a stream."""

    def __init__(self, kinds):
        self.seen, self.replies = [Seen() for _ in kinds], []
        self.is_open = True
        self._link = link.Link(SimpleNamespace(log=Mock(), output_bytes=0), Secrets(), bool, bool)
        self.channel = self._link._channel
        self.channel.connection_made(self)
        self.tasks = [asyncio.create_task(one) for one in map(self._ask, kinds, self.seen)]

    async def __aenter__(self):
        await self.receive(b"")
        return self

    async def __aexit__(self, *_):
        """A stream outlasts its first cancellation, so a failing test would otherwise hang."""
        for task in self.tasks:
            task.cancel()
        await self.receive(b"")

    async def _ask(self, kind, seen):
        async def nest(outer, name, arguments):
            await asyncio.sleep(math.inf if name == "slow" else 0)
            return Envelope(True, name)

        request = Request("run", PLAIN, None, 1, 100, False, None, nest=nest)
        request.outlet = outlet.Outlet(seen.items.append) if kind == "stream" else None
        outer = None if kind == "step" else Outer(request, Context())
        try:
            reply = await self._link.ask(
                Step(kind), math.inf, lambda *step: seen.progress.append(step), outer
            )
            seen.outcome = repr(reply)
        except link.WorkerLost:
            seen.outcome = "lost"
        except asyncio.CancelledError:
            seen.outcome = "cancelled"

    async def receive(self, stream, sizes=()):
        for piece in chunks(stream, sizes):
            if self.is_open:
                self.channel.get_buffer(-1)[: len(piece)] = piece
                self.channel.buffer_updated(len(piece))
        for _ in range(8):
            await asyncio.sleep(0)

    async def hang_up(self):
        self.channel.connection_lost(None)
        await self.receive(b"")

    # The rest is the channel's transport.
    def write(self, framed):
        head, _, payload = framed[4:].partition(b"\n")
        kind, number, *_ = json.loads(head)
        if kind == "Reply":
            self.replies.append((number, json.loads(payload).get("data") or "refused"))

    def get_write_buffer_size(self):
        return 0

    def abort(self):
        self.is_open = False


def run(kinds, converse, *arguments):
    async def main():
        async with Host(kinds) as host:
            return await converse(host, *arguments)

    return asyncio.run(main())


class Model:
    """The protocol's rules, as simply as they can be written."""

    def __init__(self, kinds):
        self.seen, self.replies = [Seen() for _ in kinds], []
        self.is_open = True
        self._pending, self._cancelled = dict(enumerate(kinds)), set()
        self._nested = {}

    def cancel(self, number):
        if number in self._pending and number not in self._cancelled:
            self._cancelled.add(number)
            if self._pending[number] != "stream":  # a generator is waited for
                self.seen[number].outcome = "cancelled"

    def receive(self, burst):
        for one in burst:
            if self.is_open and (isinstance(one, bytes) or not self._accepts(*one)):
                self.hang_up()
        self.replies += [one for one in self._nested.items() if one[1] == "quick" and self.is_open]
        self._nested = {number: name for number, name in self._nested.items() if name == "slow"}

    def hang_up(self):
        self.is_open = False
        for number in list(self._pending):
            self._end(number, "lost")

    def _accepts(self, number, message):
        wanted = {n: kind for n, kind in self._pending.items() if n not in self._cancelled}
        match message:
            case Answer() | Failure():
                if number not in self._pending:
                    return False
                self._end(number, repr(message))
            case Item(payload):
                is_stream = self._pending.get(number) == "stream"
                if not is_stream or len(self.seen[number].items) == MOST_ITEMS:
                    return False
                self.seen[number].items.append(payload)
            case Progress() if number in wanted:
                self.seen[number].progress.append(tuple(message))
            case Nested(outer, name):
                if number in self._nested:
                    return False
                if wanted.get(outer) in ("call", "stream"):
                    self._nested[number] = name
                else:
                    self.replies.append((number, "refused"))
            case Withdraw() if number in self._nested:
                self._nested[number] = "withdrawn"
        return True

    def _end(self, number, outcome):
        del self._pending[number]
        self.seen[number].outcome = "cancelled" if number in self._cancelled else outcome


def framed(content):
    return len(content).to_bytes(4) + content


BREACHES = [
    frame(0, Cancel()),
    framed(b""),
    framed(b'["Answer", true]\n'),
    framed(b'["Progress", 0, "half", null, ""]\n'),
    framed(b'["Nested", 0, 0]\n{}'),
    b"\xff\xff\xff\xff",
]
payloads = st.binary(max_size=3)
nested_calls = st.builds(Nested, st.integers(0, 3), st.sampled_from(["quick", "slow"]), payloads)
harmless = st.one_of(
    st.builds(Progress, st.floats(0, 9), st.none(), st.text(max_size=2)),
    st.sampled_from([Withdraw(), Started(), Log(99, "%s"), HandlerState("run", False, None)]),
)
endings = st.builds(Answer, payloads) | st.just(Failure(True, *"abcd", {}, False, False, b""))


@st.composite
def conversations(draw):
    """Each turn is a request that the host cancels, or a burst that arrives in one read.

    A breach ends the conversation, so most messages keep to the rules.
    """
    kinds = draw(st.lists(st.sampled_from(["stream", "call", "step"]), min_size=1, max_size=4))
    numbers = st.integers(0, len(kinds) - 1)
    streams = st.sampled_from([n for n, kind in enumerate(kinds) if kind == "stream"] or [0])
    choices = [
        *[st.tuples(numbers, harmless)] * 3,
        *[st.tuples(st.integers(0, 5), nested_calls)] * 3,
        *[st.tuples(streams, st.builds(Item, payloads))] * (3 if "stream" in kinds else 0),
        *[st.tuples(numbers, endings)] * 2,
        st.tuples(st.integers(-1, 4), endings | harmless | st.just(Item(b"1")))
        | st.sampled_from(BREACHES),
    ]
    bursts = st.lists(st.sampled_from(choices).flatmap(lambda one: one), min_size=1, max_size=4)
    return kinds, draw(st.lists(bursts | numbers, min_size=1, max_size=8))


@seeded
@given(conversations(), chunk_sizes)
@example((["stream"], [[(0, Item(b"1"))] * (MOST_ITEMS + 1)]), [])
@example((["call"], [[(0, Nested(0, "slow", b""))], [(0, Withdraw())]] * 2), [])
def test_each_request_gets_its_own_items_and_then_its_answer_or_its_loss(conversation, sizes):
    kinds, turns = conversation

    async def converse(host):
        model = Model(kinds)
        for turn in turns:
            if isinstance(turn, int):
                if not host.tasks[turn].cancelling():
                    host.tasks[turn].cancel()
                model.cancel(turn)
                turn = []
            stream = b"".join(one if isinstance(one, bytes) else frame(*one) for one in turn)
            await host.receive(stream, sizes)
            model.receive(turn)
            assert (host.is_open, host.seen) == (model.is_open, model.seen)
            assert sorted(host.replies) == sorted(model.replies)
        await host.hang_up()
        model.hang_up()
        assert host.seen == model.seen

    run(kinds, converse)


numbers = st.integers(-1, 2) | scalars
heads = st.one_of(
    st.tuples(st.sampled_from(["Started", "Answer", "Cancel", "Item", "Withdraw"]), numbers),
    st.tuples(
        st.just("Failure"), numbers, st.booleans(), *[any_text] * 4, json_like, *[scalars] * 2
    ),
    st.tuples(st.just("Progress"), numbers, st.floats(), st.floats() | scalars, any_text),
    st.tuples(st.just("Nested"), numbers, numbers, any_text | scalars),
    st.tuples(st.just("Log"), numbers, st.integers(), any_text | scalars),
    st.tuples(st.just("HandlerState"), numbers, any_text, st.booleans(), scalars),
    json_like,
)
frames = st.builds(
    lambda head, rest: framed(json.dumps(head).encode() + b"\n" + rest), heads, payloads
)


@seeded
@given(st.lists(frames | st.binary(max_size=9), max_size=4).map(b"".join), chunk_sizes)
def test_any_bytes_end_each_request_and_mean_the_same_however_they_are_split(stream, sizes):
    async def converse(host, sizes):
        await host.receive(stream, sizes)
        await host.hang_up()
        assert all(seen.outcome.startswith(("Answer", "Failure", "lost")) for seen in host.seen)
        return repr((host.seen, host.replies))

    kinds = ["step", "call", "stream"]
    assert run(kinds, converse, sizes) == run(kinds, converse, [])
