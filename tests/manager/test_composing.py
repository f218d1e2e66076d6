import asyncio

import pytest

from plughost import ExecutionContext, PluginError
from support.class_plugins import fail


@pytest.mark.parametrize("parallel", [True, False])
async def test_a_batch_keeps_every_result_and_every_failure(manager, add, parallel):
    echo, context = await add("echo"), ExecutionContext(trace_id="t")
    await add("cold", fail)
    calls = [("echo", {"n": 1}), ("cold", {}), ("echo", {"n": 2}), ("absent", {}), ("echo", 3)]

    results = await manager.execute_batch(calls, context, parallel)
    assert list(results) == ["echo", "cold", "echo#2", "absent", "echo#3"]
    assert (results["echo"], results["echo#2"], echo.context) == ({"n": 1}, {"n": 2}, context)
    assert "the kiln is cold" in results["cold"]["error"]
    assert results["absent"] == {"error": "No plugin named 'absent' is registered."}
    assert list(results["echo#3"]) == ["error"]


@pytest.mark.parametrize(("parallel", "order"), [(True, "(())"), (False, "()()")])
async def test_a_batch_runs_side_by_side_or_in_turn(manager, add, parallel, order):
    steps = []

    async def run(input_data):
        steps.append("(")
        await asyncio.sleep(0)
        steps.append(")")

    await add(run=run)
    await manager.execute_batch([("probe", {})] * 2, parallel=parallel)
    assert "".join(steps) == order


async def test_a_pipeline_passes_on_dicts_lists_and_plain_values(manager, add):
    await add("echo")
    await add("split", lambda data: data["text"].split())
    await add("count", lambda data: len(data["items"]))
    steps = ["echo", "split", "count", "echo"]
    assert await manager.execute_pipeline(steps, {"text": "a b c"}) == {"value": 3}
    assert await manager.execute_pipeline([], {"text": "a"}) == {"text": "a"}


async def test_a_pipeline_stops_at_a_failure_and_never_starts_with_an_unknown_step(manager, add):
    echo = await add("echo")
    await add("cold", fail)
    with pytest.raises(PluginError, match="the kiln is cold"):
        await manager.execute_pipeline(["cold", "echo"], {})
    with pytest.raises(KeyError, match="absent"):
        await manager.execute_pipeline(["echo", "absent"], {})
    assert echo.seen == []
