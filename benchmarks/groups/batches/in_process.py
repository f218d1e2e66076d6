"""The real `plughost map` command, from file to file."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import psutil
from harness.figures import FLAT_MEMORY, Figure, at_least, at_most_times
from harness.installation import PLUGHOST
from harness.options import Options
from harness.timing import expect, medians, output_of, resident_mb
from pydantic_core import from_json

from groups.batches.rows import check_sums, rows

OUTPUT = Path("out.jsonl")
SAMPLE_SECONDS = 0.02


def speed(options: Options) -> Iterator[Figure]:
    count = options.size(200_000, quick=5000)
    handlers = {"an async": "add", "a sync": "add_sync"}
    trials = {kind: partial(_rows_a_second, name, count) for kind, name in handlers.items()}
    for kind, rate in medians(trials, options.size(3, quick=1)).items():
        measured = f"`plughost map` in process, {kind} handler, {count:,} rows, start-up included"
        yield Figure(measured, "rows/s", rate, target=at_least(30_000))


def memory(options: Options) -> Figure:
    few = options.size(100_000, quick=2000)
    many = few * 10
    return Figure(
        f"`plughost map`, peak memory at {many:,} rows",
        "MB",
        _peak_mb(many),
        _peak_mb(few),
        f"{few:,} rows",
        at_most_times(FLAT_MEMORY),
    )


def _rows_a_second(operation: str, count: int) -> float:
    command = _command(operation, count)
    started = time.perf_counter()
    output_of(command)
    seconds = time.perf_counter() - started
    _check_and_remove_output(count)
    return count / seconds


def _peak_mb(count: int) -> float:
    # Sampled, because the kernel's own peak for a child starts from the size of its parent.
    peak = 0.0
    with psutil.Popen(_command("add", count), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            time.sleep(SAMPLE_SECONDS)
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, resident_mb(process))
    expect(process.returncode, 0)
    _check_and_remove_output(count)
    return peak


def _command(operation: str, count: int) -> list[Any]:
    return [PLUGHOST, "map", operation, _input_file(count), "--out", OUTPUT]


@cache
def _input_file(count: int) -> Path:
    path = Path(f"{count}.jsonl")
    with path.open("w") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows(count))
    return path


def _check_and_remove_output(count: int) -> None:
    with OUTPUT.open("rb") as lines:
        check_sums((from_json(line)["data"] for line in lines), count)
    OUTPUT.unlink()
