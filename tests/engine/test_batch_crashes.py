"""Rows that crash a worker, and plugins that go down in the middle of a batch."""

import json

import pytest

from plughost import PluginManager
from plughost._batches import crashes
from support.class_plugins import plugin, skip_backoff
from support.modes import STRICTEST, in_each_worker
from support.surfaces import run_command

REGISTER = """
    state = api.core.session.path
    assert state.read_text() != "no start", "the licence has run out"

    async def work(n, bad):
        await asyncio.sleep(0.001)
        if bad:
            state.write_text(bad)
        return os._exit(1) if bad or state.read_text() == "no calls" else n

    @tool(read_only=True)
    async def look(n: int, bad: str = ""): return await work(n, bad)
    @tool
    async def change(n: int, bad: str = ""):
        note(f"change {n}")
        return await work(n, bad)
"""


@pytest.fixture
def fragile(world, monkeypatch):
    """Installs a plugin whose fate is written in the document."""
    skip_backoff(monkeypatch)
    (world.cwd / "state").touch()
    return lambda isolation: world.plugin(
        "fragile", REGISTER, isolation=isolation, grant=["document_write"]
    )


def rows(count, bad, fate="only this row"):
    return [{"n": n, "bad": fate * (n in bad)} for n in range(count)]


def run_batch(world, name, *more):
    words = ["map", name, "in.jsonl", "--out", "out.jsonl", "--open", "state", *more]
    result = run_command(world, *words)
    return result, [json.loads(line) for line in (world.cwd / "out.jsonl").read_text().splitlines()]


@in_each_worker
def test_only_the_rows_that_crash_a_worker_fail(world, fragile, isolation):
    fragile(isolation)
    bad = [0, 1, 2, 3, *range(100, 112), 599]
    with world.open("state") as wb:
        results = wb.map("look", rows(600, bad))
    assert [n for n, result in enumerate(results) if result.data != n] == bad


def test_with_side_effects_only_rows_under_way_fail_too_and_none_runs_twice(world, fragile):
    fragile("process")
    bad = range(100, 112)
    with world.open("state") as wb:
        results = wb.map("change", rows(300, bad), concurrency=4)
    failed = {n for n, result in enumerate(results) if result.data != n}
    assert set(bad) <= failed <= set(range(97, 112))
    ran = [event for event in world.journal() if event.startswith("change")]
    assert len(ran) == len(set(ran))


@pytest.mark.parametrize(
    ("isolation", "name", "fate", "cause"),
    [
        ("process", "look", "no start", "the licence has run out"),
        (STRICTEST, "look", "no calls", "a row that it had run before"),
        ("process", "change", "no start", "the licence has run out"),
        ("process", "change", "no calls", "3 rows in a row"),
    ],
)
def test_a_batch_stops_when_its_plugin_is_down_and_resumes(
    world, fragile, monkeypatch, isolation, name, fate, cause
):
    fragile(isolation)
    monkeypatch.setattr(crashes, "MOST_CRASHES_IN_A_ROW", 3)
    (world.cwd / "in.jsonl").write_text("\n".join(map(json.dumps, rows(200, [50], fate))))
    source = world.site / "fragile_plugin" / "__init__.py"
    # The fatal row does its harm once.
    source.write_text(
        source.read_text().replace("if bad:", "if bad := bad * (not state.read_text()):")
    )

    stopped, written = run_batch(world, name, "--concurrency", 4)
    assert stopped.exit_code == 1
    assert f"Stopped after {len(written)} of 200 rows" in stopped.stderr
    assert cause in stopped.stderr
    assert "--resume" in stopped.stderr

    (world.cwd / "state").write_text("mended")
    _, written = run_batch(world, name, "--resume")
    failed = [row["error"]["code"] for row in written if not row["ok"]]
    assert [row["meta"]["line"] for row in written] == list(range(1, 201))
    assert (
        failed == []
        if name == "look"
        else failed in [["plugin_unavailable"] * n for n in range(1, 7)]
    )
    ran = [event for event in world.journal() if event.startswith("change")]
    assert len(ran) == len(set(ran))


def test_a_batch_that_cannot_be_resumed_gives_each_row_an_envelope(world, fragile):
    fragile("process")
    with world.open("state") as wb:
        results = wb.map("look", rows(2000, [50], "no start"))
    assert len(results) == 2000
    assert {result.error.code for result in results[70:]} == {"plugin_unavailable"}
    assert world.journal().count("import fragile") < 20


async def test_bad_rows_do_not_make_a_class_refuse_the_good_ones():
    async with PluginManager() as manager:
        await manager.register(plugin(run=lambda row: 1 / row["n"]))
        results = await manager.workbench.map("probe", [{"n": 0}] * 12 + [{"n": 1}] * 588)
    assert sum(not result.ok for result in results) == 12


def test_a_slow_row_that_runs_alone_is_not_joined_by_others(world):
    register = """
        @tool(read_only=True)
        async def look(n: int):
            await asyncio.sleep(0.1 if n in (5, 9) else 0.2)
            return os._exit(1) if n in (5, 9) else n
    """
    world.plugin("fragile", register, isolation="process")
    with world.open() as wb:
        results = wb.map("look", [{"n": n} for n in range(14)], concurrency=4)
    assert [n for n, result in enumerate(results) if not result.ok] == [5, 9]


def test_a_long_run_of_bad_rows_at_the_start_does_not_cost_all_the_others(
    world, fragile, monkeypatch
):
    fragile("process")
    monkeypatch.setattr(crashes, "MOST_CRASHES_IN_A_ROW", 4)
    with world.open("state") as wb:
        results = wb.map("look", rows(100, range(6)), concurrency=1)
    assert all(result.ok for result in results[12:])


@pytest.mark.parametrize("finished", [0, 5])
def test_rows_that_found_the_plugin_down_are_left_for_the_resume(
    world, fragile, monkeypatch, finished
):
    fragile("process")
    monkeypatch.setattr(crashes, "MOST_CRASHES_IN_A_ROW", 3)
    (world.cwd / "in.jsonl").write_text("\n" + "\n".join(map(json.dumps, rows(20, []))))
    state, out = world.cwd / "state", world.cwd / "out.jsonl"
    if finished:
        run_batch(world, "look")
        out.write_text("".join(out.read_text().splitlines(keepends=True)[:finished]))

    state.write_text("no calls")
    stopped, written = run_batch(world, "look", "--resume" if finished else "--overwrite")
    assert (stopped.exit_code, len(written)) == (1, finished)
    assert "--retry-failed if you have changed the plugin" in stopped.stderr

    state.write_text("mended")
    assert [row["data"] for row in run_batch(world, "look", "--resume")[1]] == list(range(20))


def test_resuming_gets_past_a_long_run_of_bad_rows_at_the_start(world, fragile, monkeypatch):
    fragile("process")
    monkeypatch.setattr(crashes, "MOST_CRASHES_IN_A_ROW", 3)
    (world.cwd / "in.jsonl").write_text("\n".join(map(json.dumps, rows(8, range(4)))))
    assert [len(run_batch(world, "look", "--resume")[1]) for _ in range(2)] == [3, 8]
