"""What the command line costs with a hundred plugins that are slow to import."""

import json
import sys
from collections.abc import Iterator
from functools import partial

from harness.figures import Figure, at_most, at_most_times
from harness.installation import GENERATED_OPERATION, PLUGHOST, Installation, generated, program
from harness.options import Options
from harness.timing import command_trial, expect, medians, output_of

PLUGINS = 100
IMPORT_SECONDS = 0.02
OBJECTS = 10
IMPORTS = "from pydantic import BaseModel; import asyncio, typer"

_HOOK = """\
import pluggy


@pluggy.HookimplMarker("bench")
def answer():
    return 1
"""


def measure(options: Options) -> Iterator[Figure]:
    one, many = (generated(count, import_seconds=IMPORT_SECONDS) for count in (1, PLUGINS))
    call = [PLUGHOST, "call", GENERATED_OPERATION, "a=2", "b=3", "--json"]
    listing = [PLUGHOST, "plugins", "list", "--json"]
    trials = {
        "call": command_trial(call, generated(1, operations=2).variables, _check_sum),
        "call one": command_trial(call, one.variables, _check_sum),
        "call many": command_trial(call, many.variables, _check_sum),
        "imports": command_trial([sys.executable, "-c", IMPORTS], None, partial(expect, "")),
        "list": command_trial(listing, many.variables, _check_list),
        "scan": command_trial(program("typer_scan"), many.variables, _check_list),
    }
    took = medians(trials, options.size(21, quick=1))
    yield Figure(
        "`plughost call`",
        "ms",
        took["call"],
        took["imports"],
        f'`python -c "{IMPORTS}"`',
        at_most_times(1.6),
    )
    yield Figure(
        f"`plughost call`, {PLUGINS} plugins that each take {IMPORT_SECONDS * 1e3:g} ms to import",
        "ms",
        took["call many"],
        took["call one"],
        "one such plugin",
        at_most_times(1.3),
    )
    yield Figure(
        f"`plughost plugins list --json`, those {PLUGINS}",
        "ms",
        took["list"],
        took["scan"],
        "a Typer program that scans entry points",
        at_most_times(1.3),
    )
    yield _objects(options)
    modules = output_of(program("import_probe")).split()
    yield Figure("third-party modules after `import plughost`", "", len(modules), target=at_most(0))


def _objects(options: Options) -> Figure:
    sources = {f"hook{number}": _HOOK for number in range(OBJECTS)}
    variables = Installation("objects", sources, "bench.hooks").variables
    trials = {
        way: command_trial([*program("pluggy_host"), way], variables, _check_hooks)
        for way in ("gated", "plain")
    }
    took = medians(trials, options.size(41, quick=1))
    return Figure(
        f"a program that loads {OBJECTS} pluggy plugins with `load_objects`",
        "ms",
        took["gated"],
        took["plain"],
        "`load_setuptools_entrypoints`",
        at_most_times(1.5),
    )


def _check_hooks(output: str) -> None:
    expect(int(output), OBJECTS)


def _check_sum(output: str) -> None:
    expect(json.loads(output)["data"], 5)


def _check_list(output: str) -> None:
    expect(len(json.loads(output)["plugins"]), PLUGINS)
