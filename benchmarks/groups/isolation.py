"""What a worker costs: a warm call, the time until it is ready, and its memory."""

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
from harness.figures import Figure, at_most, at_most_over, at_most_times, times_faster
from harness.options import Options
from harness.timing import (
    async_call_trial,
    command_trial,
    expect,
    expect_no_failures,
    medians,
    resident_mb,
    take_turns,
)
from mcp import Client, StdioServerParameters
from programs.workload import ARGUMENTS

from plughost import AsyncWorkbench, Workbench

MODES = ("process", "sandbox") if sys.platform == "linux" else ("process",)
REFERENCE_IMPORTS = "from pydantic import BaseModel; import asyncio"


def measure(options: Options) -> Iterator[Figure]:
    plain = installation.workload()
    plain.activate()
    homes = {mode: installation.workload(mode, isolation=mode).home for mode in MODES}
    homes = {mode: home for mode, home in homes.items() if _loads(mode, home)}

    python = command_trial([sys.executable, "-c", REFERENCE_IMPORTS], None, partial(expect, ""))
    trials = {mode: partial(_start_worker, home) for mode, home in homes.items()}
    starts = take_turns(trials | {"python": python}, options.size(11, quick=1))
    took = _time_warm_calls(homes | {"none": plain.home}, options.size(41, quick=3))

    for mode in homes:
        call = f"`{mode}`: a warm call"
        yield Figure(call, "µs", took[mode], took["none"], "in process", at_most_over(150))
        yield Figure(call, "µs", took[mode], took["mcp"], "MCP stdio server", times_faster(5))
        ready, worker, guardian = map(median, zip(*starts[mode], strict=True))
        yield Figure(
            f"`{mode}`: a new worker's first answer",
            "ms",
            ready,
            median(starts["python"]),
            f'`python -c "{REFERENCE_IMPORTS}"`',
            at_most_times(2),
        )
        yield Figure(f"`{mode}`: the worker's resident memory", "MB", worker, target=at_most(40))
        yield Figure(f"`{mode}`: its guardian's resident memory", "MB", guardian)


def _loads(mode: str, home: Path) -> bool:
    """Load the plugin once, which fills the catalog. Not every Linux can enforce a sandbox."""
    with Workbench.open(home=home) as workbench:
        (plugin,) = workbench.plugins()
    if plugin.error and mode == "sandbox":
        print(f"The sandbox is left out: {plugin.error}")
        return False
    expect(plugin.error, None)
    return True


def _start_worker(home: Path) -> tuple[float, float, float]:
    """Milliseconds to the first answer, then the megabytes of the worker and of its guardian."""
    with Workbench.open(home=home) as workbench:
        expect(psutil.Process().children(), [])  # or the start would not be on the clock
        started = perf_counter()
        envelope = workbench.call("add", **ARGUMENTS)
        seconds = perf_counter() - started
        check_envelope(envelope)
        (guardian,) = psutil.Process().children()
        (worker,) = guardian.children()
        return seconds * 1e3, resident_mb(worker), resident_mb(guardian)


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
