import asyncio
import functools
import logging
import os
import subprocess
import sys
import time
from unittest.mock import Mock

import psutil
import pytest

from plughost import Application, ExecutionContext, Session
from support.functions import record_of
from support.modes import in_each_worker, in_every_mode
from support.processes import KILL, is_gone
from support.systems import WINDOWS, WINE, needs_fork, needs_posix
from support.world import eventually

REGISTER = """
    import faulthandler, logging, re, subprocess
    @tool
    async def pid(): return os.getpid()
    @tool
    async def nap(seconds: float): await asyncio.sleep(seconds)
    @tool
    def segfault(): note("segfault"); faulthandler._read_null()
    @tool
    def leave(): os._exit(7)
    @tool
    def hog(): return len(b"x" * 2_000_000_000)
    @tool
    def spin_in_thread():
        while True: pass
    @tool
    async def spin_in_loop():
        while True: pass
    @tool
    def spin_in_c(): note("spinning"); re.match("(a+)+$", "a" * 99 + "b")
    @tool
    async def spin_in_executor(): await asyncio.to_thread(time.sleep, 600)
    @tool
    def daemon():
        code = "import subprocess as s, sys; print(s.Popen([sys._base_executable, '-c', "
        code += "'import time; time.sleep(600)'], start_new_session=True).pid, flush=True)"
        return int(subprocess.Popen([sys.executable, "-c", code], stdout=-1).stdout.readline())
    @tool
    def talk(): print("printed"); os.write(2, b"written\\n"); logging.warning("logged")
    @tool
    def facts(context: ExecutionContext):
        context.report_progress(1, 2, "half")
        return [api.core.session.name, context.user_id, context.metadata]
    @tool
    def reach(code: str, context: ExecutionContext): exec(code, {"api": api, "context": context})
    @tool(confirm=True)
    def careful(count: int): pass
    @tool
    def forge(frame: str):
        import gc
        from plughost._engine.runtimes.worker.channel import Channel
        [channel] = [o for o in gc.get_objects() if isinstance(o, Channel)]
        channel._transport._sock.send(bytes.fromhex(frame))
        time.sleep(60)
"""
SEGFAULT = "an access violation (0xC0000005)" if WINDOWS else "SIGSEGV"


@pytest.fixture
def wb(world):
    world.plugin("risky", REGISTER, isolation="process")
    with world.open() as workbench:
        yield workbench


def test_the_plugin_lives_in_one_worker_and_never_in_the_host(wb):
    worker = wb.call("pid").data
    assert worker == wb.call("pid").data != os.getpid()
    assert "risky_plugin" not in sys.modules
    daemon = wb.call("daemon").data
    wb.close()
    assert is_gone(worker)
    assert is_gone(daemon)


@pytest.mark.parametrize(("name", "cause"), [("segfault", SEGFAULT), ("leave", "code 7")])
def test_a_crash_is_named_and_the_next_call_gets_a_fresh_worker(wb, name, cause):
    before, daemon = wb.call("pid").data, wb.call("daemon").data
    error = wb.call(name).error
    assert is_gone(daemon)
    assert error.code == "plugin_unavailable"
    assert cause in error.message
    assert wb.call("pid").data not in (before, None)


def test_going_over_the_memory_limit_is_named(world):
    most = 120
    if WINE:  # it reports this process's own size for a worker that is still starting
        most += psutil.Process().memory_info().rss // 2**20
    world.plugin("risky", REGISTER, isolation="process", memory_mb=most)
    with world.open() as wb:
        assert f"memory_mb = {most}" in wb.call("hog").error.message
        assert wb.call("pid").ok


@pytest.mark.parametrize(
    "name", ["spin_in_thread", "spin_in_loop", "spin_in_c", "spin_in_executor"]
)
def test_a_call_that_will_not_stop_costs_the_worker_and_its_children(wb, name):
    worker, daemon = wb.call("pid").data, wb.call("daemon").data
    assert wb.invoke(name, timeout=0.5).error.code == "timeout"
    assert wb.call("pid").data not in (worker, None)
    assert is_gone(worker)
    assert is_gone(daemon)
    assert wb.health()["risky"]["crashes"] == 0


def test_a_call_that_stops_when_asked_keeps_the_worker(wb, monkeypatch):
    monkeypatch.setattr("plughost._engine.runtimes.worker.link.GRACE_SECONDS", 30)
    worker = wb.call("pid").data
    assert wb.invoke("nap", {"seconds": 60}, timeout=0.05).error.code == "timeout"
    assert wb.call("pid").data == worker


async def test_calls_lost_with_a_worker_are_not_run_again(world):
    world.plugin("risky", REGISTER, isolation="process")
    async with world.open_async() as wb:
        naps = [wb.call("nap", seconds=20) for _ in range(20)]
        results = await asyncio.gather(*naps, wb.call("segfault"))
    assert {result.error.code for result in results} == {"plugin_unavailable"}
    assert world.journal() == ["import risky", "segfault"]


def test_a_worker_killed_while_idle_is_replaced(wb):
    worker = wb.call("pid").data
    os.kill(worker, KILL)
    eventually(lambda: wb.health()["risky"]["crashes"])
    assert wb.call("pid").data not in (worker, None)


def test_a_crash_loop_backs_off_shows_in_health_and_recovers(wb, world, monkeypatch):
    restarts = wb._host.plugin("risky").restarts
    monkeypatch.setattr(restarts, "_first", 60)
    errors = [wb.call("leave").error for _ in range(6)]
    assert "backing off" in errors[-1].message
    assert world.journal().count("import risky") == 3
    health = wb.health()["risky"]
    assert (health["crash_loop"], health["crashes"], health["label"]) == (True, 3, "critical")

    monkeypatch.setattr(restarts, "_first", 0)
    assert wb.call("pid").ok
    assert not wb.health()["risky"]["crash_loop"]


def test_no_worker_outlives_a_killed_host(world):
    world.plugin("risky", REGISTER, isolation="process")
    program = (
        "import os; from plughost import Workbench; wb = Workbench.open()\n"
        "print(os.getpid(), wb.call('pid').data, wb.call('daemon').data, flush=True)\n"
        "wb.call('spin_in_c')"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as host:
        own, *pids = map(int, host.stdout.readline().split())
        pids += [child.pid for child in psutil.Process(own).children()]
        eventually(lambda: "spinning" in world.journal())
        os.kill(own, KILL)
    assert len(pids) >= 3
    eventually(lambda: all(map(is_gone, pids)))


def test_prints_and_logs_reach_the_hosts_log(wb, caplog):
    caplog.set_level(logging.INFO)
    wb.call("talk")
    eventually(lambda: {"printed", "written", "logged"} <= set(caplog.messages))
    assert {record.name for record in caplog.records} == {"plughost.plugin.risky"}


def test_plain_facts_cross_and_the_rest_gives_a_clear_error(world):
    class Model(Session):
        walls = 4

    world.plugin("risky", REGISTER, isolation="process")
    (world.cwd / "a.ifc").touch()
    progress = []
    context = ExecutionContext(
        user_id="u", metadata={"k": 1}, memory={}, on_progress=lambda *step: progress.append(step)
    )
    with world.open("a.ifc", app=Application(open_session=Model)) as wb:
        assert wb.invoke("facts", context=context).data == ["a.ifc", "u", {"k": 1}]
        assert progress == [(1, 2, "half")]
        for code, cause in {
            "api.core.session.walls": "cannot cross",
            "api.core.session.dirty = True": "read-only",
            "context.memory.get(1)": "cannot cross",
        }.items():
            assert cause in wb.invoke("reach", {"code": code}, context=context).error.message
        assert "'code' is of type object" in wb.call("reach", code=object()).error.message
        odd = ExecutionContext(metadata={"k": object()})
        assert "cannot cross" in wb.invoke("facts", context=odd).error.message


def test_nobody_is_asked_to_confirm_invalid_arguments(wb):
    assert wb.call("careful", count="x").error.code == "invalid_arguments"
    assert wb.call("careful", count=1).error.code == "needs_confirmation"


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (b"\xff\xff\xff\xff", "over the cap"),
        (b"\0\0\0\5\x80\x04N.\0", "not JSON"),
        (b"\0\0\0\2{}", "no known kind"),
        (b'\0\0\0\x0f["Log",0,"x",1]', "no known kind"),
        (b'\0\0\0\x0c["Cancel",0]', "no known kind"),
        (b'\0\0\0\x10["Answer",999]\n1', "nobody asked for"),
    ],
)
def test_a_worker_that_breaks_the_protocol_is_ended(wb, frame, cause):
    assert cause in wb.call("forge", frame=frame.hex()).error.message
    assert wb.call("pid").ok


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ("import faulthandler; faulthandler._read_null()", SEGFAULT),
        ("sys.exit(1)", "sys.exit(1)"),
        ("1 / 0", "Zero"),
    ],
)
def test_a_crash_on_import_spares_the_other_plugins(world, top, cause):
    world.plugin("crasher", top=top, isolation="process")
    world.plugin("fine", "tool(name='one')(lambda: 1)")
    with world.open() as wb:
        assert cause in record_of(wb, "crasher").error
        assert wb.call("one").ok


@needs_fork
def test_pages_that_forked_children_share_count_once(world):
    register = """
        @tool
        def pool():
            import multiprocessing
            with multiprocessing.get_context("fork").Pool(8) as pool:
                return pool.map(time.sleep, [0.6] * 8).count(None)
    """
    world.plugin("forky", register, isolation="process", memory_mb=160)
    with world.open() as wb:
        assert wb.call("pool").unwrap() == 8


def test_a_restart_that_fails_once_is_tried_again(world):
    top = "def startup(api): assert not os.path.exists('down')"
    world.plugin("risky", REGISTER, top=top, isolation="process")
    with world.open() as wb:
        wb.invoke("spin_in_thread", timeout=0.2)
        (world.cwd / "down").touch()
        assert wb.call("pid").error.code == "plugin_unavailable"
        (world.cwd / "down").unlink()
        assert wb.call("pid").ok


@needs_posix("file names that are bytes")
def test_a_file_name_that_is_not_utf8_crosses(world):
    world.plugin("reader", "tool(name='read')(lambda: api.core.session.path.read_text())")
    world.allow("reader", isolation="process")
    (document := world.cwd / os.fsdecode(b"caf\xe9")).write_text("menu")
    with world.open(document) as wb:
        result = wb.invoke("read", context=ExecutionContext())
    assert (result.data, result.meta["session"]) == ("menu", "caf\\udce9")


SIZES = """
    import math
    @tool
    async def wait(seconds: float, busy: float = 0):
        until = time.perf_counter() + busy
        while time.perf_counter() < until: pass
        await asyncio.sleep(seconds)
        return os.getpid()
    @tool
    def huge(): return math.factorial(2000)
    @tool
    def huge_failure(): return api.failure("no", "No.", data=math.factorial(2000))
    @tool
    def take(value, context: ExecutionContext): return 1
    @tool
    def shout(context: ExecutionContext): context.report_progress(1, 2, "\\udc80" * 30_000_000)
"""


@in_every_mode
async def test_a_value_that_json_cannot_carry_fails_only_its_call(world, isolation):
    world.plugin("sizes", SIZES, isolation=isolation)
    nested = functools.reduce(lambda inner, _: [inner], range(220), [])
    async with world.open_async() as wb:
        bystander = asyncio.create_task(wb.call("wait", seconds=0.5))
        results = [(await wb.call(name)).error for name in ("huge", "huge_failure")]
        arguments = [await wb.call("take", value=value) for value in (10**5000, "\udc80")]
        for odd in (10**5000, nested):
            context = ExecutionContext(metadata={"odd": odd})
            arguments.append(await wb.invoke("take", {"value": 1}, context=context))
        assert (await wb.invoke("shout", context=ExecutionContext(on_progress=Mock()))).ok
        assert (await bystander).unwrap() == (await wb.call("wait", seconds=0)).data
    assert all(error.code == "invalid_output" and "4300" in error.message for error in results)
    # In the host's own process, arguments need not be JSON.
    expected = None if isolation == "none" else "invalid_arguments"
    assert [answer.error and answer.error.code for answer in arguments] == [expected] * 4


@in_every_mode
@pytest.mark.parametrize(("others", "busy"), [(5000, 0), (50, 0.02)])
async def test_one_timeout_among_many_calls_costs_no_other(world, isolation, others, busy):
    world.plugin("sizes", SIZES, isolation=isolation)
    async with world.open_async() as wb:
        waiting = [wb.call("wait", seconds=1, busy=busy) for _ in range(others)]
        hasty = wb.invoke("wait", {"seconds": 60}, timeout=0.05)
        *results, late = await asyncio.gather(*waiting, hasty)
    assert late.error.code == "timeout"
    assert len({result.unwrap() for result in results}) == 1


@in_each_worker
async def test_a_stall_of_the_host_is_not_blamed_on_the_worker(world, isolation):
    world.plugin("sizes", SIZES, isolation=isolation)
    async with world.open_async() as wb:
        worker = (await wb.call("wait", seconds=0)).data
        assert not (await wb.invoke("wait", {"seconds": 60}, timeout=0.05)).ok
        time.sleep(0.3)
        assert (await wb.call("wait", seconds=0)).data == worker


@in_every_mode
async def test_a_cancelled_call_does_not_cost_a_plugin_its_clean_up(world, caplog, isolation):
    top = "def shutdown(api): raise OSError('cleaning up')"
    world.plugin("sizes", SIZES, top=top, isolation=isolation)
    async with world.open_async() as wb:
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.1):
                await wb.call("wait", seconds=60)
    assert "OSError: cleaning up" in caplog.text


SWITCH = """
from plughost import *
import asyncio

class Switch(ToolPlugin):
    METADATA = PluginMetadata("switch", "1.0.0", "tests", "Switches itself off for a while.")

    async def initialize(self):
        self.config.timeout = 0.2
        return True

    async def execute(self, input_data, context):
        await asyncio.sleep(input_data["seconds"])
        self.config.enabled = False
        asyncio.get_running_loop().call_later(1, setattr, self.config, "enabled", True)
"""


@in_every_mode
def test_what_a_class_changes_in_its_config_holds(world, isolation):
    world.install("switch", SWITCH, attribute="Switch")
    world.allow("switch", isolation=isolation)
    with world.open() as wb:
        assert "within 0.2 s" in wb.call("switch", seconds=5).error.message
        assert wb.call("switch", seconds=0).ok
        assert wb.tools(permitted_only=True) == []
        eventually(lambda: wb.tools(permitted_only=True))


@in_every_mode
def test_a_million_bad_items_are_refused_in_little_memory(world, isolation):
    register = """
        import psutil
        @tool
        def total(numbers: list[int]): return sum(numbers)
        @tool
        def peak():
            if sys.platform == "win32":
                return psutil.Process().memory_info().peak_wset
            import resource
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    """
    world.plugin("sums", register, isolation=isolation)
    result = world.python("""
        import json, plughost
        with plughost.Workbench.open() as wb:
            for item in (1, "a"):
                answer = wb.invoke("total", json.dumps({"numbers": [item] * 1_000_000}))
                print(answer.ok or [*answer.meta["fields"]][0], wb.call("peak").data)
    """)
    (good, before), (bad, after) = map(str.split, result.stdout.splitlines())
    assert (good, bad) == ("True", "numbers.0")
    assert int(after) < 1.5 * int(before)


def test_a_worker_that_was_stalled_on_another_event_loop_is_replaced(world):
    world.plugin("risky", REGISTER, isolation="process")
    result = world.python("""
        import asyncio, plughost
        wb = plughost.AsyncWorkbench.open()

        async def overrun():
            await wb
            return await wb.invoke("spin_in_thread", timeout=0.1)

        print(asyncio.run(overrun()).error.code, asyncio.run(wb.call("pid")).ok)
        asyncio.run(wb.close())
    """)
    assert result.text == "timeout True\n"
