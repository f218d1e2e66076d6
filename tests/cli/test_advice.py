"""Warnings and hints, followed as a user would follow them."""

import re
import subprocess

import pytest

from support.functions import record_of, statuses
from support.projects import install_editable
from support.systems import needs_sandbox, split_command
from support.world import eventually

PING = "tool(name='word_count_ping', read_only=True)(lambda: 'pong')"


def follow(world, hint):
    commands = re.findall(r"(?m): plughost (.*)$", hint)
    assert commands, hint
    for command in commands:
        result = world.cli(*split_command(command))
        assert result.exit_code == 0, result.text


def hint_of(world, name):
    with world.open() as wb:
        return record_of(wb, name).hint


@pytest.mark.parametrize(
    "denial",
    [
        "word_count_plugin",
        "word_count-dist",
        "word_count-dist==1.0.0",
        "word_count_plugin:Plugin",
        "Word-Count",
        "wrod_count",
        "word_count_ping",
    ],
)
def test_a_denial_that_only_resembles_a_plugin_warns_at_every_start(world, caplog, denial):
    world.plugin("word_count", PING)
    world.set("plugins.deny", [denial, "something_else"])
    for _ in range(2):
        world.open().close()
    assert [denial in message for message in caplog.messages] == [True, True]
    assert caplog.messages[0].endswith("run: plughost plugins deny word_count")


def test_the_commands_warn_of_it_too_until_the_advice_is_followed(world):
    world.plugin("word_count", PING)
    (world.cwd / "plughost.toml").write_text('[plugins]\ndeny = ["word_count_plugin"]')
    for command in ("plugins list", "call word_count_ping"):
        warning = world.cli(*command.split()).stderr
        assert warning.count("plughost.toml: plugins.deny has 'word_count_plugin'") == 1
    follow(world, warning)
    assert world.cli("plugins", "list").stderr == ""


def test_a_denied_plugin_that_is_no_longer_installed_is_no_slip(world, caplog):
    world.plugin("word_count", PING)
    world.set("plugin.word_counts.distribution", "gone")
    world.set("plugins.deny", ["word_counts"])
    world.open().close()
    assert caplog.messages == []


def test_mending_a_slip_in_the_allowlist_keeps_later_changes(world, caplog):
    world.plugin("word_count", PING, allow=False)
    world.set("plugins", {"enabled": True, "allow": ["wrod_count"]})
    hint = hint_of(world, "wrod_count")
    world.plugin("later")
    follow(world, hint)
    caplog.clear()
    with world.open() as wb:
        assert statuses(wb) == {"later": "loaded", "word_count": "loaded"}
    assert caplog.messages == []


@pytest.mark.parametrize("choice", ["delete", "unpin"])
def test_each_way_out_of_a_pin_with_an_added_file_works(world, choice):
    world.plugin("word_count", PING, pin=True)
    added = world.site / "word_count_plugin" / "extra.py"
    added.touch()
    hint = hint_of(world, "word_count")
    assert hint.startswith(f"Delete or move {added},")
    added.unlink() if choice == "delete" else follow(world, hint)
    with world.open() as wb:
        assert wb.call("word_count_ping").ok


def test_a_pinned_plugin_that_became_editable_is_not_told_to_pin_again(world):
    world.plugin("word_count", PING, pin=True)
    install_editable(world, "word_count", world.source("word_count", PING))
    follow(world, hint_of(world, "word_count"))
    with world.open() as wb:
        assert wb.call("word_count_ping").ok


def test_a_plugin_that_the_project_denies_is_not_told_to_be_allowed(world):
    world.plugin("word_count", allow=False)
    (world.cwd / "plughost.toml").write_text('[plugins]\ndeny = ["word_count"]')
    assert hint_of(world, "word_count").startswith("It is denied by")


def test_hints_name_the_plugin(world):
    register = "async def nap(): await asyncio.sleep(9)\ntool(nap, timeout=0.01)"
    world.plugin("sleepy", register)
    world.plugin("needy", manifest="requires=['absent']")
    with world.open() as wb:
        assert "plugin.sleepy.timeout" in wb.call("nap").error.hint
        assert record_of(wb, "needy").hint.endswith("plughost plugins doctor absent")


@needs_sandbox
def test_following_a_sandboxs_hints_adds_to_its_paths(world):
    register = """
        tool(name="look", read_only=True)(lambda path: open(path).read())
        tool(name="save")(lambda path: open(path, "w").write("x"))
    """
    world.plugin("boxed", register, isolation="sandbox")
    (world.root / "out").mkdir()
    (world.cwd / "a b.txt").write_text("text")
    calls = {"look": "a b.txt", "save": str(world.root / "out" / "new.txt")}
    with world.open() as wb:
        hints = [wb.call(name, path=path).error.hint for name, path in calls.items()]
    for hint in hints:
        follow(world, hint)
    with world.open() as wb:
        assert [wb.call(name, path=path).data for name, path in calls.items()] == ["text", 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--read data", "not in a sandbox"), ("--isolation sandbox --write ..", "overlaps")],
)
def test_paths_that_would_not_hold_are_refused(world, options, cause):
    world.plugin("boxed")
    before = world.settings_file.read_text()
    result = world.cli("plugins", "allow", "boxed", *options.split())
    assert (result.exit_code, cause in result.stderr) == (1, True)
    assert world.settings_file.read_text() == before


@pytest.mark.parametrize(
    "command", ["call word_count_ping", "run flow.toml", "map word_count_ping in.jsonl --out out"]
)
def test_a_command_says_nothing_of_broken_plugins_that_it_does_not_use(world, command):
    world.plugin("word_count", PING, top="print('hello')", isolation="process")
    world.plugin("broken", top="raise RuntimeError('no luck')")
    world.plugin("crashing", top="os.abort()", isolation="process")
    (world.cwd / "flow.toml").write_text('version = 1\n[steps.a]\ncall = "word_count_ping"')
    (world.cwd / "in.jsonl").write_text("{}")
    result = world.cli(*command.split())
    assert (result.exit_code, result.stderr) == (0, "hello\n")


def test_what_the_called_plugin_prints_while_it_loads_is_not_held_back(world):
    top = "print('Log in.')\nwhile not os.path.exists('done'): time.sleep(0.01)"
    world.plugin("word_count", PING, top=top, isolation="process")
    command = world.command("call", "word_count_ping")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        assert process.stderr.readline() == "Log in.\n"
        (world.cwd / "done").touch()
        assert process.stdout.read() == "pong\n"


def test_but_it_does_when_one_of_them_may_have_the_operation(world):
    world.plugin("broken", top="raise RuntimeError('no luck')")
    for name in ("broken_ping", "ping"):
        assert world.cli("call", name).stderr.count("no luck") == 1


def test_reloading_works_in_a_home_where_nothing_can_be_made(world):
    world.plugin("word_count", PING)
    # Files in the place of the folders stop root as well.
    for name in ("envs", "cache"):
        (world.home / name).touch()
    with world.open(reload=True) as wb:
        assert wb.call("word_count_ping").ok
        world.set("plugins.deny", ["word_count"])
        eventually(lambda: not wb.tools())
