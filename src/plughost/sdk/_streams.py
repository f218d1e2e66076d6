"""A stream, as the iterator that each kind of workbench gives. Leaving the loop closes it."""

from collections.abc import AsyncGenerator, Generator
from time import perf_counter

from plughost._engine.host import Stream
from plughost.contract._envelope import Envelope
from plughost.sdk._loop_thread import LoopThread


def envelopes(stream: Stream, loop: LoopThread) -> Generator[Envelope, None, None]:
    try:
        while portion := loop.run(stream.take()):
            for envelope in portion:
                stream.last_read = perf_counter()
                yield envelope
    finally:
        loop.finalize(stream.close())


async def envelopes_async(stream: Stream) -> AsyncGenerator[Envelope, None]:
    try:
        while portion := await stream.take():
            for envelope in portion:
                stream.last_read = perf_counter()
                yield envelope
    finally:
        await stream.close()
