"""Sync and async iterators over a stream. Leaving the loop closes the stream."""

from collections.abc import AsyncGenerator, Generator
from time import perf_counter

from plughost._engine.host import Stream
from plughost.contract._envelope import Envelope
from plughost.sdk._loop_thread import LoopThread


def envelopes(stream: Stream, loop: LoopThread) -> Generator[Envelope, None, None]:
    try:
        while chunk := loop.run(stream.take()):
            for envelope in chunk:
                stream.last_read = perf_counter()
                yield envelope
    finally:
        loop.finalize(stream.close())


async def envelopes_async(stream: Stream) -> AsyncGenerator[Envelope, None]:
    try:
        while chunk := await stream.take():
            for envelope in chunk:
                stream.last_read = perf_counter()
                yield envelope
    finally:
        await stream.close()
