"""BM25F: a term counts for more in a heavier field, and in a shorter one."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from plughost._engine.model.operation import Operation
from plughost._engine.selection.text import FILLER, Analyzer

# The specification's weights, which have none for parameters.
WEIGHTS = {
    "name": 3.0,
    "tags": 2.5,
    "description": 2.0,
    "abilities": 2.0,
    "use_cases": 1.5,
    "parameters": 1.0,
}
# The textbook k1 of 1.2, for a term that stands once in a description.
SATURATION = 1.2 * WEIGHTS["description"]
_LENGTH_EFFECT = 0.75
_FILLER_WEIGHT = 0.3
# In long use cases, a word that stands once is mostly incidental, as "Monday" is to a forecast.
# Beyond this many terms, such a word counts for less and less.
_FEW_TERMS = 12
# Rarity is judged as if this many unrelated operations stood beside the real ones. Otherwise
# every word would be common in a catalog of one.
_PADDING = 30


class LexicalIndex:
    def __init__(self) -> None:
        self._analyzer = Analyzer()
        self._filler = frozenset(self._analyzer.terms(FILLER))
        self._fields: dict[str, dict[str, Counter[str]]] = {}
        self._holders: defaultdict[str, set[str]] = defaultdict(set)
        self._total_length: Counter[str] = Counter()
        self._filled: Counter[str] = Counter()
        self._strengths: dict[str, dict[str, float]] = {}
        self.use_case_shares: dict[str, float] = {}
        """For an operation with use cases: the share of its terms that only they have."""

    def __len__(self) -> int:
        return len(self._fields)

    def add(self, operation: Operation) -> None:
        texts = {field: getattr(operation, field, None) for field in WEIGHTS}
        texts["parameters"] = list(_parameter_texts(operation.input_schema))
        joined = {
            f: text if isinstance(text, str) else " ".join(text or ()) for f, text in texts.items()
        }
        counted = {
            field: Counter(self._analyzer.terms(text)) for field, text in joined.items() if text
        }
        self._fields[operation.name] = fields = {f: terms for f, terms in counted.items() if terms}
        for field, terms in fields.items():
            self._total_length[field] += terms.total()
            self._filled[field] += 1
            for term in terms:
                self._holders[term].add(operation.name)
        if sampled := fields.get("use_cases"):
            own = {term for field in fields.keys() - {"use_cases"} for term in fields[field]}
            self.use_case_shares[operation.name] = 1 - len(own) / len(own.union(sampled))
        self._strengths.clear()

    def remove(self, name: str) -> None:
        self.use_case_shares.pop(name, None)
        for field, terms in self._fields.pop(name, {}).items():
            self._total_length[field] -= terms.total()
            self._filled[field] -= 1
            for term in terms:
                self._holders[term].discard(name)
                if not self._holders[term]:
                    del self._holders[term]
        self._strengths.clear()

    def weighted_terms(self, request: str) -> dict[str, float]:
        return {
            term: _FILLER_WEIGHT if term in self._filler or term.isdigit() else 1.0
            for term in self._analyzer.terms(request)
        }

    def strengths(self, term: str) -> dict[str, float]:
        """How strongly each operation that holds `term` is about it, from 0 to 1."""
        if term not in self._holders:
            return {}
        if term not in self._strengths:
            self._strengths[term] = {n: self._strength(n, term) for n in self._holders[term]}
        return self._strengths[term]

    def scores(self, terms: dict[str, float]) -> dict[str, float]:
        """A score of 1 means that the request has one word that no other operation uses."""
        scores: dict[str, float] = {}
        so_far = scores.get
        for term, weight in terms.items():
            strengths = self.strengths(term)
            worth = weight * self._rarity(len(strengths)) / self._rarity(1)
            for name, strength in strengths.items():
                scores[name] = so_far(name, 0.0) + worth * strength
        return scores

    def _rarity(self, holders: int) -> float:
        return math.log(1 + (len(self) + _PADDING - holders + 0.5) / (holders + 0.5))

    def _strength(self, name: str, term: str) -> float:
        weighted = 0.0
        for field, terms in self._fields[name].items():
            if count := terms.get(term):
                worth = float(count)
                if count == 1 and field == "use_cases":
                    worth = min(math.sqrt(_FEW_TERMS / terms.total()), 1)
                relative_length = terms.total() * self._filled[field] / self._total_length[field]
                damping = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * relative_length
                weighted += WEIGHTS[field] * worth / damping
        return weighted / (weighted + SATURATION)


def _parameter_texts(schema: Any) -> Iterator[str]:
    if isinstance(schema, list):
        for member in schema:
            yield from _parameter_texts(member)
    elif isinstance(schema, dict):
        for keyword, value in schema.items():
            if keyword == "description" and isinstance(value, str):
                yield value
            elif keyword == "enum" and isinstance(value, list):
                yield from (choice for choice in value if isinstance(choice, str))
            elif keyword in ("properties", "$defs") and isinstance(value, dict):
                yield from value if keyword == "properties" else ()
                yield from _parameter_texts(list(value.values()))
            elif keyword in ("items", "anyOf", "oneOf"):
                yield from _parameter_texts(value)
