from typing import Any

from plughost._engine.model.stats import error_record
from plughost.manager._standalone import HostView

_TOP_PLUGINS = 5
_RECENT_ERRORS = 10


class PluginObservability(HostView):
    """This object keeps the counts, timings and recent errors of calls.

    The counts are exact, although only the most recent errors are kept. A manager records its own
    calls in `manager.metrics`.
    """

    def record_exec(self, name: str, elapsed: float, success: bool, error: str = "") -> None:
        """Record a call that you ran yourself, which took `elapsed` seconds."""
        if success:
            self._host.metrics.plugins[name].current.record(elapsed)
        else:
            message = self._host.secrets.mask(str(error))
            self._host.metrics.record_failure(elapsed, error_record(name, message))

    def record_hook(self, event: str) -> None:
        """Count one occurrence of an event, for `hook_call_counts` in the summary."""
        self._host.metrics.events[event] += 1

    def summary(self) -> dict[str, Any]:
        """Return the totals for all plugins. Refused calls count as failures.

        The keys are:

        - `total_executions`, `total_failures` and `error_rate_pct`
        - `top_plugins`, the 5 most called plugins as `(name, calls)`
        - `hook_call_counts`, by event
        - `recent_errors`, the last 10 errors, each with `plugin`, `ts` and `msg`
        """
        metrics = self._host.metrics
        totals = {name: stats.total() for name, stats in metrics.plugins.items()}
        calls = {name: tally.calls for name, tally in totals.items() if tally.calls}
        total = sum(calls.values())
        failures = sum(tally.failures for tally in totals.values())
        return {
            "total_executions": total,
            "total_failures": failures,
            "error_rate_pct": round(100 * failures / total, 1) if total else 0.0,
            "top_plugins": sorted(calls.items(), key=lambda one: (-one[1], one[0]))[:_TOP_PLUGINS],
            "hook_call_counts": dict(metrics.events),
            "recent_errors": [dict(error) for error in list(metrics.errors)[-_RECENT_ERRORS:]],
        }

    def plugin_report(self, name: str) -> dict[str, Any]:
        """Return the totals for one plugin.

        The keys are `name`, `executions`, `success_rate` (a percentage), `avg_ms`, `max_ms` and
        `min_ms`.
        """
        tally = self._host.metrics.of(self._host.registry.owner_of(name)).total()
        return {
            "name": name,
            "executions": tally.calls,
            "success_rate": round(tally.success_percent(of=tally.calls), 1),
            "avg_ms": round(tally.mean * 1000, 3),
            "max_ms": round(tally.slowest * 1000, 3),
            "min_ms": round(tally.least * 1000, 3),
        }
