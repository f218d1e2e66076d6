"""What one call costs, with every guard on, beside the floor and the peers."""

import asyncio
import json
from collections.abc import Iterator
from functools import partial
from time import perf_counter

import zerda.plugins
from fastmcp import FastMCP
from harness import installation
from harness.answers import check_data, check_envelope, check_model, check_tool_result
from harness.figures import Figure, at_most_times, times_faster
from harness.options import Options
from harness.timing import async_call_trial, expect, expect_no_failures, medians
from mcp.server import MCPServer
from programs.class_style import started_manager
from programs.workload import ARGUMENTS, Sum, add, add_after_waiting
from pydantic import BaseModel

import plughost

PEERS = ("zerda", "mcp", "fastmcp")
FLOOR = "floor: pydantic and the handler"


class Arguments(BaseModel):
    a: int
    b: int
    label: str


async def floor() -> dict:
    """The least that any host must do: validate in, run, validate out and make it JSON-safe."""
    checked = Arguments.model_validate(ARGUMENTS)
    result = await add(checked.a, checked.b, checked.label)
    return Sum.model_validate(result).model_dump(mode="json")


def measure(options: Options) -> Iterator[Figure]:
    installed = installation.workload()
    installed.activate()
    rounds = options.size(41, quick=3)
    took = _time_async_calls(rounds)
    audit_log = (installed.home / "audit.jsonl").read_text("utf-8")
    expect("add_audited" in audit_log, True)

    def beside(reference, measure, ours, target=None, bar=""):
        label = reference.removesuffix(", waiting")
        return Figure(measure, "µs", took[ours], took[reference], label, target, bar)

    fastest = min(PEERS, key=took.get)
    read_only, bar = "`AsyncWorkbench.call`, read-only", "plughost, read-only"
    yield beside(FLOOR, read_only, "read-only", at_most_times(3), bar)
    for peer in PEERS:
        yield beside(peer, read_only, "read-only", times_faster(2.5), bar)
    yield beside(fastest, "read-only, and the caller reads `meta`", "meta", None, f"{bar} + meta")
    fastest_waiting = min((f"{peer}, waiting" for peer in PEERS), key=took.get)
    yield beside(fastest_waiting, "read-only, and the handler really awaits", "waiting")
    audited = "with side effects, and so audited"
    yield beside(fastest, audited, "audited", times_faster(1), "plughost, audited")
    execute = "`PluginManager.execute`"
    yield beside("zerda", execute, "manager", times_faster(2), "plughost, PluginManager")
    yield from _large_failures(options.size(11, quick=1))


def _time_async_calls(rounds: int) -> dict[str, float]:
    mcp, fastmcp = MCPServer("workload", log_level="WARNING"), FastMCP("workload")
    for function in (add, add_after_waiting):
        mcp.add_tool(function)
        fastmcp.add_tool(function)

    with asyncio.Runner() as loop:
        workbench = loop.run(plughost.AsyncWorkbench.open().__aenter__())
        manager = loop.run(started_manager(plughost))
        zerdas = loop.run(started_manager(zerda.plugins))

        async def reading_meta():
            envelope = await workbench.call("add", **ARGUMENTS)
            return envelope if envelope.meta else None

        contenders = {
            FLOOR: (floor, check_data),
            "read-only": (lambda: workbench.call("add", **ARGUMENTS), check_envelope),
            "meta": (reading_meta, check_envelope),
            "waiting": (lambda: workbench.call("add_after_waiting", **ARGUMENTS), check_envelope),
            "audited": (lambda: workbench.call("add_audited", **ARGUMENTS), check_envelope),
            "manager": (lambda: manager.execute("add", ARGUMENTS), check_model),
        }
        for suffix, name in {"": "add", ", waiting": "add_after_waiting"}.items():
            for peer, call, check in (
                ("zerda", zerdas.execute, check_model),
                ("mcp", mcp.call_tool, check_tool_result),
                ("fastmcp", fastmcp.call_tool, check_tool_result),
            ):
                contenders[peer + suffix] = (partial(call, name, ARGUMENTS), check)
        try:
            trials = {name: async_call_trial(loop.run, *how) for name, how in contenders.items()}
            took = medians(trials, rounds)
            expect_no_failures(workbench)
            return took
        finally:
            for close in (workbench.close, manager.shutdown, zerdas.shutdown):
                loop.run(close())


def _large_failures(rounds: int) -> Iterator[Figure]:
    source = plughost.FunctionToolSource()

    @source.tool
    def count(integers: list[int] = (), floats: list[float] = (), fail: bool = False) -> int:
        if fail:
            raise ValueError(f"cannot count from {floats[0]}")
        return len(integers) + len(floats)

    floats = [n / 7 for n in range(100_000)]
    refused, raised = (
        'refusing a million `"a"` for a `list[int]`',
        "a handler that raises, given 100,000 floats",
    )
    contenders = {
        (refused, "invalid_arguments"): {"integers": ["a"] * 1_000_000},
        (refused, None): {"integers": [123] * 1_000_000},
        (raised, "plugin_error"): {"floats": floats, "fail": True},
        (raised, None): {"floats": floats},
    }
    with plughost.Workbench.open(sources=[source]) as workbench:

        def trial(text: str, code: str | None) -> float:
            started = perf_counter()
            error = workbench.invoke("count", text).error
            expect(error and error.code, code)
            return (perf_counter() - started) * 1e3

        trials = {
            key: partial(trial, json.dumps(given), key[1]) for key, given in contenders.items()
        }
        took = medians(trials, rounds)
    for measure, code in [key for key in contenders if key[1]]:
        good = took[measure, None]
        yield Figure(
            measure, "ms", took[measure, code], good, "a good call of that size", at_most_times(5)
        )
