"""What a pin of a whole private environment adds to a command, with pandas in it."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from harness.figures import Figure, at_most_times
from harness.installation import PLUGHOST
from harness.options import Options
from harness.timing import command_trial, expect, medians, output_of

PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "frames"
version = "1.0.0"
dependencies = ["pandas"]
entry-points."plughost.plugins".frames = "frames"
"""
PLUGIN = '''\
from plughost import PluginManifest

manifest = PluginManifest(name="frames", version="1.0.0")


def register(api):
    @api.registry.tool(read_only=True)
    def with_pandas() -> int:
        """Add two numbers in a series."""
        import pandas

        return int(pandas.Series([1, 2]).sum())

    @api.registry.tool(read_only=True)
    def without_pandas() -> int:
        """Add two numbers."""
        return 1 + 2
'''
CALLS = {"with_pandas": "that imports pandas", "without_pandas": "that leaves pandas alone"}


def measure(options: Options) -> Iterator[Figure]:
    (project := Path("frames").absolute()).mkdir()
    (project / "pyproject.toml").write_text(PROJECT, "utf-8")
    (project / "frames.py").write_text(PLUGIN, "utf-8")
    trials = {}
    for home, pin in {"pinned": ["--pin"], "unpinned": []}.items():
        variables = os.environ | {"PLUGHOST_HOME": str(Path(home).absolute())}
        output_of([PLUGHOST, "plugins", "install", project, "--build"], variables)
        output_of([PLUGHOST, "plugins", "allow", "frames", *pin], variables)
        for name in CALLS:
            trials[name, home] = command_trial(
                [PLUGHOST, "call", name, "--json"], variables, _check
            )
    took = medians(trials, options.size(21, quick=1))
    for name, kind in CALLS.items():
        label = f"`plughost call`, pinned, of an operation {kind}"
        pinned, unpinned = took[name, "pinned"], took[name, "unpinned"]
        yield Figure(label, "ms", pinned, unpinned, "unpinned", at_most_times(1.3))


def _check(output: str) -> None:
    expect(json.loads(output)["data"], 3)
