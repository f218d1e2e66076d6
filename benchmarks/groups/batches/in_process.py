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
from harness.figures import FLAT_MEMORY, Figure, at_most_times
from harness.installation import PLUGHOST, program
from harness.options import Options
from harness.timing import expect, medians, output_of, resident_mb
from pydantic_core import from_json

from groups.batches.rows import check_sums, rows

OUTPUT = Path("out.jsonl")
SAMPLE_SECONDS = 0.02


def speed(options: Options) -> Iterator[Figure]:
    count = options.size(200_000, quick=5000)
    handlers = {
        "a `def` handler": ("add_sync", at_most_times(4)),
        "an inline handler": ("add_inline", at_most_times(3)),
        "an async handler": ("add", None),
    }
    commands = {kind: _command(name, count) for kind, (name, _) in handlers.items()}
    commands["loop"] = [*program("plain_loop"), _input_file(count), OUTPUT]
    trials = {kind: partial(_time_a_row, command, count) for kind, command in commands.items()}
    took = medians(trials, options.size(5, quick=1))
    for kind, (_, target) in handlers.items():
        measured = f"`plughost map` of {kind}: a row of {count:,}, start-up included"
        yield Figure(measured, "µs", took[kind], took["loop"], "a plain loop", target)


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


def _time_a_row(command: list[Any], count: int) -> float:
    started = time.perf_counter()
    output_of(command)
    seconds = time.perf_counter() - started
    _check_and_remove_output(count)
    return seconds / count * 1e6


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
