"""How well each operation fits a request, and whether that is well enough.

Chance matches grow with the catalog and with the request, so a fixed threshold would be too
strict for a small catalog and too lax for a large one. Both bars below rise with them instead.
"""

import math

from plughost._engine.selection.lexical import LexicalIndex

# By words: about half a word that names one operation, for each root of the words that could match.
_LEXICAL_BAR = 0.27
# By meaning: a cosine that unrelated texts seldom reach, and more for each e-fold of operations.
_SEMANTIC_BAR = 0.2
_SEMANTIC_BAR_GROWTH = 0.04
_WORDS_BESIDE_MEANING = 0.3
# Use cases are worded like requests, so they come a little close to any. An operation that has them
# must score higher by up to this much, or it would answer all and crowd out those that have none.
_USE_CASES_IN_COSINE = 0.3
_USE_CASES_IN_WORDS = 2.0


class Evidence:
    def __init__(self, index: LexicalIndex, request: str, cosines: dict[str, float] | None) -> None:
        self._index = index
        self._terms = index.weighted_terms(request)
        self.scores = words = index.scores(self._terms)
        if cosines is None:
            known = sum(weight for term, weight in self._terms.items() if index.strengths(term))
            self._bar = _LEXICAL_BAR * math.sqrt(max(known, 1))
            self._runner_up_bar = 0.0
        else:
            words = self._discounted(words, _USE_CASES_IN_WORDS)
            self.scores = {
                name: cosine + _WORDS_BESIDE_MEANING * words.get(name, 0.0)
                for name, cosine in self._discounted(cosines, _USE_CASES_IN_COSINE).items()
            }
            self._bar = _SEMANTIC_BAR + _SEMANTIC_BAR_GROWTH * math.log(len(index))
            self._runner_up_bar = self._bar / 2

    def fits(self, name: str, *, as_runner_up: bool) -> bool:
        bar = self._runner_up_bar if as_runner_up else self._bar
        return self.scores[name] > bar or self._has_the_words(name)

    def shown_score(self, name: str) -> float:
        """From 0 to 1, with the bar at one half."""
        score = max(self.scores[name], 0.0)
        return score / (score + self._bar)

    def _discounted(self, scores: dict[str, float], most: float) -> dict[str, float]:
        # Squared, because one or two use cases add many terms and few chance matches.
        shares = self._index.use_case_shares
        for name in shares.keys() & scores.keys():
            scores[name] /= 1 + most * shares[name] ** 2
        return scores

    def _has_the_words(self, name: str) -> bool:
        """All of a short request's, or half of a longer one's, however common they are."""
        held = sum(name in self._index.strengths(term) for term in self._terms)
        return held >= max(len(self._terms) / 2, min(len(self._terms), 2), 1)
