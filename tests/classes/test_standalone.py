"""Plugins used with no manager."""

import math
from contextlib import suppress

import pytest

from plughost import (
    PLUGIN_TYPE_MAP,
    ActionPlugin,
    BasePlugin,
    ExecutionContext,
    PluginError,
    PluginPermissionError,
    PluginStatus,
    PluginTimeoutError,
    PluginValidationError,
    ProcessingPlugin,
    RetrievalPlugin,
    ToolPlugin,
)
from plughost.classes import _state
from support.class_plugins import fail, failing, field, hang, plugin, skip_backoff

ANYONE = ExecutionContext()
CACHED = {"cache_results": True}


async def call(probe, times):
    for _ in range(times):
        with suppress(PluginError):
            await probe.safe_execute({}, ANYONE)


def test_the_type_map_holds_the_four_abstract_types():
    kinds = [RetrievalPlugin, ToolPlugin, ActionPlugin, ProcessingPlugin]
    assert list(PLUGIN_TYPE_MAP) == ["retrieval", "tool", "action", "processing"]
    assert list(PLUGIN_TYPE_MAP.values()) == kinds
    for kind in [BasePlugin, *kinds]:
        with pytest.raises(TypeError, match="abstract"):
            kind()


def test_a_plugin_needs_metadata():
    with pytest.raises(TypeError, match="needs METADATA"):
        plugin(members={"METADATA": None})


async def test_a_new_plugin_is_disabled_and_untested():
    probe = plugin()
    health = {"label": "untested", "score": 0, "status": "disabled", "enabled": True}
    assert probe.get_health() == health
    assert (probe.initialized_at, probe.last_executed_at, probe.last_error_at) == (None,) * 3
    assert await probe.health_check() is False


async def test_retrieve_and_process_build_the_standard_input():
    finder = plugin(run=lambda data: ["found"], base=RetrievalPlugin)
    sorter = plugin(run=lambda data: sorted(data["items"]), base=ProcessingPlugin)

    assert await finder.retrieve("stoneware") == ["found"]
    assert (finder.seen, finder.context.query) == (
        [{"query": "stoneware", "top_k": 5}],
        "stoneware",
    )
    assert await sorter.process([2, 1], order="up") == [1, 2]
    assert sorter.seen == [{"items": [2, 1], "order": "up"}]


async def test_validate_wants_the_required_fields():
    probe = plugin(input_schema=[field("clay"), field("note", required=False)])
    assert await probe.validate({"clay": "red"}) == {"clay": "red"}
    with pytest.raises(PluginValidationError, match="clay"):
        await probe.safe_execute({}, ANYONE)


async def test_whatever_goes_wrong_is_a_plugin_error():
    with pytest.raises(PluginError, match="RuntimeError: the kiln is cold") as caught:
        await plugin(run=fail).safe_execute({}, ANYONE)
    assert isinstance(caught.value.__cause__, RuntimeError)
    with pytest.raises(PluginError, match=r"sys\.exit"):
        await plugin(run=failing(1, SystemExit)).safe_execute({}, ANYONE)
    with pytest.raises(PluginTimeoutError):
        await plugin(run=hang, config={"timeout": 0.01}).safe_execute({}, ANYONE)
    with pytest.raises(PluginError, match="disabled"):
        await plugin(config={"enabled": False}).safe_execute({}, ANYONE)


async def test_an_action_runs_only_if_its_own_check_agrees():
    async def can_execute(self, input_data, context):
        return context.user_id == "ada"

    action = plugin(base=ActionPlugin, members={"can_execute": can_execute})
    with pytest.raises(PluginPermissionError):
        await action.safe_execute({"n": 1}, ANYONE)
    await action.safe_execute({"n": 2}, ExecutionContext(user_id="ada"))
    assert action.seen == [{"n": 2}]


async def test_retries_wait_twice_as_long_each_time_and_raise_the_last_error(monkeypatch):
    waits = skip_backoff(monkeypatch)
    assert await plugin(run=failing(3)).safe_execute_with_retry({}, ANYONE) == {"done": True}
    assert waits == [1, 2, 4]
    with pytest.raises(PluginError, match="not yet"):
        await plugin(run=failing(4)).safe_execute_with_retry({}, ANYONE)


async def test_each_attempt_gets_the_whole_input(monkeypatch):
    skip_backoff(monkeypatch)
    once = failing(1)
    probe = plugin(run=lambda data: once(data.pop("clay")))
    assert await probe.safe_execute_with_retry({"clay": "red"}, ANYONE) == {"done": True}


@pytest.mark.parametrize(
    ("options", "error", "attempts"),
    [
        ({}, PluginValidationError, 1),
        ({}, PluginPermissionError, 1),
        ({}, PluginTimeoutError, 4),
        ({"config": {"max_retries": 0}}, RuntimeError, 1),
        ({"base": ActionPlugin}, RuntimeError, 1),
        ({"base": ActionPlugin, "members": {"IDEMPOTENT": True}}, RuntimeError, 4),
    ],
)
async def test_what_is_retried(monkeypatch, options, error, attempts):
    skip_backoff(monkeypatch)
    probe = plugin(run=failing(9, error), **options)
    with pytest.raises(PluginError):
        await probe.safe_execute_with_retry({}, ANYONE)
    assert len(probe.seen) == attempts


async def test_the_cache_is_per_user_and_hands_out_copies():
    probe = plugin(run=lambda data: {"pots": ["jug"]}, config=CACHED)
    for _ in range(3):
        result = await probe.safe_execute({}, ANYONE)
        assert result == {"pots": ["jug"]}
        result["pots"].append("mine")
    assert len(probe.seen) == 1

    await probe.safe_execute({}, ExecutionContext(user_id="ada"))
    assert len(probe.seen) == 2


async def test_the_cache_is_bounded():
    probe = plugin(config=CACHED)
    for number in [*range(1025), 1024, 0]:
        await probe.safe_execute({"n": number}, ANYONE)
    assert probe.seen[-2:] == [{"n": 1024}, {"n": 0}]
    assert len(probe.seen) == 1026


@pytest.mark.parametrize(
    "options",
    [{}, {"config": CACHED, "base": ActionPlugin}, {"config": CACHED | {"cache_ttl_sec": 0}}],
    ids=["by default", "an action", "expired"],
)
async def test_what_is_not_cached(options):
    probe = plugin(**options)
    await call(probe, 2)
    assert len(probe.seen) == 2


async def test_statistics_are_exact_and_the_journal_keeps_fifty():
    probe = plugin(run=lambda data: {} if len(probe.seen) % 4 else fail(data))
    await call(probe, 400)

    stats = probe.get_stats()
    counts = {"total": 400, "success": 300, "failure": 100, "success_rate": "75.0%"}
    assert (stats["execution"], stats["error_journal_size"]) == (counts, 50)
    timing = stats["timing"]
    assert timing["min_s"] <= timing["avg_s"] <= timing["max_s"] < timing["total_s"]
    assert stats["timestamps"]["last_error"] == probe.last_error_at.isoformat()
    assert "the kiln is cold" in stats["current_error"]

    probe.reset_stats()
    stats = probe.get_stats()
    assert (stats["execution"]["total"], stats["error_journal_size"]) == (0, 0)
    assert (set(stats["timing"].values()), stats["current_error"]) == ({0}, None)


@pytest.mark.parametrize(
    ("failures", "label", "score"),
    [(1, "excellent", 100), (4, "good", 80), (8, "degraded", 60), (9, "critical", 30)],
)
async def test_health_follows_the_success_rate(failures, label, score):
    probe = plugin(run=failing(failures))
    await call(probe, 20)
    assert (probe.get_health()["label"], probe.get_health()["score"]) == (label, score)


async def test_a_plugin_that_keeps_failing_rests_and_a_success_clears_it(monkeypatch):
    monkeypatch.setattr(_state, "PAUSE_SECONDS", 3600)
    probe = plugin(run=failing(11))
    await call(probe, 10)
    assert probe.status != PluginStatus.ERROR
    await call(probe, 1)
    with pytest.raises(PluginError, match="error state"):
        await probe.safe_execute({}, ANYONE)
    assert (probe.status, len(probe.seen)) == (PluginStatus.ERROR, 11)

    monkeypatch.setattr("plughost._engine.base.backoff.monotonic", lambda: math.inf)
    assert await probe.safe_execute({}, ANYONE) == {"done": True}
    assert (probe.status, probe.error_msg) == (PluginStatus.ENABLED, None)


@pytest.mark.parametrize(
    "options", [{"input_schema": [field("clay")]}, {"run": failing(99, PluginValidationError)}]
)
async def test_a_callers_bad_input_never_puts_a_plugin_in_error(options):
    probe = plugin(**options)
    await call(probe, 30)
    assert probe.status != PluginStatus.ERROR
