"""The one store of statistics: counters that are exact, and records that are bounded."""

import math
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

from plughost.contract._errors import ErrorCode

RECENT_CALLS = 200
ERRORS_PER_PLUGIN = 50
ERRORS_IN_ALL = 500
CALLERS_FAULTS = (
    ErrorCode.INVALID_ARGUMENTS,
    ErrorCode.INPUT_TOO_LARGE,
    ErrorCode.NOT_PERMITTED,
    ErrorCode.NEEDS_CONFIRMATION,
)
_HEALTH = ((95, "excellent", 100), (80, "good", 80), (60, "degraded", 60), (0, "critical", 30))


@dataclass(slots=True)
class Tally:
    """Some calls of one plugin."""

    runs: int = 0
    failed_runs: int = 0
    refusals: int = 0
    """Calls that were turned away, which say nothing of the plugin's health or speed."""
    seconds: float = 0.0
    slowest: float = 0.0
    fastest: float = math.inf
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT_CALLS))
    errors: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=ERRORS_PER_PLUGIN))

    def record(self, seconds: float) -> None:
        self.runs += 1
        self.seconds += seconds
        self.recent.append(seconds)
        if seconds > self.slowest:
            self.slowest = seconds
        if seconds < self.fastest:
            self.fastest = seconds

    def record_failure(self, seconds: float, error: dict[str, Any], *, refused: bool) -> None:
        if refused:
            self.refusals += 1
        else:
            self.record(seconds)
            self.failed_runs += 1
            self.errors.append(error)

    def __add__(self, later: "Tally") -> "Tally":
        return Tally(
            self.runs + later.runs,
            self.failed_runs + later.failed_runs,
            self.refusals + later.refusals,
            self.seconds + later.seconds,
            max(self.slowest, later.slowest),
            min(self.fastest, later.fastest),
            self.recent + later.recent,
            self.errors + later.errors,
        )

    @property
    def calls(self) -> int:
        return self.runs + self.refusals

    @property
    def failures(self) -> int:
        return self.failed_runs + self.refusals

    @property
    def mean(self) -> float:
        return self.seconds / self.runs if self.runs else 0.0

    @property
    def least(self) -> float:
        return self.fastest if self.runs else 0.0

    def percentile(self, percent: float) -> float:
        """Of the recent runs, by nearest rank."""
        ordered = sorted(self.recent)
        return ordered[math.ceil(percent / 100 * len(ordered)) - 1] if ordered else 0.0

    def success_percent(self, of: int) -> float:
        """`of` is `calls` or `runs`."""
        return 100 * (self.runs - self.failed_runs) / of if of else 0.0

    def health(self) -> tuple[str, int]:
        if not self.runs:
            return "untested", 0
        percent = self.success_percent(of=self.runs)
        return next((label, score) for bar, label, score in _HEALTH if percent >= bar)


@dataclass(slots=True)
class Stats:
    """All that is counted under one plugin's name. A call is recorded once, in `current`."""

    current: Tally = field(default_factory=Tally)
    """What a class-style plugin shows as its own: since it started, or was reset."""
    earlier: Tally = field(default_factory=Tally)
    crashes: int = 0
    last_crash: str | None = None

    def reset(self) -> None:
        self.earlier, self.current = self.total(), Tally()

    def total(self) -> Tally:
        return self.earlier + self.current


def error_record(plugin: str | None, message: str, **details: Any) -> dict[str, Any]:
    return {"plugin": plugin, "ts": time.time(), "msg": message, **details}


class Metrics:
    """The statistics of one host. They never hold a call's arguments."""

    def __init__(self) -> None:
        self.plugins: defaultdict[str, Stats] = defaultdict(Stats)
        self.errors: deque[dict[str, Any]] = deque(maxlen=ERRORS_IN_ALL)
        self.events: defaultdict[str, int] = defaultdict(int)

    def record_failure(
        self, seconds: float, error: dict[str, Any], *, refused: bool = False
    ) -> None:
        self.errors.append(error)
        if error["plugin"] is not None:  # unknown names are the caller's, and without number
            self.plugins[error["plugin"]].current.record_failure(seconds, error, refused=refused)

    def of(self, plugin: str) -> Stats:
        return self.plugins.get(plugin) or Stats()

    def renew(self, plugin: str) -> Stats:
        """For a new instance under this name. The one before it keeps what it showed."""
        before = self.of(plugin)
        self.plugins[plugin] = Stats(Tally(), before.total(), before.crashes, before.last_crash)
        return self.plugins[plugin]
