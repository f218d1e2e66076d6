from typing import Any

from plughost._engine.loading.slot import Crashes, Slot
from plughost._engine.model.plugin import Plugin
from plughost._engine.model.stats import Stats


def health_report(plugin: Plugin, stats: Stats, slot: Slot | None) -> dict[str, Any]:
    crashes = slot.crashes if slot else Crashes()
    label, score = ("critical", 30) if crashes.looping else stats.health()
    return {
        "label": label,
        "score": score,
        "isolation": slot.admission.isolation if slot else "none",
        "calls": stats.calls,
        "failures": stats.failures,
        "in_flight": plugin.in_flight,
        **{f"p{n}_ms": round(stats.percentile(n) * 1000, 3) for n in (50, 95, 99)},
        "crashes": crashes.total,
        "crash_loop": crashes.looping,
        "restart_in_s": round(crashes.pause_left, 1),
    }
