"""What a worker costs: an async call, the time until it is ready, its memory; and a pool."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
from anyio.from_thread import start_blocking_portal
from harness import installation
from harness.answers import check_envelope, check_tool_result
from harness.figures import Figure, at_most, at_most_times, times_faster
from harness.options import Options
from harness.timing import (
    MEGABYTE,
    async_call_trial,
    command_trial,
    expect,
    expect_no_failures,
    medians,
    resident_mb,
    take_turns,
)
from mcp import Client, StdioServerParameters
from programs.workload import ARGUMENTS, steps_for

from plughost import AsyncWorkbench, Workbench

REFERENCE_IMPORTS = "from pydantic import BaseModel; import asyncio"
PYTHON = f'`python -c "{REFERENCE_IMPORTS}"`'
SANDBOXES = 20
CALL_SECONDS = 0.01


def measure(options: Options) -> Iterator[Figure]:
    installation.workload().activate()
    homes = installation.isolated_homes()
    python = command_trial([sys.executable, "-c", REFERENCE_IMPORTS], None, partial(expect, ""))
    if "sandbox" in homes:
        yield from _many_sandboxes(python, options)
    trials = {mode: partial(_start_worker, home) for mode, home in homes.items()}
    starts = take_turns(trials | {"python": python}, options.size(11, quick=1))
    took = _time_warm_calls(homes, options.size(41, quick=3))

    for mode in homes:
        ready, worker = map(median, zip(*starts[mode], strict=True))
        first = f"`{mode}`: the first answer of a host's only worker"
        yield Figure(first, "ms", ready, median(starts["python"]), PYTHON, at_most_times(2))
        yield Figure(f"`{mode}`: that worker's resident memory", "MB", worker, target=at_most(40))
        call = f"`{mode}`: `AsyncWorkbench.call` of an async handler"
        yield Figure(call, "µs", took[mode], took["mcp"], "MCP stdio server", times_faster(5))
    yield _pool([*homes][-1], options)


def _many_sandboxes(python, options: Options) -> Iterator[Figure]:
    installed = installation.generated(SANDBOXES, isolation="sandbox")
    sys.path.append(str(installed.site))
    Workbench.open(home=installed.home).close()  # it fills the catalog
    trials = {"ours": partial(_start_sandboxes, installed.home), "python": python}
    samples = take_turns(trials, options.size(7, quick=1))
    sys.path.remove(str(installed.site))
    ready, memory = map(median, zip(*samples["ours"], strict=True))
    first = f"`sandbox`: a first answer, as the mean of {SANDBOXES} plugins"
    yield Figure(first, "ms", ready, median(samples["python"]), PYTHON, at_most_times(0.6))
    each = f"`sandbox`: memory for each of those {SANDBOXES}, all processes counted (PSS)"
    yield Figure(each, "MB", memory, target=at_most(14))


def _start_sandboxes(home: Path) -> tuple[float, float]:
    """For each plugin: milliseconds to its first answer, and megabytes."""
    with Workbench.open(home=home) as workbench:
        expect(psutil.Process().children(), [])  # or a start would not be on the clock
        started = perf_counter()
        for number in range(SANDBOXES):
            expect(workbench.call(f"plugin{number}_add_0", a=2, b=3).unwrap(), 5)
        seconds = perf_counter() - started
        memory = sum(one.memory_full_info().pss for one in psutil.Process().children(True))
        return seconds * 1e3 / SANDBOXES, memory / MEGABYTE / SANDBOXES


def _start_worker(home: Path) -> tuple[float, float]:
    """Milliseconds to the first answer, and the worker's megabytes."""
    with Workbench.open(home=home) as workbench:
        expect(psutil.Process().children(), [])
        started = perf_counter()
        envelope = workbench.call("add", **ARGUMENTS)
        seconds = perf_counter() - started
        check_envelope(envelope)
        worker = psutil.Process(workbench.call("process_id").unwrap())
        return seconds * 1e3, resident_mb(worker)


def _pool(mode: str, options: Options) -> Figure:
    count, steps = options.size(100, quick=10), steps_for(CALL_SECONDS)

    def trial(workbench: Workbench) -> float:
        started = perf_counter()
        results = workbench.map("count_up", [{"steps": steps}] * count)
        seconds = perf_counter() - started
        expect([result.unwrap() for result in results], [steps * (steps - 1) // 2] * count)
        return seconds * 1e3 / count

    with ExitStack() as stack:
        trials = {}
        for workers in (1, 2):
            home = installation.workload(f"pool{workers}", isolation=mode, max_workers=workers).home
            trials[workers] = partial(trial, stack.enter_context(Workbench.open(home=home)))
        medians(trials, 1)  # it starts the workers
        took = medians(trials, options.size(7, quick=1))
    measured = f"`{mode}`: a row with {CALL_SECONDS * 1e3:g} ms of CPU, with `max_workers = 2`"
    return Figure(measured, "ms", took[2], took[1], "one worker", times_faster(1.7))


def _time_warm_calls(homes: dict[str, Path], rounds: int) -> dict[str, float]:
    command, *arguments = installation.program("mcp_stdio_server")
    server = Client(StdioServerParameters(command=command, args=arguments))
    with start_blocking_portal() as portal, ExitStack() as stack:

        def enter(resource):
            return stack.enter_context(portal.wrap_async_context_manager(resource))

        def run(coroutine):
            return portal.call(lambda: coroutine)

        workbenches = {mode: enter(AsyncWorkbench.open(home=home)) for mode, home in homes.items()}
        trials = {
            mode: async_call_trial(run, partial(workbench.call, "add", **ARGUMENTS), check_envelope)
            for mode, workbench in workbenches.items()
        }
        over_stdio = partial(enter(server).call_tool, "add", ARGUMENTS)
        trials["mcp"] = async_call_trial(run, over_stdio, check_tool_result)
        took = medians(trials, rounds)
        for workbench in workbenches.values():
            expect_no_failures(workbench)
        return took
