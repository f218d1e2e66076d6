"""A lexical search of a large generated catalog, beside fastmcp's BM25 search."""

import asyncio
import itertools
import random
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool
from harness.catalogs import source_of
from harness.figures import Figure, times_faster
from harness.options import Options
from harness.timing import Trial, expect, medians

from plughost import Workbench

VERBS = """approve archive audit cancel compare copy count create delete export import inspect lock
    merge print publish rename restore sign translate"""
THINGS = """booking budget calendar certificate contract diagram drawing estimate invoice ledger
    licence manual message payment permit photo policy receipt recipe roster schedule shipment
    survey ticket warranty"""
PLACES = """airport bakery bank bridge campus clinic factory farm garage harbour hotel library mine
    museum office prison school stadium theatre warehouse"""
REQUESTS = 10


def measure(options: Options) -> Iterator[Figure]:
    subjects = list(itertools.product(VERBS.split(), THINGS.split(), PLACES.split()))
    subjects = subjects[:: options.size(1, quick=21)]
    tools = [_tool(*subject) for subject in subjects]
    requests = {
        f"please {verb} the latest {thing} for our {place}": f"{verb}_{place}_{thing}"
        for verb, thing, place in random.Random(0).sample(subjects, REQUESTS)
    }
    transform, their_tools = BM25SearchTransform(max_results=3), [Tool(**tool) for tool in tools]

    with (
        asyncio.Runner() as loop,
        Workbench.open(home="home", sources=[source_of(tools)]) as workbench,
    ):

        def theirs(request: str) -> Any:
            # Its ranking alone. Its public search tool also lists the catalog and renders results.
            return loop.run(transform._search(their_tools, request))

        trials = {"ours": _trial(workbench.select, requests), "fastmcp": _trial(theirs, requests)}
        took = medians(trials, options.size(7, quick=1))
    measured = f"a lexical search of {len(tools):,} generated operations"
    yield Figure(measured, "ms", took["ours"], took["fastmcp"], "fastmcp", times_faster(10))


def _tool(verb: str, thing: str, place: str) -> dict[str, Any]:
    properties = {
        f"{thing}_id": {"type": "string", "description": f"Which {thing} to use."},
        "note": {"type": "string", "description": "A note for the record."},
    }
    return {
        "name": f"{verb}_{place}_{thing}",
        "description": f"{verb.title()} the {thing} that belongs to a {place}, and report on it.",
        "parameters": {"type": "object", "properties": properties},
    }


def _trial(search: Callable[[str], Any], requests: dict[str, str]) -> Trial:
    """Milliseconds a search, with the index already built."""

    def trial() -> float:
        started = perf_counter()
        best = {request: search(request)[0].name for request in requests}
        seconds = perf_counter() - started
        expect(best, requests)
        return seconds / len(requests) * 1e3

    trial()
    return trial
