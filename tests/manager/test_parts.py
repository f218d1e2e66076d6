"""The registry, the guard, the sandbox and the metrics, each built by itself."""

import asyncio

import pytest

from plughost import (
    ExecutionContext,
    ExecutionSandbox,
    PermissionGuard,
    PermissionType,
    PluginManager,
    PluginObservability,
    PluginPermissionError,
    PluginRegistry,
    RetrievalPlugin,
)
from plughost._engine.host import Host
from support.class_plugins import hang, plugin


@pytest.fixture
def registry():
    registry = PluginRegistry()
    registry.register(plugin("wheel", tags=["Clay"], capabilities=["Throwing pots"]))
    registry.register(plugin("atlas", base=RetrievalPlugin, description="Finds clay pits."))
    registry.register(plugin("broom", config={"enabled": False}))
    return registry


def test_a_registry_looks_plugins_up(registry):
    wheel, atlas, broom = registry.all()
    assert registry.names() == ["wheel", "atlas", "broom"]
    assert (registry.get("broom"), registry.get_or_raise("wheel")) == (broom, wheel)
    assert (registry.exists("wheel"), registry.exists("x"), registry.get("x")) == (1, 0, None)
    assert (registry.list_by_type("retrieval"), registry.list_by_type("x")) == ([atlas], [])
    assert registry.list_by_tag("cLAY") == registry.find_by_capability("THROW") == [wheel]
    assert registry.list_enabled() == [wheel, atlas]
    assert registry.search("clay pits") == [atlas, wheel]
    assert (registry.search("clay pits", top_k=1), registry.search("violin")) == ([atlas], [])
    assert wheel.life == []


def test_a_registry_refuses_a_taken_or_an_unknown_name(registry):
    with pytest.raises(KeyError, match="already registered"):
        registry.register(plugin("wheel"))
    registry.unregister("wheel")
    assert registry.list_by_tag("clay") == registry.search("throwing") == []
    for method in (registry.unregister, registry.get_or_raise):
        with pytest.raises(KeyError, match="wheel"):
            method("wheel")


def test_a_registry_describes_its_enabled_plugins(registry):
    wheel, atlas = (one.metadata for one in registry.list_enabled())
    assert registry.to_tool_descriptors() == [
        wheel.to_tool_descriptor(),
        atlas.to_tool_descriptor(),
    ]
    assert registry.to_anthropic_tools(["atlas", "broom", "x"]) == [atlas.to_anthropic_tool()]
    assert registry.to_tool_descriptors([]) == []
    assert registry.snapshot()[0] == {
        "name": "wheel",
        "version": "1.0.0",
        "type": "tool",
        "status": "disabled",
        "enabled": True,
        "tags": ["Clay"],
        "capabilities": ["Throwing pots"],
    }


def test_a_guard_grants_and_revokes(caplog):
    guard, probe = PermissionGuard(), plugin(permissions=[PermissionType.LLM_CALL, "own"])
    assert (guard.get_grants("probe"), guard.check_all_required(probe)) == (set(), False)
    assert "lacks the permission llm_call" in caplog.text

    guard.grant_all_required(probe)
    guard.assert_permission(probe, "llm_call")
    assert (guard.get_grants("probe"), guard.check_all_required(probe)) == ({"llm_call", "own"}, 1)
    assert not guard.check("other", "own")

    guard.revoke("probe", PermissionType.LLM_CALL)
    assert guard.get_grants("probe") == {"own"}
    with pytest.raises(PluginPermissionError, match="llm_call"):
        guard.assert_permission(probe, PermissionType.LLM_CALL)


@pytest.mark.parametrize(
    ("scope", "allowed"),
    [
        ({}, [True, True, True, True]),
        ({"user_id": "ada"}, [False, True, True, False]),
        ({"session_id": "s1"}, [False, True, False, True]),
        ({"session_id": "s1", "user_id": "ada"}, [False, True, False, False]),
    ],
)
def test_a_grant_holds_only_in_its_scope(scope, allowed):
    guard = PermissionGuard()
    callers = [("s1", "ada"), ("s2", "ada"), ("s1", "bob")]
    contexts = [None, *(ExecutionContext("", *caller) for caller in callers)]
    guard.grant("probe", "own", **scope)
    assert [guard.check("probe", "own", context) for context in contexts] == allowed
    guard.revoke("probe", "own")
    assert not any(guard.check("probe", "own", context) for context in contexts)


async def test_a_sandbox_returns_raises_or_times_out(caplog):
    async def divide(by):
        return 6 / by

    sandbox = ExecutionSandbox()
    assert (sandbox.hard_timeout, sandbox.slow_threshold) == (60.0, 5.0)
    assert await sandbox.run(divide(2)) == await sandbox.run(asyncio.create_task(divide(2))) == 3
    with pytest.raises(ZeroDivisionError):
        await sandbox.run(divide(0))
    with pytest.raises(asyncio.TimeoutError):
        await ExecutionSandbox(0.02, 0.01).run(hang({}), plugin_name="kiln")
    assert "'kiln' was slow" in caplog.text


def test_metrics_stay_exact_past_the_records_that_they_keep():
    metrics = PluginObservability()
    assert metrics.summary()["error_rate_pct"] == metrics.plugin_report("kiln")["min_ms"] == 0
    for number in range(600):
        metrics.record_exec("kiln", 0.01, True)
        metrics.record_exec("kiln", 0.03, False, f"crack {number}")
    for name in "fedcba":
        metrics.record_exec(name, 1, True)
    metrics.record_hook("own.event")

    summary = metrics.summary()
    errors = summary.pop("recent_errors")
    assert [error["msg"] for error in errors] == [f"crack {n}" for n in range(590, 600)]
    assert set(errors[0]) == {"plugin", "ts", "msg"}
    assert summary == {
        "total_executions": 1206,
        "total_failures": 600,
        "error_rate_pct": 49.8,
        "top_plugins": [("kiln", 1200), ("a", 1), ("b", 1), ("c", 1), ("d", 1)],
        "hook_call_counts": {"own.event": 1},
    }
    times = {"avg_ms": 20.0, "max_ms": 30.0, "min_ms": 10.0}
    counts = {"name": "kiln", "executions": 1200, "success_rate": 50.0}
    assert metrics.plugin_report("kiln") == counts | times


def test_a_manager_builds_one_host(monkeypatch):
    built, build = [], Host.__init__
    monkeypatch.setattr(Host, "__init__", lambda *terms: built.append(build(*terms)))
    PluginManager()
    assert len(built) == 1
