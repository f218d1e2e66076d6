"""What an item of a stream and a large file cost, on their way out of a sandbox."""

import base64
import os
import sys
from collections.abc import Iterator
from functools import partial
from time import perf_counter

import psutil
from anyio.from_thread import start_blocking_portal
from harness import installation
from harness.answers import check_envelope
from harness.figures import Figure, at_most_times
from harness.options import Options
from harness.timing import async_call_trial, expect, expect_no_failures, medians, resident_mb
from programs.workload import ARGUMENTS

from plughost import AsyncWorkbench, File, Workbench

MODE = "sandbox" if sys.platform == "linux" else "process"
ITEMS_IN_A_TRIAL = 5000
FILE_BYTES = 5_000_000
KINDS = {"an async": ("sums", "add"), "a `def`": ("sums_sync", "add_sync")}


def measure(options: Options) -> Iterator[Figure]:
    installation.workload(isolation=MODE).activate()
    rounds = options.size(21, quick=1)

    took = _time_items(rounds)
    for kind, (generator, function) in KINDS.items():
        name, reference = f"`{MODE}`: an item of {kind} generator", f"a call of {kind} handler"
        yield Figure(name, "µs", took[generator], took[function], reference, at_most_times(0.5))

    with Workbench.open() as workbench:
        many = options.size(1_000_000, quick=20_000)
        early, late = _memory_while_reading(workbench, many)
        name = f"`{MODE}`: memory of host and worker at item {many:,}"
        yield Figure(name, "MB", late, early, f"at item {many // 10:,}", at_most_times(1.1))

        file = File(os.urandom(FILE_BYTES), name="scan.png")
        trials = {"file": partial(_echo, workbench, file), "base64": partial(_base64, file.data)}
        took = medians(trials, rounds)
        name, reference = f"`{MODE}`: a 5 MB `File` there and back", "to base64 and back, twice"
        yield Figure(name, "ms", took["file"], took["base64"], reference, at_most_times(3))


def _time_items(rounds: int) -> dict[str, float]:
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(AsyncWorkbench.open()) as workbench,
    ):

        def run(coroutine):
            return portal.call(lambda: coroutine)

        trials = {}
        for generator, function in KINDS.values():
            call = partial(workbench.call, function, **ARGUMENTS)
            trials[function] = async_call_trial(run, call, check_envelope)
            trials[generator] = partial(portal.call, _read, workbench, generator)
        took = medians(trials, rounds)
        expect_no_failures(workbench)
        return took


async def _read(workbench: AsyncWorkbench, name: str) -> float:
    """Microseconds an item, with the stream's start and end."""
    started, count = perf_counter(), 0
    async for envelope in workbench.stream(name, ARGUMENTS | {"count": ITEMS_IN_A_TRIAL}):
        count += envelope.ok
    seconds = perf_counter() - started
    expect(count, ITEMS_IN_A_TRIAL)
    check_envelope(envelope)
    return seconds / count * 1e6


def _memory_while_reading(workbench: Workbench, many: int) -> list[float]:
    host, sizes = psutil.Process(), []
    for count, envelope in enumerate(workbench.stream("sums_sync", ARGUMENTS | {"count": many}), 1):
        if count in (many // 10, many):
            check_envelope(envelope)
            sizes.append(sum(map(resident_mb, [host, *host.children(recursive=True)])))
    return sizes


def _echo(workbench: Workbench, file: File) -> float:
    started = perf_counter()
    returned = File.from_dict(workbench.call("echo", file=file).unwrap())
    seconds = perf_counter() - started
    expect(returned, file)
    return seconds * 1e3


def _base64(data: bytes) -> float:
    started = perf_counter()
    for _ in range(2):
        data = base64.b64decode(base64.b64encode(data))
    return (perf_counter() - started) * 1e3
