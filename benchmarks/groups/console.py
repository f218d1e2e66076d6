"""The console under load, beside a bare route. `console_load.py` does the measuring."""

from collections.abc import Iterator

import console_load
from harness.figures import FLAT_MEMORY, Figure, at_most, at_most_times, times_faster
from harness.options import Options
from harness.timing import expect


def measure(options: Options) -> Iterator[Figure]:
    load = console_load.measure(options.size(30, quick=1))
    expect(load["bare_errors"], 0)
    yield Figure(
        f"time for each request, with {load['clients']} clients for {load['seconds']} s",
        "µs",
        1e6 / load["requests_per_second"],
        1e6 / load["bare_requests_per_second"],
        "a bare Starlette route",
        times_faster(0.7),
    )
    yield Figure(f"errors in {load['requests']:,} requests", "", load["errors"], target=at_most(0))
    yield Figure(
        "resident memory after the load",
        "MiB",
        load["memory_end_mb"],
        load["memory_start_mb"],
        "before it",
        at_most_times(FLAT_MEMORY),
    )
