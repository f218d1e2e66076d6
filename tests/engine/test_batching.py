import asyncio
import itertools
import json
import os
import subprocess
import threading

import pytest

from plughost import AsyncWorkbench, FunctionToolSource
from support.functions import serving
from support.processes import CTRL_C, KILL, KILLED, TERMINATE, can_terminate, in_own_terminal, send
from support.surfaces import run_command
from support.systems import needs_posix, needs_sandbox
from support.world import eventually

REGISTER = """
    @tool(read_only=True)
    async def invert(n: int, text: str = ""):
        while n == 30 and os.path.exists("hold"):
            await asyncio.sleep(0.01)
        return [1 / n, text]
    @tool
    async def charge(n: int):
        note(f"charge {n}")
        while n == 30 and os.path.exists("hold"):
            await asyncio.sleep(0.01)
    @tool(confirm=True)
    def wipe(n: int): note("wiped")
    @tool(required_capabilities=["document_read"])
    def read(): return api.core.session.path.read_text()
"""


@pytest.fixture
def batch(world):
    world.plugin("rows", REGISTER)
    (world.cwd / "in.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in range(1, 101)))
    return lambda name, *more: ["map", name, "in.jsonl", "--out", "out.jsonl", *more]


def output(world):
    file = world.cwd / "out.jsonl"
    lines = file.read_bytes().splitlines(keepends=True) if file.exists() else []
    return [json.loads(line) for line in lines if line.endswith(b"\n")]


def cut_off(world, arguments, how):
    """Run a batch until it is stuck on row 30, and end it."""
    (world.cwd / "hold").touch()
    with in_own_terminal(world.command(*arguments), stderr=subprocess.PIPE) as run:
        eventually(lambda: len(output(world)) == 29)
        send(run, how)
        stderr = run.communicate(timeout=60)[1].decode()
    (world.cwd / "hold").unlink()
    assert "Traceback" not in stderr
    if how == KILL:
        assert run.returncode == KILLED
    else:
        assert run.returncode == 128 + how
        assert "Stopped after 29 of 100 rows. Continue with --resume." in stderr


def test_each_row_gives_one_envelope_in_order_and_concurrency_is_bounded():
    running, most = set(), []

    async def slow(n: int):
        running.add(n)
        most.append(len(running))
        await asyncio.sleep((7 - n % 7) / 1000)
        running.remove(n)
        return 60 // n

    rows = [{"n": n} for n in range(40)] + [{"m": 1}, 5]
    with serving(slow, read_only=True) as wb:
        results = wb.map("slow", rows, concurrency=4)
    assert [result.data for result in results[1:40]] == [60 // n for n in range(1, 40)]
    failed = {r.meta["line"]: r.error.code for r in results if not r.ok}
    assert failed == {1: "plugin_error", 41: "invalid_arguments", 42: "invalid_arguments"}
    assert max(most) == 4


def test_imap_reads_an_endless_source_lazily_on_the_callers_thread():
    threads, taken = set(), itertools.count()

    def endless():
        while True:
            threads.add(threading.current_thread())
            yield {"n": next(taken)}

    with serving(lambda n: n, name="echo") as wb:
        assert [r.data for r in itertools.islice(wb.imap("echo", endless()), 5)] == [0, 1, 2, 3, 4]
    assert next(taken) < 100
    assert threads == {threading.current_thread()}


async def test_the_async_workbench_maps_over_either_kind_of_iterable():
    async def rows():
        for n in range(50):
            yield {"n": n}

    source = FunctionToolSource()
    source.tool(name="echo")(lambda n: n)
    async with AsyncWorkbench.open(sources=[source]) as wb:
        assert [result.data async for result in wb.imap("echo", rows())] == list(range(50))
        assert [result.data for result in await wb.map("echo", [{"n": 1}] * 3)] == [1, 1, 1]
        assert await wb.map("echo", []) == []


def test_a_file_as_people_save_it_with_bad_rows_in_it(world, batch):
    world.set("limits.input_bytes", 100)
    lines = [
        '\ufeff{"n": 1, "text": "é\u2028"}',
        "",
        "{oops",
        "  ",
        '{"n": 0}',
        "x" * 999,
        '{"n": 2}',
    ]
    (world.cwd / "in.jsonl").write_bytes("\r\n".join(lines).encode())
    result = world.cli(*batch("invert"))
    assert (result.exit_code, result.stdout[:24]) == (1, "5 rows: 2 ok, 3 failed. ")
    rows = output(world)
    assert [(row["meta"]["line"], row["data"] or row["error"]["code"]) for row in rows] == [
        (1, [1, "é\u2028"]),
        (3, "invalid_arguments"),
        (5, "plugin_error"),
        (6, "input_too_large"),
        (7, [0.5, ""]),
    ]
    assert "The first failure: At line 3: " in result.stdout


def test_an_existing_file_is_replaced_only_when_asked(world, batch):
    (world.cwd / "out.jsonl").write_text("precious")
    for more, cause in (([], "already exists"), (["--yes"], "exists"), (["--resume"], "missing")):
        result = world.cli(*batch("invert", *more))
        assert result.exit_code == 1
        assert cause in result.stderr
    assert (world.cwd / "out.jsonl").read_text() == "precious"
    assert "input file" in world.cli(*batch("invert")[:-1], "in.jsonl", "--overwrite").stderr
    assert world.cli(*batch("invert", "--overwrite", "--json")).json["succeeded"] == 100


def test_what_would_fail_every_row_fails_before_any_output(world, batch):
    assert "Did you mean 'invert'?" in world.cli(*batch("invret")).stderr
    absent = world.cli("map", "invert", "absent", "--out", "out.jsonl", "--json")
    assert absent.json["error"]["code"] == "command_failed"
    assert "--yes" in world.cli(*batch("wipe")).stderr
    assert (
        "neither read-only nor idempotent" in world.cli(*batch("charge", "--workers", "1")).stderr
    )
    assert sorted(path.name for path in world.cwd.iterdir()) == ["in.jsonl"]
    assert world.cli(*batch("wipe", "--yes")).exit_code == 0


@pytest.mark.parametrize("how", [CTRL_C, KILL])
def test_resume_loses_and_repeats_no_row(world, batch, how):
    cut_off(world, batch("invert"), how)
    with (world.cwd / "out.jsonl").open("a") as file:
        file.write('{"ok": true, "da')
    for _ in ("continues", "has nothing left to do"):
        assert world.cli(*batch("invert", "--resume")).exit_code == 0
        assert [row["data"][0] for row in output(world)] == [1 / n for n in range(1, 101)]


@pytest.mark.parametrize("how", [CTRL_C, pytest.param(TERMINATE, marks=can_terminate), KILL])
def test_a_row_with_side_effects_never_runs_twice(world, batch, how):
    cut_off(world, batch("charge", "--concurrency", "4"), how)
    assert world.cli(*batch("charge", "--resume")).exit_code == 1
    rows = output(world)
    unknown = [row["meta"]["line"] for row in rows if not row["ok"]]
    assert [row["meta"]["line"] for row in rows] == list(range(1, 101))
    assert unknown[0] == 30
    assert len(unknown) <= 4
    assert rows[29]["error"]["code"] == "outcome_unknown"
    charged = [int(event.split()[1]) for event in world.journal() if event.startswith("charge")]
    assert len(charged) == len(set(charged))
    assert set(charged) | set(unknown) == set(range(1, 101))


def test_resume_refuses_a_batch_that_has_changed(world, batch):
    cut_off(world, batch("invert"), KILL)
    assert "another operation" in world.cli(*batch("charge", "--resume")).stderr
    with (world.site / "rows_plugin" / "__init__.py").open("a") as file:
        file.write("# edited")
    assert "its plugin has changed" in world.cli(*batch("invert", "--resume")).stderr
    (world.cwd / "in.jsonl").write_text('{"n": 1}')
    assert "input file has changed" in world.cli(*batch("invert", "--resume")).stderr
    assert len(output(world)) == 29


def test_two_batches_cannot_write_one_file(world, batch):
    (world.cwd / "hold").touch()
    with subprocess.Popen(world.command(*batch("invert")), stdout=subprocess.DEVNULL):
        eventually(lambda: output(world))
        second = world.cli(*batch("invert", "--resume"))
        (world.cwd / "hold").unlink()
    assert "Another batch" in second.stderr
    assert len(output(world)) == 100


@pytest.mark.parametrize("isolation", ["none", pytest.param("sandbox", marks=needs_sandbox)])
def test_each_row_can_open_its_own_document(world, batch, isolation):
    (archive := world.cwd / "archive").mkdir()
    for path in (archive / "a", archive / "b", world.cwd / "outside"):
        path.write_text(path.name)
    world.allow("rows", isolation=isolation, grant=["file_read"], read=[str(archive)])
    rows = [{"file": name} for name in ("archive/a", "archive/b", "outside", "archive/no")] + [{}]
    with world.open() as wb:
        results = wb.map("read", rows, open_field="file")
    outside = "outside" if isolation == "none" else "not_permitted"
    outcomes = [result.data or result.error.code for result in results]
    assert outcomes == ["a", "b", outside, "invalid_arguments", "invalid_arguments"]


@needs_posix("symbolic links and named pipes")
def test_overwrite_harms_nothing_but_the_output(world, batch):
    (world.cwd / "real.jsonl").write_text("old")
    (world.cwd / "out.jsonl").symlink_to("real.jsonl")
    (world.cwd / "out.jsonl.resume").write_text("someone's notes")
    assert "in the way" in world.cli(*batch("invert", "--overwrite")).stderr
    (world.cwd / "out.jsonl.resume").unlink()
    assert world.cli(*batch("invert", "--overwrite")).exit_code == 0
    assert (world.cwd / "real.jsonl").read_text().count("\n") == 100

    os.mkfifo(world.cwd / "pipe")
    assert "not a regular file" in world.cli(*batch("invert")[:-1], "pipe", "--overwrite").stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: b"",
        lambda state: b"\0" * len(state),
        lambda state: b"garbage\xff",
        lambda state: state[:30],
        lambda state: state[:-5],
        lambda state: b"[]\n" + state[-21:],
    ],
    ids=["empty", "zeros", "garbage", "cut in the header", "cut in the counter", "no header"],
)
def test_the_hint_for_a_damaged_state_file_works(world, batch, damage):
    assert run_command(world, *batch("charge")).exit_code == 0
    state = world.cwd / "out.jsonl.resume"
    state.write_bytes(damage(state.read_bytes()))
    assert "--resume" not in run_command(world, *batch("charge")).stderr
    refusal = run_command(world, *batch("charge", "--resume")).stderr
    assert "damaged" in refusal
    assert "--overwrite" in refusal
    assert run_command(world, *batch("charge", "--overwrite")).exit_code == 0


@needs_posix("ulimit")
def test_a_batch_whose_disk_fills_up_can_be_resumed(world, batch):
    assert world.cli("plugins", "doctor").exit_code == 0
    limited = world.run(["bash", "-c", 'ulimit -f 8; "$@"', "-", *world.command(*batch("invert"))])
    assert "Cannot write out.jsonl: File too large.\nMake room" in limited.stderr
    assert world.cli(*batch("invert", "--resume")).exit_code == 0
    assert len(output(world)) == 100
