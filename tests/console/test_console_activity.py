"""The series behind the charts."""

from types import SimpleNamespace

from plughost.console._activity import STEP_SECONDS, STEPS, Activity


def call(plugin, milliseconds, error=None):
    operation = SimpleNamespace(plugin=plugin)
    return SimpleNamespace(operation=operation, duration=milliseconds / 1000, error=error)


def test_each_step_has_its_own_figures_until_it_leaves_the_window():
    now = 1000
    activity = Activity(lambda: now)
    for milliseconds in range(1, 101):
        activity.record(call("busy", milliseconds, error=milliseconds % 4 == 0))
    now += 2 * STEP_SECONDS
    activity.record(call("calm", 7))

    series = activity.series()

    assert series["times"][-3:] == [1000, 1005, 1010]
    assert {name: values[-3:] for name, values in series["plugins"]["busy"].items()} == {
        "calls": [100, 0, 0],
        "error_rate": [0.25, None, None],
        "p50_ms": [50, None, None],
        "p95_ms": [95, None, None],
        "p99_ms": [99, None, None],
    }
    now += (STEPS - 1) * STEP_SECONDS
    assert list(activity.series()["plugins"]) == ["calm"]
