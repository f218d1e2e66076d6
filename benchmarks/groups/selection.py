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

Records = list[dict[str, Any]]

MODEL = "Xenova/all-MiniLM-L6-v2"
SETTINGS = {"lexical": {}, "with the model": {"selection": {"model": MODEL}}}
TARGETS = {
    "lexical": {"toole": 0.59, "bfcl": 0.71, "declined": 20},
    "with the model": {"toole": 0.71, "bfcl": 0.75, "declined": 35},
}
USE_CASES = 5
WITH_USE_CASES = {"lexical": (0.68, 30), "with the model": (0.75, 45)}


def measure(options: Options) -> Iterator[Figure]:
    for ranking, settings in SETTINGS.items():
        home, targets = Path(ranking), TARGETS[ranking]
        home.mkdir()
        (home / "settings.toml").write_text(tomlkit.dumps(settings), "utf-8")
        declined = []
        for name in SELECTION_SETS:
            answers = _answers(*_set(name, options), home, options)
            answerable = [(tool, found) for tool, found in answers if tool]
            for top, target in ((1, at_least(targets[name])), (3, None)):
                # A request that was declined counts as a miss.
                recall = fmean(tool in found[:top] for tool, found in answerable)
                yield Figure(f"{ranking}: `{name}` recall@{top}", "", recall, target=target)
            declined.append(100 * fmean(not found for tool, found in answers if tool is None))
            yield Figure(f"{ranking}: `{name}` unanswerable requests declined", "%", declined[-1])
        mean = f"{ranking}: unanswerable requests declined, mean of both"
        yield Figure(mean, "%", fmean(declined), target=at_least(targets["declined"]))
        yield from _with_use_cases(ranking, home, options)


def _with_use_cases(ranking: str, home: Path, options: Options) -> Iterator[Figure]:
    """Each tool's first requests become its use cases, and all the tools are offered.

    The constants were fitted on the requests of the first, third, fifth… tool, and on as many of
    the unanswerable ones. Only the others are measured.
    """
    tools, queries = _set("toole", options)
    measured = [query for query in queries if query["tool"] is None][1::2]
    for position, tool in enumerate(tools):
        own = [query for query in queries if query["tool"] == tool["name"]]
        tool["use_cases"] = [query["query"] for query in own[:USE_CASES]]
        measured += own[USE_CASES:] if position % 2 else []
    answers = _answers(tools, measured, home, options)
    recall = fmean(found[:1] == [tool] for tool, found in answers if tool)
    declined = 100 * fmean(not found for tool, found in answers if tool is None)
    label, targets = f"{ranking}: `toole` with use cases,", WITH_USE_CASES[ranking]
    yield Figure(f"{label} recall@1", "", recall, target=at_least(targets[0]))
    yield Figure(
        f"{label} unanswerable requests declined", "%", declined, target=at_least(targets[1])
    )


def _set(name: str, options: Options) -> list[Records]:
    return [_read(options.selection / f"{name}.{part}.jsonl") for part in ("tools", "queries")]


def _answers(
    tools: Records, queries: Records, home: Path, options: Options
) -> list[tuple[str | None, list[str]]]:
    """For each request, the right tool and the tools that were selected."""
    queries = queries[:: options.size(1, quick=10)]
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


def _read(file: Path) -> Records:
    with file.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]
