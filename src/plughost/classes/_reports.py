"""A plugin's statistics, in the shapes that `get_stats` and `get_health` promise."""

from typing import TYPE_CHECKING, Any

from plughost._engine.model.stats import Stats

if TYPE_CHECKING:
    from plughost.classes._base import BasePlugin


def stats_of(plugin: "BasePlugin", stats: Stats) -> dict[str, Any]:
    timing = {
        "total_s": stats.seconds,
        "avg_s": stats.mean,
        "min_s": stats.least,
        "max_s": stats.slowest,
        "last_s": stats.recent[-1] if stats.recent else 0.0,
    }
    times = {
        "initialized": plugin.initialized_at,
        "last_executed": plugin.last_executed_at,
        "last_error": plugin.last_error_at,
    }
    return {
        "name": plugin.name,
        "version": plugin.metadata.version,
        "status": str(plugin.status),
        "execution": {
            "total": stats.calls,
            "success": stats.calls - stats.failures,
            "failure": stats.failures,
            "success_rate": f"{stats.success_percent:.1f}%",
        },
        "timing": {name: round(seconds, 6) for name, seconds in timing.items()},
        "timestamps": {name: time.isoformat() if time else None for name, time in times.items()},
        "error_journal_size": len(stats.errors),
        "current_error": plugin.error_msg,
    }


def health_of(plugin: "BasePlugin", stats: Stats) -> dict[str, Any]:
    label, score = stats.health()
    return {
        "label": label,
        "score": score,
        "status": str(plugin.status),
        "enabled": plugin.config.enabled,
    }
