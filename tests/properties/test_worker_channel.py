"""The frames between a host and its worker."""

import asyncio
import select
from contextlib import suppress
from typing import Any, get_args

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from properties.shared import chunk_sizes, chunks, seeded

from plughost._engine.runtimes.worker.channel import Channel, frame, socket_pair
from plughost._engine.runtimes.worker.messages import Answer, Item, Message, ToHost, ToWorker
from support.systems import needs_posix, needs_sandbox

words = st.text(max_size=6)
values = st.none() | st.booleans() | st.integers() | st.floats() | words
FIELDS = {
    bool: st.booleans(),
    int: st.integers(),
    float: st.floats(),
    float | None: st.none() | st.floats(),
    str: words,
    str | None: st.none() | words,
    bytes: st.binary(max_size=9) | st.sampled_from([b"\n", b"a\nb\n", frame(0, Item(b""))]),
    list[str]: st.lists(words, max_size=2),
    list[Any]: st.lists(values, max_size=3),
    dict[str, str]: st.dictionaries(words, words, max_size=2),
    dict[str, Any]: st.dictionaries(words, values | st.lists(values, max_size=2), max_size=2),
}


def conversation(direction):
    kinds = get_args(direction)
    messages = [st.builds(one, *map(FIELDS.get, one.__annotations__.values())) for one in kinds]
    return st.lists(st.tuples(st.integers(), st.one_of(messages)), max_size=5)


async def by_the_loop(channel, connection):
    await asyncio.sleep(0)


async def by_the_watch(channel, connection):
    channel.watch()
    await asyncio.sleep(0)


async def by_a_guest(channel, connection):
    channel.read()


async def as_last_words(channel, connection):
    """A failed write ends the loop's reading, though the other side's bytes are still there."""
    if select.select([connection], [], [], 0)[0]:
        channel.connection_lost(BrokenPipeError())


async def received(pieces, read):
    """Send the pieces through a socket pair and hang up. Return what the channel made of them."""
    events, (ours, theirs) = [], socket_pair()
    channel = Channel(ours, Message, lambda *event: events.append(event), events.append, 2**20)
    await asyncio.get_running_loop().create_connection(lambda: channel, sock=ours)
    with theirs:
        theirs.setblocking(False)
        for piece in pieces:
            while piece:
                with suppress(BlockingIOError):
                    piece = piece[theirs.send(piece) :]
                for _ in range(0 if read is as_last_words and not piece else 3):
                    await (by_the_loop if read is as_last_words else read)(channel, ours)
    while not events or isinstance(events[-1], tuple):
        await read(channel, ours)
    await asyncio.sleep(0)  # the transport closes its socket in the next turn
    return events


@pytest.mark.parametrize(
    "read",
    [
        by_the_loop,
        pytest.param(by_the_watch, marks=needs_sandbox),
        pytest.param(by_a_guest, marks=needs_posix("reading without a wait")),
        pytest.param(as_last_words, marks=needs_posix("reading beside the loop")),
    ],
)
@seeded
@given(sent=conversation(ToHost) | conversation(ToWorker), sizes=chunk_sizes, cut=st.integers(0, 9))
@example(sent=[(0, Item(b"x" * 150_000)), (0, Answer(b""))], sizes=[3, 70_000], cut=5)
def test_every_message_survives_any_splitting_and_half_a_message_is_dropped(read, sent, sizes, cut):
    stream = b"".join(frame(*one) for one in sent) + frame(0, Answer(b"unfinished"))[:cut]

    events = asyncio.run(received(chunks(stream, sizes), read))

    # Unlike ==, repr tells the kinds apart, tells 1 from 1.0, and takes nan as equal to itself.
    assert repr(events) == repr([*sent, None])
