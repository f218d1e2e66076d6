from collections.abc import Callable, Sequence
from dataclasses import dataclass

EmbedFunction = Callable[[str], Sequence[float]]


@dataclass(frozen=True, slots=True)
class Match:
    """An operation that fits a request. `score` runs from 0 to 1."""

    name: str
    score: float
