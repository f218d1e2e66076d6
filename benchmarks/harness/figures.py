"""A measured figure, and the target that it is held to."""

from dataclasses import dataclass
from typing import Literal

# A measured "the same" or "flat" needs some room for noise.
SAME_COST = 1.2
FLAT_MEMORY = 1.1


@dataclass(frozen=True)
class Target:
    """A bound on our value, on ours / reference, on reference / ours, or on ours - reference."""

    on: Literal["value", "ratio", "speedup", "excess"]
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
        match self.target.on:
            case "value":
                reached = self.ours
            case "ratio":
                reached = self.ours / self.reference
            case "speedup":
                reached = self.reference / self.ours
            case "excess":
                reached = self.ours - self.reference
        bound = self.target.bound
        return reached <= bound if self.target.sign == "≤" else reached >= bound


def at_most(value: float) -> Target:
    return Target("value", "≤", value)


def at_least(value: float) -> Target:
    return Target("value", "≥", value)


def at_most_times(ratio: float) -> Target:
    return Target("ratio", "≤", ratio)


def at_least_times(ratio: float) -> Target:
    return Target("ratio", "≥", ratio)


def times_faster(speedup: float) -> Target:
    return Target("speedup", "≥", speedup)


def at_most_over(excess: float) -> Target:
    return Target("excess", "≤", excess)
