import json
import os
import tomllib

import pytest
from typer.testing import CliRunner

from plughost.cli import build

URL = "http://127.0.0.1:8765/mcp"
BEARER = {"Authorization": "Bearer ${env:PLUGHOST_TOKEN}"}
SERVERS = {"vscode": "servers", "codex": "mcp_servers"}


@pytest.fixture
def printed(world, monkeypatch):
    monkeypatch.setenv("PLUGHOST_TOKEN", "not-for-the-file")
    return lambda *options: CliRunner().invoke(build(), ["mcp", "--print-config", *options])


def entry(result, client):
    assert result.stdout.isascii()
    assert "not-for-the-file" not in result.output
    [(key, servers)] = (tomllib if client == "codex" else json).loads(result.stdout).items()
    assert key == SERVERS.get(client, "mcpServers")
    return servers["plughost"]


@pytest.mark.parametrize(
    ("client", "added"),
    [
        ("claude-desktop", {}),
        ("vscode", {"type": "stdio"}),
        ("cursor", {"type": "stdio"}),
        ("codex", {}),
    ],
)
def test_each_client_starts_the_same_command_whatever_is_in_a_path(world, printed, client, added):
    document = world.cwd / "\"café\" \\ 'a'\n\x1b\x85\u202e😀 $HOME.txt"
    document.touch()
    options = ["--open", str(document), "--search"]
    plain = entry(printed(*options), None)
    assert plain["args"][-3:] == options
    assert entry(printed(*options, "--client", client), client) == plain | added


@pytest.mark.parametrize(
    ("client", "always", "for_token"),
    [
        ("vscode", {"type": "http", "url": URL}, {"headers": BEARER}),
        ("cursor", {"url": URL}, {"headers": BEARER}),
        ("codex", {"url": URL}, {"bearer_token_env_var": "PLUGHOST_TOKEN"}),
    ],
)
def test_each_client_is_told_where_the_token_is_in_its_own_way(printed, client, always, for_token):
    assert entry(printed("--http", "--client", client), client) == always | for_token
    assert entry(printed("--http", "--no-auth", "--client", client), client) == always


@pytest.mark.parametrize(
    ("client", "name", "reason"),
    [
        ("vscode", "${userHome}.txt", "for a variable"),
        ("codex", os.fsdecode(b"caf\xe9.txt"), "not valid Unicode"),
    ],
    ids=["variable", "bytes"],
)
def test_a_path_that_the_client_would_misread_is_refused(world, printed, client, name, reason):
    (world.cwd / name).touch()
    result = printed("--open", name, "--client", client)
    assert (result.exit_code, result.stdout) == (1, "")
    assert reason in result.stderr


def test_the_entry_has_or_names_what_the_allowed_plugins_need(world, printed):
    assert "PATH" not in json.loads(printed().stdout)["mcpServers"]["plughost"]["env"]
    server = {"command": ["from-npm"], "env": {"KEY": {"env": "NOTES_KEY"}}}
    world.set("plugin.notes.mcp", server)
    world.allow("notes")

    result = printed()
    path = json.loads(result.stdout)["mcpServers"]["plughost"]["env"]["PATH"]
    assert path.split(os.pathsep) == [one for one in os.get_exec_path() if os.path.isabs(one)]
    assert "your plugins read NOTES_KEY from the environment" in result.stderr
