"""Batches on local Dask workers, which listen on loopback only."""

from collections.abc import Iterator
from functools import partial
from statistics import linear_regression, median
from time import perf_counter, process_time, sleep
from typing import Any

from distributed import Client
from harness.figures import Figure, times_faster
from harness.options import Options
from harness.timing import expect, take_turns
from programs.workload import add_sync, steps_for

from groups.batches.rows import check_sums, rows
from plughost import Workbench
from plughost._batches.cluster import local_client

ROW_SECONDS = 0.01


def cpu_bound(options: Options) -> Iterator[Figure]:
    count, steps = options.size(800, quick=200), steps_for(ROW_SECONDS)
    with Workbench.open() as workbench:
        trials = {n: partial(_cpu_bound_rates, workbench, n, count, steps) for n in (1, 2)}
        samples = take_turns(trials, options.size(3, quick=1))
    (steady_one, whole_one), (steady_two, whole_two) = (
        map(median, zip(*samples[workers], strict=True)) for workers in (1, 2)
    )
    work = f"a row with {ROW_SECONDS * 1e3:g} ms of CPU on two Dask workers"
    steady, whole = f"{work}, steady state", f"{work}, of {count}, the cluster's start included"
    yield Figure(steady, "ms", 1e3 / steady_two, 1e3 / steady_one, "one worker", times_faster(1.7))
    yield Figure(whole, "ms", 1e3 / whole_two, 1e3 / whole_one, "one worker")


def trivial(options: Options) -> Iterator[Figure]:
    count, tasks = options.size(100_000, quick=5000), options.size(3000, quick=200)
    # The cluster that `--workers 2` starts, kept running so that both sides get it warm.
    with local_client(2) as client, Workbench.open() as workbench:
        trials = {
            "ours": partial(_chunked_rate, workbench, client, count),
            "task per row": partial(_task_per_row_rates, client, tasks),
        }
        _chunked_rate(workbench, client, 100)
        _task_per_row_rates(client, 100)
        samples = take_turns(trials, options.size(3, quick=1))
    per_second, per_cpu_second = map(median, zip(*samples["task per row"], strict=True))
    yield Figure(
        f"a trivial row on two warm Dask workers, of {count:,}",
        "µs",
        1e6 / median(samples["ours"]),
        1e6 / per_second,
        "one Dask task per row",
        times_faster(20),
    )
    scheduler = "Dask's scheduler and client, trivial tasks"
    yield Figure(f"{scheduler}, sharing the cores with two workers", "tasks/s", per_second)
    yield Figure(f"{scheduler}, for each second of their own CPU time", "tasks/s", per_cpu_second)


def _cpu_bound_rates(
    workbench: Workbench, workers: int, count: int, steps: int
) -> tuple[float, float]:
    """Rows a second in the steady state, and from the cluster's start to its end."""
    started, arrivals = perf_counter(), []
    for envelope in workbench.imap("count_up", [{"steps": steps}] * count, workers=workers):
        expect(envelope.unwrap(), steps * (steps - 1) // 2)
        arrivals.append(perf_counter())
    seconds = perf_counter() - started
    expect(len(arrivals), count)
    # Rows arrive in bursts, so fit a line, leaving out the growing chunks and the uneven end.
    steady = arrivals[count // 5 : -count // 10]
    return 1 / linear_regression(range(len(steady)), steady).slope, count / seconds


def _chunked_rate(workbench: Workbench, client: Client, count: int) -> float:
    started = perf_counter()
    sums = [envelope.data for envelope in workbench.imap("add", rows(count), scheduler=client)]
    seconds = perf_counter() - started
    check_sums(sums, count)
    return count / seconds


def _task_per_row_rates(client: Client, count: int) -> tuple[float, float]:
    """Tasks a second, and for each second of this process's CPU, where the scheduler runs."""
    started, cpu_started = perf_counter(), process_time()
    sums = client.gather(client.map(_add_row, list(rows(count)), pure=False))
    seconds, cpu_seconds = perf_counter() - started, process_time() - cpu_started
    check_sums(sums, count)
    # Dask forgets finished tasks in the background, which must not slow the next contender.
    while any(client.has_what().values()):
        sleep(0.05)
    return count / seconds, count / cpu_seconds


def _add_row(row: dict[str, Any]) -> dict[str, Any]:
    return add_sync(**row).model_dump()
