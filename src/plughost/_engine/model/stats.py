"""Counters that are exact, and records that are bounded."""

import math
import time
from collections import defaultdict, deque
from typing import Any

from plughost.contract._errors import ErrorCode

RECENT_CALLS = 200
ERRORS_PER_PLUGIN = 50
ERRORS_IN_ALL = 500
_CALLERS_FAULTS = (
    ErrorCode.INVALID_ARGUMENTS,
    ErrorCode.INPUT_TOO_LARGE,
    ErrorCode.NOT_PERMITTED,
    ErrorCode.NEEDS_CONFIRMATION,
)
_HEALTH = ((95, "excellent", 100), (80, "good", 80), (60, "degraded", 60), (0, "critical", 30))


class Stats:
    """The calls of one plugin."""

    __slots__ = (
        "calls",
        "errors",
        "failures",
        "fastest",
        "recent",
        "refusals",
        "seconds",
        "slowest",
    )

    def __init__(self) -> None:
        self.calls = self.failures = 0
        self.refusals = 0
        """Failures that were the caller's, which say nothing of the plugin's health."""
        self.seconds = self.slowest = 0.0
        self.fastest = math.inf
        self.recent: deque[float] = deque(maxlen=RECENT_CALLS)
        self.errors: deque[dict[str, Any]] = deque(maxlen=ERRORS_PER_PLUGIN)

    def record(self, seconds: float) -> None:
        self.calls += 1
        self.seconds += seconds
        self.recent.append(seconds)
        if seconds > self.slowest:
            self.slowest = seconds
        if seconds < self.fastest:
            self.fastest = seconds

    def record_failure(self, seconds: float, error: dict[str, Any]) -> None:
        self.record(seconds)
        self.failures += 1
        self.refusals += error.get("code") in _CALLERS_FAULTS
        self.errors.append(error)

    @property
    def success_percent(self) -> float:
        return 100 * (self.calls - self.failures) / self.calls if self.calls else 0.0

    @property
    def mean(self) -> float:
        return self.seconds / self.calls if self.calls else 0.0

    @property
    def least(self) -> float:
        return self.fastest if self.calls else 0.0

    def percentile(self, percent: float) -> float:
        """Of the recent calls, by nearest rank."""
        ordered = sorted(self.recent)
        return ordered[math.ceil(percent / 100 * len(ordered)) - 1] if ordered else 0.0

    def health(self) -> tuple[str, int]:
        if not (tried := self.calls - self.refusals):
            return "untested", 0
        percent = 100 * (self.calls - self.failures) / tried
        return next((label, score) for bar, label, score in _HEALTH if percent >= bar)


def error_record(plugin: str | None, message: str, **details: Any) -> dict[str, Any]:
    return {"plugin": plugin, "ts": time.time(), "msg": message, **details}


class Metrics:
    """The one metrics store of a host. It never holds a call's arguments."""

    def __init__(self) -> None:
        self.plugins: defaultdict[str, Stats] = defaultdict(Stats)
        self.errors: deque[dict[str, Any]] = deque(maxlen=ERRORS_IN_ALL)
        self.events: defaultdict[str, int] = defaultdict(int)

    def record_failure(self, seconds: float, error: dict[str, Any]) -> None:
        self.errors.append(error)
        if error["plugin"] is not None:  # unknown names are the caller's, and without number
            self.plugins[error["plugin"]].record_failure(seconds, error)

    def of(self, plugin: str) -> Stats:
        return self.plugins.get(plugin) or Stats()
