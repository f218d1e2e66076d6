import os
import sys
import tomllib

import pytest

from plughost._engine.base.credentials import masked_words
from support import plain_servers as plain

URL = "https://mcp.example.com/mcp"


def add(world, *arguments):
    return world.cli("plugins", "add-mcp", *arguments)


def stored(world):
    return tomllib.loads(world.settings_file.read_text("utf-8"))


def test_it_writes_the_table_and_allows_nothing(world):
    (world.cwd / "server.js").touch()
    values = ["A=1", "B=x=y", "C={ env = 'KEY' }", "D={file='key.txt'}", "E="]

    result = add(
        world, "own", *(f"--env={one}" for one in values), "--", "node", "server.js", "--url", "."
    )

    assert result.exit_code == 0
    file = str(world.cwd / "key.txt")
    env = {"A": "1", "B": "x=y", "C": {"env": "KEY"}, "D": {"file": file}, "E": ""}
    command = ["node", str(world.cwd / "server.js"), "--url", "."]
    assert stored(world) == {"plugin": {"own": {"mcp": {"command": command, "env": env}}}}


def test_a_header_may_be_written_as_it_is_sent_and_is_never_printed(world):
    headers = ["--header", "Authorization: Bearer hunter2==", "--header", "X-Team=a: b"]

    result = add(world, "far", "--url", "http://mcp.example.com/mcp?key=hunter2", *headers)

    assert stored(world)["plugin"]["far"]["mcp"]["headers"] == {
        "Authorization": "Bearer hunter2==",
        "X-Team": "a: b",
    }
    assert "unencrypted" in result.stderr
    assert "hunter2" not in result.text + world.cli("settings", "list").text


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["a"], "either a command or --url"),
        (["a", "--url", URL, "--", "x"], "either a command or --url"),
        (["a", "--url", URL, "--package", "x"], "--package goes with a command"),
        (["a", "--url", "mcp.example.com"], "must start with https://"),
        (["a", "--url", URL, "--env", "A=hunter2"], "env is for a command"),
        (["my server", "--", "x"], "its name must match"),
        (["a", "--env", "hunter2", "--", "x"], "takes NAME=VALUE"),
        (["a", "--env", "A={env=hunter2}", "--", "x"], "looks like a reference"),
        (["a", "--url", URL, "--header", "A=Bearer { env = 'B' }"], "['Bearer ', { env"),
    ],
)
def test_a_mistake_changes_nothing(world, arguments, told):
    result = add(world, *arguments)

    assert (result.exit_code, told in result.stderr, "hunter2" in result.text) == (1, True, False)
    assert not world.settings_file.exists()


def test_it_replaces_no_plugin(world):
    world.plugin("taken")
    add(world, "far", "--url", URL)
    world.allow("far")
    before = stored(world)

    assert "has a plugin named 'taken'" in add(world, "taken", "--url", URL).stderr
    assert "plugins uninstall far" in add(world, "far", "--", "other").stderr
    assert add(world, "far", "--url", URL).stdout.startswith("Kept far")
    assert stored(world) == before


def test_consent_for_an_earlier_plugin_of_that_name_does_not_carry_over(world):
    world.set("plugins.allow", ["plain"])
    world.set("plugin.plain.isolation", "process")

    result = add(world, "plain", "--", *plain.command(world))

    assert "This is not" in result.stdout
    assert "It has the settings that were there" in result.stdout
    assert stored(world)["plugins"]["allow"] == []


def test_a_server_that_is_removed_leaves_nothing_behind_for_another(world):
    for name in ("github", "gitlab"):
        plain.add(world, name, isolation="process", grant=["network_access"])

    world.cli("plugins", "uninstall", "github")

    assert (list(stored(world)["plugin"]), stored(world)["plugins"]["allow"]) == (
        ["gitlab"],
        ["gitlab"],
    )
    assert world.cli("call", "gitlab_echo", "text=a").stdout == "a\n"


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("npx -y some-server --flag", "npm install --global some-server"),
        ("cmd /c npx some-server", "npm install --global some-server"),
        (
            "uvx some-server@1.2 --flag",
            "add-mcp own --package some-server==1.2 -- some-server --flag",
        ),
        ("uvx --from some-package serve", "--package some-package -- serve"),
    ],
)
def test_a_command_that_fetches_code_is_warned_of_with_the_way_to_install_once(
    world, command, advice
):
    for result in (add(world, "own", "--", *command.split()), world.cli("plugins", "show", "own")):
        assert "may fetch new code at each start" in result.text
        assert advice in result.text


def test_a_program_that_is_not_there_is_warned_of(world):
    result = add(world, "own", "--", f"no-such-program{os.getpid()} --flag")

    assert (result.exit_code, "a word of its own" in result.stderr) == (0, True)


def test_a_script_that_is_not_there_is_warned_of(world):
    assert (
        "absent.py does not exist" in add(world, "own", "--", sys.executable, "./absent.py").stderr
    )


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("serve --api-key abc --port 80", "serve --api-key *** --port 80"),
        ("docker run -e GITHUB_TOKEN=abc image", "docker run -e GITHUB_TOKEN=*** image"),
        ("serve ghp_0123456789abcdefABCD", "serve ***"),
        (
            "https://example.com/s/0123456789abcdef0123/mcp?token=abc&a=b",
            "https://example.com/s/***/mcp?token=***&a=b",
        ),
        ("uvx some-server==2026.10.19 --key-file /home/0123456789abcdef0123", None),
        ("serve --password p@ss$word --pw=a;b", "serve --password *** --pw=***"),
        ("serve postgres://me:pa/ss@db/x", "serve postgres://me:***@db/x"),
        ("serve --keyspace default --auth-mode none http://host:80/a@b", None),
        ("sh -c TOKEN=$(fetch);run", None),
    ],
)
def test_keys_in_a_command_are_masked_and_nothing_else(words, shown):
    assert masked_words(words.split()) == (shown or words).split()


def test_an_npm_package_is_not_taken_for_source_code(world):
    result = world.cli("plugins", "add-mcp", "m", "--package", "@scope/server", "--", "server")
    assert (result.exit_code, "Install it with npm." in result.stderr) == (1, True)


def test_adding_it_again_with_another_variable_says_how_to_set_one(world):
    plain.add(world)
    result = world.cli("plugins", "add-mcp", "plain", "--env", "A=b", "--", *plain.command(world))
    assert "settings set plugin.plain.mcp.env.NAME VALUE" in result.stderr


def test_a_pin_that_cannot_cover_the_code_says_so(world):
    plain.add(world)
    for words in (["allow", "plain", "--pin"], ["show", "plain"]):
        assert "its tools, but not its code" in world.cli("plugins", *words).stdout
