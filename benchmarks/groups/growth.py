"""How a call, start-up and memory change with ten times the plugins, or the operations."""

import json
from collections.abc import Callable, Iterator
from statistics import median

from harness.figures import SAME_COST, Figure, at_most_times
from harness.installation import GENERATED_OPERATION, generated, program
from harness.options import Options
from harness.timing import expect, output_of, take_turns

FACTOR = 10
MEASURES = (
    ("call", "a call", "µs", SAME_COST),
    ("start-up", "import, open and first call", "ms", FACTOR),
    ("memory", "resident memory", "MB", FACTOR),
)


def measure(options: Options) -> Iterator[Figure]:
    plugins, each, rounds = options.size(100, quick=5), 10, options.size(7, quick=1)
    yield from _compare("plugins", (plugins, 1), (plugins * FACTOR, 1), rounds)
    yield from _compare("operations", (plugins, each), (plugins, each * FACTOR), rounds)


def _compare(
    counted: str, small: tuple[int, int], large: tuple[int, int], rounds: int
) -> Iterator[Figure]:
    """`small` and `large` each give a number of plugins, and of operations in each plugin."""
    few, many = (f"{plugins * each:,} {counted}" for plugins, each in (small, large))
    probes = {few: _probe(*small), many: _probe(*large)}
    first = {size: probe()["start-up"] for size, probe in probes.items()}
    samples = take_turns(probes, rounds)
    for key, words, unit, bound in MEASURES:
        cost = {size: median(sample[key] for sample in samples[size]) for size in samples}
        yield Figure(f"{many}: {words}", unit, cost[many], cost[few], few, at_most_times(bound))
    cold = f"{many}: the very first start, which fills the catalog (one run)"
    yield Figure(cold, "ms", first[many], first[few], few)


def _probe(plugins: int, each: int) -> Callable[[], dict[str, float]]:
    variables = generated(plugins, each).variables

    def probe() -> dict[str, float]:
        found = json.loads(output_of([*program("growth_probe"), GENERATED_OPERATION], variables))
        expect((found["answer"], found["operations"]), (5, plugins * each))
        return found

    return probe
