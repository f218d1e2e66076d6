import json

import pytest

from plughost import PluginError, PluginManager, PluginPriority, RetrievalPlugin
from support.class_plugins import fail, failing, field, plugin


async def test_each_event_reaches_its_hook_with_its_arguments():
    manager, heard = PluginManager(), []
    events = ["system.startup", "plugin.registered", "plugin.failed", "plugin.executed"]
    events += ["plugin.unregistered", "system.shutdown"]
    for event in events:
        manager.on(event, lambda event=event, **details: heard.append((event, details)))
    probe = plugin(run=failing(1))

    async with manager:
        await manager.register(probe)
        await manager.execute_batch([("probe", {})] * 2, parallel=False)
        await manager.unregister("probe")

    assert [event for event, _ in heard] == events
    assert "not yet" in heard[2][1].pop("error")
    assert [details for _, details in heard] == [
        {"manager": manager},
        {"plugin": probe},
        {"plugin": probe},
        {"plugin": probe, "result": {"done": True}},
        {"plugin_name": "probe"},
        {"manager": manager},
    ]
    assert manager.metrics.summary()["hook_call_counts"] == dict.fromkeys(events, 1)


async def test_hooks_run_by_priority_until_they_are_removed(manager, add):
    order = []

    async def urgent(**details):
        order.append("urgent")

    await add()
    manager.on("plugin.executed", lambda **details: order.append("usual"))
    manager.on("plugin.executed", urgent, PluginPriority.HIGH)
    await manager.execute("probe", {})
    manager.off("plugin.executed", urgent)
    await manager.execute("probe", {})
    assert order == ["urgent", "usual", "usual"]


async def test_a_hook_that_raises_is_logged_and_changes_no_result(manager, add, caplog):
    await add(run=failing(1))
    for event in ("plugin.executed", "plugin.failed"):
        manager.on(event, lambda **details: 1 / 0)

    with pytest.raises(PluginError, match="not yet"):
        await manager.execute("probe", {})
    assert await manager.execute("probe", {}) == {"done": True}
    assert caplog.text.count("ZeroDivisionError") == 2


async def test_the_dashboard_and_the_lists_are_plain_data(manager, add):
    await add("find", failing(1), base=RetrievalPlugin, tags=["clay"], capabilities=["search"])
    await add("idle", config={"enabled": False})
    await manager.execute_batch([("find", {})] * 5)

    dashboard = json.loads(json.dumps(manager.dashboard()))
    [find, _], metrics = dashboard.pop("plugins"), dashboard.pop("metrics")
    assert dashboard == {
        "system_version": "1.0.0",
        "safe_mode": False,
        "hot_reload": False,
        "total_plugins": 2,
        "enabled_plugins": 1,
    }
    assert find["execution"] == {"total": 5, "success": 4, "failure": 1, "success_rate": "80.0%"}
    assert (metrics["error_rate_pct"], metrics["top_plugins"]) == (20.0, [["find", 5]])
    assert manager.metrics.plugin_report("find")["success_rate"] == 80.0

    good = {"label": "good", "score": 80, "status": "enabled", "enabled": True}
    idle = {"label": "untested", "score": 0, "status": "disabled", "enabled": False}
    assert (find["health"], manager.health_check_all()) == (good, {"find": good, "idle": idle})
    assert manager.list_plugins("retrieval") == [
        {"name": "find", "version": "1.0.0", "type": "retrieval", "enabled": True}
        | {"status": "enabled", "capabilities": ["search"], "tags": ["clay"], "cost_tier": "free"}
    ]


async def test_metrics_and_journals_never_hold_a_calls_arguments(manager, add):
    async def validate(self, input_data):
        int(input_data["card"])

    await add("quoting", lambda data: int(data["card"]))
    await add("checking", members={"validate": validate})
    await add("choosing", input_schema=[field("card", enum=["red"])])
    await add("cold", fail)
    await manager.execute_batch([(name, {"card": "4111-x"}) for name in manager.registry.names()])

    dashboard = manager.dashboard()
    assert len(dashboard["metrics"]["recent_errors"]) == 4
    assert "ValueError (" in dashboard["plugins"][0]["current_error"]
    assert "RuntimeError: the kiln is cold" in dashboard["plugins"][3]["current_error"]
    assert "4111" not in json.dumps(dashboard)


async def test_a_slow_call_is_logged(manager, add, caplog):
    await add()
    await manager.execute("probe", {})
    assert "was slow" not in caplog.text
    manager.sandbox.slow_threshold = 0
    await manager.execute("probe", {})
    assert "'probe' was slow" in caplog.text
