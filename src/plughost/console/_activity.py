"""The last few minutes of calls, step by step, for the charts."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from plughost._engine.model.call import Call
from plughost._engine.model.stats import Stats

STEP_SECONDS = 5
STEPS = 60


class Activity:
    """Its size does not depend on the traffic: a step keeps only its latest durations."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._steps: deque[tuple[int, defaultdict[str, Stats]]] = deque(maxlen=STEPS)

    def record(self, call: Call) -> None:
        if call.operation is None:
            return
        step = int(self._clock() // STEP_SECONDS)
        if not self._steps or self._steps[-1][0] != step:
            self._steps.append((step, defaultdict(Stats)))
        stats = self._steps[-1][1][call.operation.plugin]
        stats.record(call.duration)
        if call.error:
            stats.failures += 1

    def series(self) -> dict[str, Any]:
        """`times`, and for each plugin that was called, a list of the same length a measure."""
        now = int(self._clock() // STEP_SECONDS)
        window, recorded = range(now - STEPS + 1, now + 1), dict(self._steps)
        steps: list[dict[str, Stats]] = [recorded.get(step, {}) for step in window]
        called = sorted({plugin for step in steps for plugin in step})
        return {
            "step_s": STEP_SECONDS,
            "times": [step * STEP_SECONDS for step in window],
            "plugins": {name: _measures([step.get(name) for step in steps]) for name in called},
        }


def _measures(steps: list[Stats | None]) -> dict[str, list[Any]]:
    return {
        "calls": [stats.calls if stats else 0 for stats in steps],
        "error_rate": [stats and stats.failures / stats.calls for stats in steps],
        **{
            f"p{n}_ms": [stats and round(stats.percentile(n) * 1000, 3) for stats in steps]
            for n in (50, 95, 99)
        },
    }
