"""The one ranking behind every `select`, `search` and `find`."""

import heapq
import threading
from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean

from plughost._engine.model.match import Match
from plughost._engine.model.operation import Operation
from plughost._engine.model.registry import Registry
from plughost._engine.selection.embedding import Embedder
from plughost._engine.selection.fit import Evidence
from plughost._engine.selection.lexical import LexicalIndex
from plughost._engine.selection.text import split_identifiers

MOST_REQUEST_CHARACTERS = 4000
_NONSENSE = "vrub olnex tiqua hemp jasdow"
_USUAL_CLOSENESS = 0.1


class Selector:
    """It hears of changes on the event loop, and may be asked from any thread."""

    def __init__(self, registry: Registry, embedder: Callable[[], Embedder | None]) -> None:
        self._embedder = cache(embedder)
        self._index = LexicalIndex()
        self._operations: dict[str, Operation] = {}
        self._texts: list[str] | None = None
        self._stretch = 1.0
        self._lock = threading.Lock()
        self._changes: dict[str, Operation | None] = {one.name: one for one in registry}
        registry.listeners.append(self._note_change)

    def select(
        self,
        request: str,
        top_k: int,
        eligible: Callable[[Operation], bool] = lambda operation: True,
        *,
        lexical_only: bool = False,
    ) -> list[Match]:
        """The best `top_k` of the eligible operations; none if even the best does not fit."""
        request = request[:MOST_REQUEST_CHARACTERS]
        with self._lock:
            self._catch_up()
            if not self._operations or not request.strip():
                return []
            cosines = None if lexical_only else self._cosines(request)
            evidence = Evidence(self._index, request, cosines)
            ranking = [(-score, name) for name, score in evidence.scores.items()]
            heapq.heapify(ranking)
            matches: list[Match] = []
            while ranking and len(matches) < top_k:
                _, name = heapq.heappop(ranking)
                if not eligible(self._operations[name]):
                    continue
                if not evidence.fits(name, as_runner_up=bool(matches)):
                    break
                matches.append(Match(name, round(evidence.shown_score(name), 4)))
            return matches

    def _note_change(self, removed: Sequence[Operation], added: Sequence[Operation]) -> None:
        self._changes.update({one.name: None for one in removed} | {one.name: one for one in added})

    def _catch_up(self) -> None:
        while self._changes:
            name, operation = self._changes.popitem()
            self._index.remove(name)
            self._operations.pop(name, None)
            if operation is not None:
                self._index.add(operation)
                self._operations[name] = operation
            self._texts = None

    def _cosines(self, request: str) -> dict[str, float] | None:
        if (embedder := self._embedder()) is None:
            return None
        if self._texts is None:
            self._texts = [_gist(operation) for operation in self._operations.values()]
            # Some models put every two texts close together. Nonsense shows where their zero is.
            closeness = fmean(embedder.similarities(_NONSENSE, self._texts))
            self._stretch = max((1 - _USUAL_CLOSENESS) / max(1 - closeness, 0.05), 1.0)
        cosines = zip(self._operations, embedder.similarities(request, self._texts), strict=True)
        return {name: 1 - (1 - cosine) * self._stretch for name, cosine in cosines}


def _gist(operation: Operation) -> str:
    extras = (*operation.tags, *operation.abilities, *operation.use_cases)
    described = [(operation.name, " ".join([operation.description, *extras]))]
    for name, schema in operation.input_schema.get("properties", {}).items():
        described.append((name, schema.get("description", "") if isinstance(schema, dict) else ""))
    return " ".join(f"{split_identifiers(name)}: {text}" for name, text in described)
