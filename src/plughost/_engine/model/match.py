from collections.abc import Callable, Sequence
from dataclasses import dataclass

EmbedFunction = Callable[[str], Sequence[float]]


@dataclass(frozen=True, slots=True)
class Match:
    """A match is an operation that `select` found for a request."""

    name: str
    """The operation's name."""
    score: float
    """How well the operation fits, from 0 to 1."""
