from typing import Any

from plughost._engine.model.plugin import Plugin
from plughost._engine.model.stats import Stats


def health_report(plugin: Plugin, stats: Stats) -> dict[str, Any]:
    total, restarts = stats.total(), plugin.restarts
    label, score = ("critical", 30) if restarts.active else total.health()
    return {
        "label": label,
        "score": score,
        "isolation": plugin.isolation,
        "calls": total.calls,
        "failures": total.failures,
        "refusals": total.refusals,
        "workers": plugin.version.runtime.workers if plugin.version.runtime else 0,
        "in_flight": len(plugin.version.calls),
        **{f"p{n}_ms": round(total.percentile(n) * 1000, 3) for n in (50, 95, 99)},
        "crashes": stats.crashes,
        "last_crash": stats.last_crash,
        "crash_loop": restarts.active,
        "restart_in_s": round(restarts.pause_left, 1),
    }
