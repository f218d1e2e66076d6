"""A measured figure, and the target that it is held to."""

from dataclasses import dataclass
from typing import Literal

# A measured "the same" or "flat" needs some room for noise.
SAME_COST = 1.2
FLAT_MEMORY = 1.1


@dataclass(frozen=True)
class Target:
    """A bound on our value, or on ours / reference. Both sides of a ratio are costs."""

    on: Literal["value", "ratio"]
    sign: Literal["≤", "≥"]
    bound: float


@dataclass(frozen=True)
class Figure:
    measure: str
    unit: str
    ours: float
    reference: float | None = None
    against: str = ""
    """What the reference is."""
    target: Target | None = None
    bar: str = ""
    """Its label on the chart, if it belongs there."""

    @property
    def met(self) -> bool:
        reached = self.ours if self.target.on == "value" else self.ours / self.reference
        bound = self.target.bound
        return reached <= bound if self.target.sign == "≤" else reached >= bound


def at_most(value: float) -> Target:
    return Target("value", "≤", value)


def at_least(value: float) -> Target:
    return Target("value", "≥", value)


def at_most_times(ratio: float) -> Target:
    return Target("ratio", "≤", ratio)


def times_faster(speedup: float) -> Target:
    return at_most_times(1 / speedup)
