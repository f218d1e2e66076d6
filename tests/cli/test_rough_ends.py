"""Commands that are stopped, or whose surroundings give way."""

import signal
import subprocess
import sys

import pytest

from support.modes import in_every_mode
from support.processes import CTRL_C, KILLED, TERMINATE, can_terminate, in_own_terminal, send
from support.systems import needs_bash, needs_fork, needs_posix

needs_full_device = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's /dev/full")
needs_deletable_cwd = needs_posix("deleting a folder that is in use")

REGISTER = """
    @tool
    def charge(): print("charging", flush=True); time.sleep(600)
    @tool
    async def block(): print("charging", flush=True); time.sleep(600)
    @tool
    def pool():
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(2) as workers:
            workers.apply_async(time.sleep, [600])
            return workers.apply(abs, [-1])
    tool("change")(lambda: note("changed") or 1)
"""


def in_shell(world, script, *arguments):
    return world.run(["bash", "-c", script, "-", *world.command(*arguments)])


def stop(world, name, how):
    with in_own_terminal(world.command("call", name), stderr=subprocess.PIPE) as run:
        assert run.stderr.readline().strip() == b"charging"
        send(run, how)
        said = run.communicate(timeout=60)[1].decode()
    assert "Traceback" not in said
    assert f"If {name!r} had started, check its effect" in said
    assert run.returncode == 128 + how
    return [(entry["operation"], entry["code"]) for entry in world.audit() if "code" in entry]


@in_every_mode
@pytest.mark.parametrize(
    "how",
    [
        CTRL_C,
        pytest.param(TERMINATE, marks=can_terminate),
        pytest.param(getattr(signal, "SIGHUP", None), marks=needs_posix("SIGHUP")),
    ],
)
def test_a_call_that_is_stopped_is_on_record(world, isolation, how):
    world.plugin("till", REGISTER, isolation=isolation)
    assert stop(world, "charge", how) == [("charge", "outcome_unknown")]


@can_terminate
def test_so_is_one_that_blocks_the_event_loop(world):
    world.plugin("till", REGISTER)
    assert stop(world, "block", TERMINATE) == [("block", "outcome_unknown")]


@needs_fork
def test_a_plugin_can_still_terminate_its_own_children(world):
    world.plugin("till", REGISTER)
    result = world.cli("call", "pool")
    assert (result.stdout, result.stderr) == ("1\n", "")


@pytest.mark.parametrize(
    "words", ["call change", "call change --json", "plugins list --json", "--help"]
)
@needs_full_device
def test_full_output_is_an_error(world, words):
    world.plugin("till", REGISTER)
    result = in_shell(world, '"$@" >/dev/full', *words.split())
    assert result.exit_code == 1
    assert result.stderr.splitlines()[:-1] == [
        "Error: Cannot write to standard output: No space left on device."
    ]


@needs_full_device
def test_full_output_ends_the_mcp_server_with_an_error(world):
    result = in_shell(
        world, """echo '{"jsonrpc":"2.0","id":1,"method":"ping"}' | "$@" >/dev/full""", "mcp"
    )
    assert result.exit_code == 1
    assert "No space left on device" in result.stderr
    assert "Traceback" not in result.stderr


@needs_full_device
def test_full_output_ends_the_console_with_an_error(world):
    result = in_shell(world, '"$@" >/dev/full', "serve", "--port", 0)
    assert result.exit_code == 1
    assert "No space left on device" in result.stderr
    assert "Traceback" not in result.stderr


@needs_bash
def test_with_closed_output_nothing_is_done_and_other_streams_may_be_closed(world):
    world.plugin("till", REGISTER)
    refusal = in_shell(world, '"$@" >&-', "call", "change").stderr
    assert "Standard output is closed" in refusal
    assert "changed" not in world.journal()
    assert in_shell(world, '"$@" <&- 2>&-', "call", "change").stdout == "1\n"


@pytest.mark.parametrize(
    "words", ["call change", "call change --open a", "plugins list", "plugins new a"]
)
@needs_deletable_cwd
def test_a_deleted_working_folder_is_named(world, words):
    result = in_shell(world, 'mkdir gone; cd gone; rmdir ../gone; "$@"', *words.split())
    assert result.exit_code == 1
    assert "The working folder has been deleted.\nChange to a folder" in result.stderr


@in_every_mode
@needs_deletable_cwd
def test_an_open_host_outlives_its_working_folder(world, isolation):
    world.plugin("till", REGISTER, isolation=isolation)
    world.open().close()
    result = world.python("""
        import os, plughost
        os.mkdir("gone"), os.chdir("gone")
        with plughost.Workbench.open() as wb:
            os.rmdir("../gone")
            print(wb.call("change").unwrap())
    """)
    assert result.text == "1\n"


def test_a_killed_settings_set_leaves_no_litter_for_good(world):
    world.cli("settings", "set", "limits.timeout", 5)
    tidy = sorted(world.home.iterdir())
    for _ in range(2):
        killed = world.python("""
            import os, sys, plughost.cli
            os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
            sys.argv[1:] = ["settings", "set", "limits.timeout", "6"]
            plughost.cli.main()
        """)
        assert killed.exit_code == KILLED
    assert world.cli("settings", "get", "limits.timeout").stdout == "5\n"
    world.cli("settings", "set", "limits.timeout", 7)
    assert sorted(world.home.iterdir()) == tidy
