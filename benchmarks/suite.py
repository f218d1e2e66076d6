"""Run the chosen groups and report them. `run.py` starts this in the benchmarks' environment."""

import contextlib
import importlib
import multiprocessing
import shutil
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter

from harness import report
from harness.figures import Figure
from harness.options import CHART, GROUPS, PAGE, Options, parse_options


def measure(group: str, options: Options) -> list[Figure]:
    """One group's figures. It works in an empty folder, and cannot print into the table."""
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(sys.stderr),
    ):
        return list(importlib.import_module(f"groups.{group}").measure(options))


def measure_in_new_process(group: str, options: Options) -> list[Figure]:
    # One group's imports, threads and heap would otherwise weigh on the next.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, group, options).result()


def unmet_need(group: str, options: Options) -> str | None:
    if group == "selection" and options.selection is None:
        return "its data, given as `--selection FOLDER`"
    if group == "console" and shutil.which("wrk") is None:
        return "the load generator `wrk` on PATH"
    if group == "network" and not (sys.platform == "linux" and shutil.which("nginx")):
        return "Linux, with `nginx` on PATH"
    return None


def main() -> int:
    options = parse_options()
    results: dict[str, list[Figure]] = {}
    notes = ["A quick run only checks the harness: its figures mean little."] * options.quick
    failed = False
    for group in options.groups:
        if need := unmet_need(group, options):
            notes.append(f"The group `{group}` is left out: it needs {need}.")
            continue
        started = perf_counter()
        try:
            results[group] = measure_in_new_process(group, options)
        except Exception:  # the other groups are still worth having
            traceback.print_exc()
            notes.append(f"The group `{group}` failed, and is left out.")
            failed = True
        print(f"{group}: {perf_counter() - started:.0f} s", file=sys.stderr)

    table = report.table({GROUPS[group]: figures for group, figures in results.items()})
    text = "\n\n".join([table, report.hardware(), *notes])
    print(text)
    if options.write and failed:
        print(f"{PAGE.name} is unchanged, because a group failed.", file=sys.stderr)
    elif options.write:
        from harness.chart import draw

        draw(results["calls"], CHART)
        report.replace_figures(PAGE, text)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
