import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from distributed import Client

from plughost import PluginError
from support.processes import CTRL_C, KILL, in_own_terminal, send
from support.systems import needs_dask
from support.world import eventually

pytestmark = needs_dask

REGISTER = """
    @tool(read_only=True)
    async def work(n: int, fatal: bool = False, pause: float = 0):
        if fatal:
            os._exit(1)
        time.sleep(pause)
        return [n, os.getpid()]
    @tool(idempotent=True)
    def touch(): note("touched")
"""


@contextmanager
def cluster(world, *worker_homes):
    """A scheduler and workers on loopback, as separate programs, each with a home of its own."""
    dask = [sys.executable, "-m", "dask"]
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    quiet += ["--scheduler-file", str(file := world.root / "scheduler.json")]
    with ExitStack() as stack:

        def start(*arguments, **variables):
            command = [*dask, *arguments, *quiet]
            process = subprocess.Popen(
                command, env=os.environ | variables, stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)

        start("scheduler", "--port", "0")
        for home in worker_homes:
            start("worker", "--no-nanny", "--nthreads", "1", PLUGHOST_HOME=str(home))
        client = stack.enter_context(Client(scheduler_file=file, set_as_default=False, timeout=120))
        client.wait_for_workers(len(worker_homes), timeout=120)
        yield client


def test_local_workers_keep_order_isolate_a_fatal_row_and_listen_only_on_loopback(world):
    world.plugin("heavy", REGISTER)
    rows = [{"n": n, "fatal": n == 150} for n in range(300)] + [{"n": object()}, {"n": "x"}]
    with world.open() as wb:
        stream = wb.imap("work", rows, workers=2)
        results = [next(stream)]
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [one for process in family for one in process.net_connections()]
        results += stream
    assert {one.laddr.ip for one in sockets} == {"127.0.0.1"}
    assert {r.meta["line"]: r.error.code for r in results if not r.ok} == {
        151: "plugin_unavailable",
        301: "invalid_arguments",
        302: "invalid_arguments",
    }
    assert [r.data[0] for r in results if r.ok] == [n for n in range(300) if n != 150]
    assert os.getpid() not in {r.data[1] for r in results if r.ok}


def test_the_command_runs_equal_rows_each_and_loads_once_a_worker(world):
    world.plugin("heavy", REGISTER)
    (world.cwd / "in.jsonl").write_text("{}\n" * 200)
    result = world.cli("map", "touch", "in.jsonl", "--out", "out.jsonl", "--workers", "2")
    assert (result.exit_code, result.stderr) == (0, "")
    assert Counter(world.journal()) == {"touched": 200, "import heavy": 3}


def test_ctrl_c_at_a_terminal_stops_local_workers_quietly(world):
    world.plugin("heavy", REGISTER)
    (world.cwd / "in.jsonl").write_text('{"n": 1, "pause": 0.05}\n' * 5000)
    out = world.cwd / "out.jsonl"
    command = world.command("map", "work", "in.jsonl", "--out", out, "--workers", "2")
    with in_own_terminal(command, stderr=subprocess.PIPE) as run:
        eventually(lambda: out.exists() and out.read_text(), seconds=120)
        send(run, CTRL_C)
        stderr = run.communicate(timeout=120)[1].decode()
    assert run.returncode == 130
    assert "Traceback" not in stderr


def test_the_rows_of_a_killed_worker_are_run_again(world):
    world.plugin("heavy", REGISTER)
    rows = "".join(json.dumps({"n": n, "pause": 0.01}) + "\n" for n in range(400))
    (world.cwd / "in.jsonl").write_text(rows)
    out = world.cwd / "out.jsonl"
    with cluster(world, world.home, world.home) as client:
        address = client.scheduler.address
        command = world.command("map", "work", "in.jsonl", "--out", out, "--scheduler", address)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
            eventually(lambda: out.exists() and out.read_text().count("\n") > 20, seconds=120)
            os.kill(json.loads(out.read_text().splitlines()[0])["data"][1], KILL)
    assert run.returncode == 0
    assert [json.loads(line)["data"][0] for line in out.read_text().splitlines()] == list(
        range(400)
    )


def test_a_worker_answers_for_its_own_settings_before_any_row_runs(world):
    world.plugin("heavy", REGISTER)
    (other := world.root / "other-home").mkdir()
    with cluster(world, other) as client, world.open() as wb:
        with pytest.raises(PluginError, match=r"No row was run.*no operation named 'touch'"):
            wb.map("touch", [{}], scheduler=client)
        assert "touched" not in world.journal()

        (other / "settings.toml").write_text(world.settings_file.read_text())
        assert wb.map("touch", [{}], scheduler=client)[0].ok

        world.install("heavy", world.source("heavy", REGISTER), version="2.0.0")
        with pytest.raises(PluginError, match=r"heavy-dist 2\.0\.0, and the client has .* 1\.0\.0"):
            wb.map("touch", [{}], scheduler=client)
    assert world.journal().count("touched") == 1
