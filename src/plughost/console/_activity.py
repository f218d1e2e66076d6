"""The last few minutes of calls, step by step, for the charts."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from plughost._engine.model.call import Call
from plughost._engine.model.stats import Tally

STEP_SECONDS = 5
STEPS = 60


class Activity:
    """Its size does not depend on the traffic: a step keeps only its latest durations."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._steps: deque[tuple[int, defaultdict[str, Tally]]] = deque(maxlen=STEPS)

    def record(self, call: Call) -> None:
        if call.operation is None:
            return
        step = int(self._clock() // STEP_SECONDS)
        if not self._steps or self._steps[-1][0] != step:
            self._steps.append((step, defaultdict(Tally)))
        tally = self._steps[-1][1][call.operation.plugin]
        tally.record(call.duration)
        if call.error:
            tally.failed_runs += 1

    def series(self) -> dict[str, Any]:
        """Return `times`, and for each plugin and measure a list of the same length."""
        now = int(self._clock() // STEP_SECONDS)
        window, recorded = range(now - STEPS + 1, now + 1), dict(self._steps)
        steps: list[dict[str, Tally]] = [recorded.get(step, {}) for step in window]
        called = sorted({plugin for step in steps for plugin in step})
        return {
            "step_s": STEP_SECONDS,
            "times": [step * STEP_SECONDS for step in window],
            "plugins": {name: _measures([step.get(name) for step in steps]) for name in called},
        }


def _measures(steps: list[Tally | None]) -> dict[str, list[Any]]:
    return {
        "calls": [tally.calls if tally else 0 for tally in steps],
        "error_rate": [tally and tally.failures / tally.calls for tally in steps],
        **{
            f"p{n}_ms": [tally and round(tally.percentile(n) * 1000, 3) for tally in steps]
            for n in (50, 95, 99)
        },
    }
