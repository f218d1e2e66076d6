"""The work that every contender does. This module is also the plugin `workload`."""

import asyncio
import os
import timeit
from collections.abc import AsyncIterator, Iterator

from pydantic import BaseModel

from plughost import File, PluginManifest

ARGUMENTS = {"a": 2, "b": 3, "label": "five"}
ANSWER = {"total": 5, "label": "five"}

manifest = PluginManifest(name="workload", version="1.0.0")


class Sum(BaseModel):
    total: int
    label: str


async def add(a: int, b: int, label: str) -> Sum:
    """Add two numbers."""
    return Sum(total=a + b, label=label)


async def add_after_waiting(a: int, b: int, label: str) -> Sum:
    """Add two numbers, after a turn of the event loop."""
    await asyncio.sleep(0)
    return Sum(total=a + b, label=label)


def add_sync(a: int, b: int, label: str) -> Sum:
    """Add two numbers."""
    return Sum(total=a + b, label=label)


def words_count(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())


def count_up(steps: int) -> int:
    """Keep a core busy."""
    total = 0
    for step in range(steps):
        total += step
    return total


def steps_for(seconds: float) -> int:
    """How far `count_up` gets in that time."""
    steps = 200_000
    return round(steps * seconds / min(timeit.repeat(lambda: count_up(steps), number=1, repeat=9)))


def process_id() -> int:
    """Say where this runs."""
    return os.getpid()


async def sums(count: int, a: int, b: int, label: str) -> AsyncIterator[Sum]:
    """Add two numbers, again and again."""
    for _ in range(count):
        yield Sum(total=a + b, label=label)


def sums_sync(count: int, a: int, b: int, label: str) -> Iterator[Sum]:
    """Add two numbers, again and again."""
    for _ in range(count):
        yield Sum(total=a + b, label=label)


def echo(file: File) -> File:
    """Give a file back."""
    return file


def register(api):
    for function in (add, add_after_waiting, add_sync, count_up, process_id, sums, sums_sync, echo):
        api.registry.tool(read_only=True)(function)
    api.registry.tool(read_only=True)(words_count)
    api.registry.tool(name="add_audited")(add)
    api.registry.tool(name="add_inline", read_only=True, inline=True)(add_sync)
    api.registry.tool(name="add_sync_audited")(add_sync)
