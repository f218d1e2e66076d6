"""How often `Workbench.select`, with its defaults, finds the right tool or rightly finds none.

Each set is two files. NAME.tools.jsonl has a `name`, `description` and `parameters` (JSON Schema)
on each line. NAME.queries.jsonl has a `query` and its `tool`, which is null if none fits.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import tomlkit
from harness.catalogs import source_of
from harness.figures import Figure, at_least
from harness.options import SELECTION_SETS, Options
from harness.timing import expect

from plughost import Workbench

MODEL = "Xenova/all-MiniLM-L6-v2"
SETTINGS = {"lexical": {}, "with the model": {"selection": {"model": MODEL}}}
TARGETS = {
    "lexical": {"toole": 0.59, "bfcl": 0.71, "declined": 20},
    "with the model": {"toole": 0.71, "bfcl": 0.75, "declined": 35},
}


def measure(options: Options) -> Iterator[Figure]:
    for ranking, settings in SETTINGS.items():
        home, targets = Path(ranking), TARGETS[ranking]
        home.mkdir()
        (home / "settings.toml").write_text(tomlkit.dumps(settings), "utf-8")
        declined = []
        for name in SELECTION_SETS:
            answers = _answers(name, home, options)
            answerable = [(tool, found) for tool, found in answers if tool]
            for top, target in ((1, at_least(targets[name])), (3, None)):
                # A request that was declined counts as a miss.
                recall = fmean(tool in found[:top] for tool, found in answerable)
                yield Figure(f"{ranking}: `{name}` recall@{top}", "", recall, target=target)
            declined.append(100 * fmean(not found for tool, found in answers if tool is None))
            yield Figure(f"{ranking}: `{name}` unanswerable requests declined", "%", declined[-1])
        mean = f"{ranking}: unanswerable requests declined, mean of both"
        yield Figure(mean, "%", fmean(declined), target=at_least(targets["declined"]))


def _answers(name: str, home: Path, options: Options) -> list[tuple[str | None, list[str]]]:
    """For each request, the right tool and the tools that were selected."""
    tools = _read(options.selection / f"{name}.tools.jsonl")
    queries = _read(options.selection / f"{name}.queries.jsonl")[:: options.size(1, quick=10)]
    with Workbench.open(home=home, sources=[source_of(tools)]) as workbench:
        offered = {tool.name: tool.input_schema for tool in workbench.tools()}
        for tool in tools:
            expect(_descriptions(offered[tool["name"]]), _descriptions(tool["parameters"]))
        return [
            (query["tool"], [match.name for match in workbench.select(query["query"], top_k=3)])
            for query in queries
        ]


def _descriptions(schema: dict[str, Any]) -> dict[str, str | None]:
    return {name: field.get("description") for name, field in schema.get("properties", {}).items()}


def _read(file: Path) -> list[dict[str, Any]]:
    with file.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]
