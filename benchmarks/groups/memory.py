"""Whether a `PluginManager` keeps anything from each call."""

import asyncio
from collections.abc import Iterator

from harness.figures import FLAT_MEMORY, Figure, at_most_times
from harness.options import Options
from harness.timing import expect, resident_mb
from programs.class_style import started_manager

import plughost


def measure(options: Options) -> Iterator[Figure]:
    calls = options.size(1_000_000, quick=50_000)
    early, late = asyncio.run(_memory_after(calls // 10, calls))
    measured = f"resident memory after {calls:,} calls of `execute`"
    against = f"after {calls // 10:,}"
    yield Figure(measured, "MB", late, early, against, at_most_times(FLAT_MEMORY))


async def _memory_after(*counts: int) -> list[float]:
    manager, readings = await started_manager(plughost), []
    for number in range(1, counts[-1] + 1):
        # No two calls are alike, and every other one waits, and so is watched for its deadline.
        name = "add" if number % 2 else "add_after_waiting"
        result = await manager.execute(name, {"a": number, "b": 1, "label": f"call {number}"})
        expect(result.total, number + 1)
        if number in counts:
            readings.append(resident_mb())
    await manager.shutdown()
    return readings
