"""Servers that start badly, end, hang, or write what they should not."""

import asyncio
import logging
import subprocess
import sys

import psutil
import pytest

from plughost import Application, PluginManager
from support import plain_servers as plain
from support.functions import record_of
from support.modes import in_each_worker
from support.plain_servers import on_both_protocols
from support.processes import is_gone
from support.world import eventually


def pid_of(workbench):
    return workbench.call("plain_about").unwrap()["pid"]


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("exit", "it exited with code 3"),
        ("write rubbish", "<html>oops</html>"),
        ("flood a line", "flooded its output with a line"),
        ("flood messages", "flooded its output with 50000 messages"),
    ],
)
def test_a_fault_gives_its_last_words_and_the_next_call_a_fresh_server(world, how, cause):
    plain.add(world)

    with world.open() as workbench:
        before = pid_of(workbench)
        error = workbench.invoke("plain_misbehave", {"how": how}, timeout=200).error
        assert error.code == "plugin_unavailable"
        assert cause in error.message
        assert f"about to {how}" in error.message
        assert is_gone(before)
        assert pid_of(workbench) != before
        assert workbench.health()["plain"]["crashes"] == 1
    assert "about to" not in str(world.audit())


@on_both_protocols
def test_a_server_that_is_stuck_in_a_call_is_replaced(world, protocol):
    plain.add(world, env={"PROTOCOL": protocol})

    with world.open() as workbench:
        before = pid_of(workbench)
        assert (
            workbench.invoke("plain_misbehave", {"how": "block"}, timeout=0.3).error.code
            == "timeout"
        )
        assert pid_of(workbench) != before
        assert is_gone(before)


def test_a_flood_on_standard_error_is_cut_short_in_the_log(world, caplog):
    plain.add(world)

    with caplog.at_level(logging.INFO), world.open() as workbench:
        assert workbench.call("plain_misbehave", how="flood its log").data == "done"

    assert "some is left out" in caplog.text
    assert len(caplog.records) < 50_000


def test_its_memory_is_limited(world):
    plain.add(world, memory_mb=200)

    with world.open() as workbench:
        assert "memory limit" in workbench.call("plain_misbehave", how="grow").error.message


@pytest.mark.parametrize("is_known", [False, True])
def test_a_start_that_fails_is_told_and_then_tried_afresh(world, is_known):
    plain.add(world)
    if is_known:
        world.cli("tools", "list")
    plain.start_badly(world, "exit")

    with world.open() as workbench:
        error = workbench.call("plain_echo", text="a").error
        assert error.code == "plugin_unavailable"
        assert "exited with code 2. Its last words were:\ncannot find the database" in error.message
        plain.start_badly(world, "")
        assert workbench.call("plain_echo", text="a").data == "a"
        assert record_of(workbench, "plain").error is None
    assert plain.starts(world) == 2 + is_known


def test_starts_that_keep_failing_are_spaced_out(world):
    plain.add(world)
    plain.start_badly(world, "exit")

    with world.open() as workbench:
        errors = [workbench.call("plain_echo", text="a").error for _ in range(20)]

    assert all("cannot find the database" in error.message for error in errors)
    assert plain.starts(world) < 8


def test_a_server_that_hangs_at_its_start_is_quoted_and_ended(world):
    plain.add(world)
    plain.start_badly(world, "hang")

    [record] = world.cli("plugins", "doctor", "--timeout", "6", "--json").json["plugins"]

    assert "still starting after 6 s. Its last words were:\ncannot find" in record["error"]


@pytest.mark.parametrize(
    ("how", "starts"), [("greet", 2), ("fear discovery", 3), ("hang at discovery", 3)]
)
def test_a_banner_does_no_harm_and_a_crash_at_the_newer_handshake_happens_once(world, how, starts):
    plain.add(world, env={"AT_START": how, "PROTOCOL": "old"})

    for _ in range(2):
        with world.open() as workbench:
            assert workbench.call("plain_echo", text="a").ok
            assert workbench.health()["plain"]["crashes"] == 0

    assert plain.starts(world) == starts


@pytest.mark.parametrize("ending", ["a denial", "a shutdown"])
async def test_a_start_that_hangs_is_cut_short_by(world, ending):
    plain.add(world)
    world.cli("tools", "list")
    plain.start_badly(world, "hang")

    async with asyncio.timeout(20), world.open_async() as workbench:
        call = asyncio.create_task(workbench.call("plain_echo", text="a"))
        await asyncio.to_thread(eventually, lambda: plain.starts(world) == 2)
        if ending == "a denial":
            world.set("plugins.allow", [])
            await workbench.reload()
            await call

    assert not (await call).ok
    assert not [one for one in psutil.Process().children(True) if "server.py" in str(one.cmdline())]


def test_a_list_that_never_ends_is_given_up(world):
    plain.add(world, env={"AT_START": "list for ever"})

    with world.open() as workbench:
        assert "does not end" in record_of(workbench, "plain").error


def test_a_server_that_will_not_leave_is_ended_with_its_children(world):
    plain.add(world, env={"AT_START": "linger"})

    with world.open() as workbench:
        family = pid_of(workbench), int(workbench.call("plain_spawn").data)

    assert all(map(is_gone, family))


@in_each_worker
def test_none_outlives_a_host_that_is_killed(world, isolation):
    plain.add(world, env={"AT_START": "linger"}, isolation=isolation)
    code = """if True:
        import os, plughost
        workbench = plughost.Workbench.open()
        print(os.getpid(), workbench.call("plain_about").data["pid"], flush=True)
        input()
    """

    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as host:
        own, server = map(int, host.stdout.readline().split())
        psutil.Process(own).kill()

    eventually(lambda: is_gone(server))


def test_a_manager_may_use_it_from_one_event_loop_after_another(world):
    plain.add(world)
    manager = PluginManager(app=Application(), auto_discover=False)
    asyncio.run(manager.startup())

    pids = [asyncio.run(manager.execute("plain_about", {}))["pid"] for _ in range(2)]
    asyncio.run(manager.shutdown())

    assert all(map(is_gone, pids))
