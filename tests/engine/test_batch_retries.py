"""`map --retry-failed`."""

import os
import shutil
from collections import Counter
from hashlib import sha256

import pytest

from plughost._batches import crashes
from plughost._batches.state import State
from support.batches import Map
from support.ledger import SAMPLES, install_ledger
from support.modes import in_every_mode
from support.processes import KILLED
from support.systems import windows_only

REGISTER = """
    def work(n, fate):
        note(f"ran {n}")
        if fate == "kill" and os.path.exists("armed"):
            os.remove("armed")
            os.kill(os.getpid(), 9)
        if fate == "raise":
            raise RuntimeError("not yet mended")
        if fate == "crash":
            os._exit(1)
        return api.failure(fate, "No.") if "_" in fate else n

    @tool
    def pay(n: int, fate: str = ""): return work(n, fate)
    @tool(idempotent=True)
    def put(n: int, fate: str = ""): return work(n, fate)
    @tool(read_only=True)
    def look(n: int, fate: str = ""): return work(n, fate)
"""
RETRY = "--retry-failed"
BAD = "invalid_arguments"


@pytest.fixture
def run(world):
    world.plugin("bank", REGISTER)
    return Map(world)


def runs(world):
    return Counter(int(event[4:]) for event in world.journal() if event.startswith("ran "))


def mend(world, old, new):
    source = world.site / "bank_plugin" / "__init__.py"
    source.write_text(source.read_text().replace(old, new))
    world.forget_imports()


@in_every_mode
def test_a_row_with_side_effects_runs_again_only_if_it_never_started(world, run, isolation):
    world.allow("bank", isolation=isolation)
    table = "id,n,fate\na,1,\nb,two,\nc,3,raise\nd,4,invalid_arguments\ne,5.000,\n"
    run("pay", "a.csv", table, "--keep", "id")
    before = run.output
    assert [row["meta"].get("started") for row in before] == [None, False, True, True, False]

    done = run("pay", "a.csv", table.replace("two", "2").replace(".000", ""), "--keep", "id", RETRY)

    assert run.outcomes == [1, 2, "plugin_error", BAD, 5]
    assert [run.output[n] for n in (0, 2, 3)] == [before[n] for n in (0, 2, 3)]
    assert run.metas("kept") == [{"id": one} for one in "abcde"]
    assert done.exit_code == 1
    assert "Ran 2 rows again.\nLeft 2 rows: 2 that may have taken effect" in done.stdout


@pytest.mark.parametrize("name", ["look", "put"])
def test_what_is_harmless_to_repeat_runs_again_with_the_mended_plugin(world, run, name):
    table = "n,fate\n1,\n2,raise\n3,outcome_unknown\n"
    run(name, "-", table)
    mend(world, 'raise RuntimeError("not yet mended")', "pass")
    assert RETRY in run(name, "-", table, "--resume").stderr

    done = run(name, "-", table, RETRY, "--json")

    assert (run.outcomes, runs(world)) == ([1, 2, "outcome_unknown"], {2: 1})
    assert (done.json["retried"], done.json["left"], done.json["succeeded"]) == (1, 1, 2)
    assert "1 whose outcome is unknown" in done.stderr


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("pay", "@tool\n", "@tool(read_only=True)\n"), ("put", "idempotent=True", "")],
)
def test_an_operation_must_be_harmless_both_before_and_after_it_is_mended(
    world, run, name, old, new
):
    run(name, "a.csv", table := "n,fate\n1,raise\n")
    mend(world, old, new)
    for _ in range(2):
        assert run(name, "a.csv", table, RETRY, "--json").json["left"] == 1
    assert not runs(world)


def test_only_rows_that_will_run_may_be_edited(world, run):
    run("pay", "a.csv", "n,fate\n1,\nx,\n3,\n4,raise\n")
    before = run.output
    for table, cause in [
        ("n,fate\n3,\n1,\n2,\n4,raise\n", "line 2 of the input was another row, which succeeded"),
        ("n,fate\n1,\n3,\n4,raise\n", "fewer rows"),
        ("n,fate\n1,\n3,\n4,raise\n5,\n", "line 4 of the input was another row"),
        ("n,fate\n1,\n2,\n3,\n4,\n", "line 5 of the input was another row, which may have taken"),
    ]:
        assert cause in run("pay", "a.csv", table, RETRY).stderr
    assert run.output == before

    saved_again = '\ufeffFate;N\r\n;\r\n;"1"\r\n;2\r\n;3\r\nraise;4\r\n;5\r\n'
    run("pay", "a.csv", saved_again, RETRY)
    assert (run.outcomes, run.metas("line")) == ([1, 2, 3, "plugin_error", 5], [3, 4, 5, 6, 7])
    assert run.output[3]["error"]["message"].startswith("At line 6: ")
    assert runs(world) == dict.fromkeys(range(1, 6), 1)
    assert "Wrote 0" in run("pay", "a.csv", saved_again, "--resume").stdout


def test_a_retry_needs_the_output_as_the_batch_left_it(world, run):
    table = "n\n1\nx\n"
    assert "does not exist" in run("pay", "a.csv", table, RETRY).stderr
    assert run("pay", "a.csv", table, RETRY, "--overwrite").exit_code == 2
    run("pay", "a.csv", table, RETRY, "--resume")
    out = world.cwd / "out.jsonl"
    out.write_text(out.read_text().splitlines(keepends=True)[1])
    assert "line 1 was edited" in run("pay", "a.csv", table, RETRY).stderr
    assert runs(world) == {1: 1}


def test_a_retry_may_have_other_values_for_set_but_not_other_keys(run):
    run("look", "a.csv", "n\n1\n", "--set", "fate=raise")
    assert "other keys" in run("look", "a.csv", "n\n1\n", RETRY).stderr
    assert run("look", "a.csv", "n\n1\n", "--set", "fate=fine", RETRY).exit_code == 0


def test_a_killed_retry_loses_no_result_and_runs_no_row_twice(world, run):
    table = "id,n,fate\n" + "".join(f"r{n},{'x' * (n % 2)}{n},\n" for n in range(40))
    run("pay", "a.csv", table, "--keep", "id")
    before = run.output
    (world.cwd / "a.csv").write_text(table := table.replace("x21,", "21,kill").replace("x", ""))
    (world.cwd / "armed").touch()
    words = ("--keep", "id", "--concurrency", "2", RETRY)

    killed = world.cli("map", "pay", "a.csv", "--out", "out.jsonl", *words)
    assert (killed.exit_code, run.output) == (KILLED, before)
    run("pay", "a.csv", table, *words)

    unknown = {n for n, outcome in enumerate(run.outcomes) if outcome != n}
    assert {21} <= unknown <= {19, 21, 23}
    assert {run.outcomes[n] for n in unknown} == {"outcome_unknown"}
    assert run.output[::2] == before[::2]
    assert run.metas("kept") == [{"id": f"r{n}"} for n in range(40)]
    assert max(runs(world).values()) == 1


class Killed(BaseException):
    pass


def test_a_retry_can_be_cut_off_at_each_change_to_its_files(world, run, monkeypatch):
    countdown = 0

    def then_cut(function):
        def changed(*arguments):
            nonlocal countdown
            function(*arguments)
            if (countdown := countdown - 1) == 0:
                raise Killed

        return changed

    for owner, name in ((os, "replace"), (os, "truncate"), (State, "_write")):
        monkeypatch.setattr(owner, name, then_cut(getattr(owner, name)))
    for step in range(1, 100):
        countdown = 0
        world.forget_imports()
        run("pay", "a.csv", "n\n1\nx\n3\nx\n", "--overwrite")
        words = ("pay", "a.csv", "n\n\n1\n2\n3\n4\n5\n", RETRY, "--concurrency", "1")
        countdown = step
        try:
            run(*words)
            break
        except Killed:
            run(*words)
        assert run.metas("line") == [3, 4, 5, 6, 7]
        unknown = [n for n, outcome in enumerate(run.outcomes, start=1) if outcome != n]
        assert unknown in ([], [2], [4], [5])
        assert runs(world) == {n: 1 for n in range(1, 6) if n not in unknown}
    assert 10 < step < 99


def test_rows_that_a_retry_never_reached_are_left_for_the_next(world, run, monkeypatch):
    monkeypatch.setattr(crashes, "MOST_CRASHES_IN_A_ROW", 1)
    world.allow("bank", isolation="process")
    run("pay", "a.csv", "n\nx\nx\nx\n")
    words = ("pay", "a.csv", "n,fate\n1,crash\n2,\n3,\n", RETRY, "--concurrency", "1")

    assert "Stopped after 1 of 3 rows" in run(*words).stderr
    assert run.outcomes == ["plugin_unavailable", BAD, BAD]
    run(*words)
    assert run.outcomes == ["plugin_unavailable", 2, 3]


@pytest.fixture
def ledger(world):
    install_ledger(world.site)
    world.allow("ledger")
    return Map(world)


def test_a_batch_in_format_1_is_finished_and_nothing_in_doubt_runs_again(world, ledger):
    shutil.copytree(SAMPLES / "map-1", world.cwd, dirs_exist_ok=True)
    rows = (world.cwd / "in.jsonl").read_bytes()
    mended = ledger("ledger_post", "in.jsonl", rows.replace(b'"two"', b"2"), RETRY)
    assert "kept no record of its rows" in mended.stderr

    done = ledger("ledger_post", "in.jsonl", rows, RETRY, "--json").json

    assert (done["rows"], done["retried"], done["left"]) == (6, 0, 2)
    assert sorted((world.cwd / "ledger.txt").read_text().split()) == ["5", "6"]


def test_a_batch_in_format_1_goes_on_by_lines_though_its_file_is_now_refused(world, ledger):
    shutil.copytree(SAMPLES / "map-1", world.cwd, dirs_exist_ok=True)
    rows, state = (world.cwd / "in.jsonl").read_bytes(), world.cwd / "out.jsonl.resume"
    fenced = b"```\n" + rows.split(b"\n", 1)[1]
    state.write_text(
        state.read_text().replace(sha256(rows).hexdigest(), sha256(fenced).hexdigest())
    )

    assert ledger("ledger_post", "in.jsonl", fenced, "--resume", "--json").json["rows"] == 6


def test_a_retry_in_format_2_that_was_killed_in_its_second_row_is_finished(world, ledger):
    shutil.copytree(SAMPLES / "map-2", world.cwd, dirs_exist_ok=True)
    table = (world.cwd / "in.csv").read_text(encoding="utf-8").replace("five", "5")

    ledger("ledger_post", "in.csv", table, "--keep", "id", "--set", "memo=café", RETRY)

    posted = [{"entry": n, "memo": "café"} for n in range(1, 6)]
    assert ledger.outcomes == [*posted[:3], "outcome_unknown", posted[4]]
    assert ledger.metas("kept") == [{"id": one} for one in "abcde"]
    assert (world.cwd / "ledger.txt").read_text() == "5\n"


@windows_only
def test_an_output_that_another_program_holds_keeps_its_state(world, run):
    import _winapi

    run("pay", "a.csv", "n\n1\nx\n")
    only_share_reading = (_winapi.GENERIC_READ, 1, 0, _winapi.OPEN_EXISTING, 0, 0)
    handle = _winapi.CreateFile("out.jsonl", *only_share_reading)
    refused = run("pay", "a.csv", "n\n1\nx\n", "--overwrite")
    _winapi.CloseHandle(handle)

    assert "Close any program that has it open" in refused.stderr
    run("pay", "a.csv", "n\n1\n2\n", RETRY)
    assert runs(world) == {1: 1, 2: 1}
