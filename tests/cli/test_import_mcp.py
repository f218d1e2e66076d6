import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from plughost import PluginError
from plughost.mcp._client_entry import translate
from plughost.mcp._client_file import read_entries
from support import plain_servers

KEY = "hunter2-is-the-word"
URL = "https://example.com/mcp"
PYTHON = {"command": sys.executable}


def write(world, content, place=".vscode/mcp.json"):
    path = world.cwd / place
    path.parent.mkdir(exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps({"mcpServers": content})
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def import_file(world, content, **options):
    return world.cli("plugins", "import-mcp", str(write(world, content)), **options)


def tables(world):
    plugins = tomllib.loads(world.settings_file.read_text(encoding="utf-8"))["plugin"]
    return {name: own["mcp"] for name, own in plugins.items() if "mcp" in own}


def translated(world, body, place=".vscode/mcp.json"):
    [entry] = read_entries(write(world, {"acme": body}, place))
    table, notes = translate(entry)
    return table, "\n".join(notes)


def test_an_imported_server_runs_only_once_it_is_allowed(world):
    program, script = plain_servers.command(world)
    env = {"JOURNAL": str(world.root / "journal.txt"), "GREETING": "Hello, ${env:WHO}!"}
    servers = {"My Plain": {"command": program, "args": [script], "env": env}}

    result = import_file(world, servers, env={"WHO": "importer"})
    assert result.exit_code == 0
    assert "Its name in the file is 'My Plain'" in result.stdout
    assert "Set the environment variable WHO" in result.stdout
    confining = " --isolation sandbox" if sys.platform == "linux" else ""
    assert f"plughost plugins allow My-Plain{confining} --pin" in result.stdout
    assert world.cli("call", "My-Plain_about").exit_code == 1
    assert plain_servers.starts(world) == 0

    world.allow("My-Plain")
    about = world.cli("call", "My-Plain_about", "--json", env={"WHO": "caller"}).json["data"]
    assert about["environ"]["GREETING"] == "Hello, caller!"

    before = world.settings_file.read_bytes()
    again = import_file(world, servers)
    assert (again.exit_code, again.stdout.splitlines()[-1]) == (0, "0 added, 1 kept, 0 skipped.")
    assert world.settings_file.read_bytes() == before


def test_no_existing_plugin_is_changed_and_a_bad_entry_stops_no_other(world):
    world.plugin("words", allow=False)
    plain_servers.add(world, "plain", allow=False)
    world.set("plugin.granted.grant", ["file_write"])
    world.set("plugins.allow", ["trusted"])
    before = tomllib.loads(world.settings_file.read_text())
    taken = dict.fromkeys(["words", "plain", "granted", "trusted"], PYTHON)

    result = import_file(world, taken | {"odd": 7, "socket": {"url": "unix:///a"}, "good": PYTHON})
    assert result.exit_code == 1
    for reason in (
        "'words': an installed plugin",
        "'plain': another server",
        "'granted': the name granted has settings",
        "'trusted': the name trusted is on the allowlist",
        "'odd': it is not an object",
        "must start with https://",
        "1 added, 0 kept, 6 skipped.",
    ):
        assert reason in result.stdout
    before["plugin"]["good"] = {"mcp": {"command": [sys.executable]}}
    assert tomllib.loads(world.settings_file.read_text()) == before


def test_no_key_is_printed_and_none_is_taken_from_the_environment(world):
    servers = {
        "fetched": {"command": "npx", "args": ["-y", "acme", KEY], "env": {"API_KEY": KEY}},
        "line": {"command": f"no-such-program --token {KEY}", f"note={KEY}": KEY},
        "remote": {"url": f"http://example.com/{KEY}", "headers": {"Authorization": KEY}},
        f"https://example.com/?key={KEY}": {"type": KEY, "url": URL},
        "path": {"command": f"/no/such program {KEY}"},
        "nested": PYTHON | {"env": {f"KEY={KEY}": [KEY]}},
        "braces": PYTHON | {"env": {"A": f"${{{KEY}}}"}},
        "default": PYTHON | {"env": {"A": f"${{OUTER:-{KEY}}}"}},
        "argument": PYTHON | {"args": ["${env:OUTER}"]},
    }
    result = import_file(world, servers, env={"OUTER": "from-outside"})

    assert "hunter2" not in result.text
    assert "copied into the settings file, in: API_KEY." in result.stdout
    assert "copied into the settings file, in: Authorization." in result.stdout
    assert "copied into the settings file, in: its command." in result.stdout
    assert "npx may fetch new code" in result.stderr
    assert "'no-such-program' is not on PATH" in result.stderr
    assert "unencrypted" in result.stderr
    assert list(tables(world)) == ["fetched", "line", "remote", "default"]
    assert "from-outside" not in result.text + world.settings_file.read_text()


def test_the_host_itself_and_disabled_servers_are_skipped_without_failing(world):
    def printed(*options):
        config = world.cli("mcp", "--print-config", *options).json
        return config["mcpServers"]["plughost"]

    servers = {
        "local": printed(),
        "remote": printed("--http"),
        "plughost": printed("--http", "--no-auth"),
        "windows": {"command": r"C:\Tools\plughost.exe", "args": ["mcp", "--search"]},
        "line": {"command": "uv run plughost mcp"},
        "off": PYTHON | {"disabled": True},
        "not-on": PYTHON | {"enabled": False},
        "reader": PYTHON | {"args": ["/src/plughost"], "disabled": False},
    }
    result = import_file(world, servers)

    assert result.exit_code == 0
    assert result.stdout.count("it is plughost itself") == 5
    assert result.stdout.count("it is disabled") == 2
    assert list(tables(world)) == ["reader"]


def test_the_last_of_a_repeated_key_counts_and_that_is_said(world):
    text = """{
        "mcpServers": {"a": {"command": "first"}, "b": {"command": "old", "command": "new"}},
        "mcpServers": {"a": {"command": "second"}}
    }"""
    result = import_file(world, text)

    assert tables(world) == {"a": {"command": ["second"]}, "b": {"command": ["new"]}}
    assert "Skipped 'a': a later entry" in result.stdout
    assert "the last was taken: command" in result.stdout


@pytest.mark.parametrize(
    "layout",
    [
        '{"mcpServers": %s}',
        '{"inputs": [], "servers": %s,}',
        '{"editor.tabSize": 2, "sql": {"servers": {"db": {}}}, "mcp": {"servers": %s}}',
        '{"mcp.servers":\xa0%s} // the end',
    ],
)
def test_a_file_is_read_as_people_keep_it(world, layout):
    servers = r"""{
        // it's in C:\Users, and "quoted
        "acme": {"command": "run", /* "command": "old", */
            "args": ["http://a/*b*/", ",]", "\"//", "\ud83d\ude00é", 80, ], // why
            "env": {"RATE": 1.10, "DEBUG": true, "EMPTY": "",},
        },
    }"""
    content = (layout % servers).replace("\n", "\r\n").encode("utf-8-sig")
    [entry] = read_entries(write(world, content))

    assert translate(entry).table == {
        "command": ["run", "http://a/*b*/", ",]", '"//', "😀é", "80"],
        "env": {"RATE": "1.10", "DEBUG": "true", "EMPTY": ""},
    }


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f'/* a\nb */ {{"servers": {{"a": {KEY}}}}}', "line 2, column 24"),
        (r'{"servers": {"a": {"command": "C:\Users\me"}}}', "each backslash"),
        ('{"servers": {}}'.encode("utf-16"), "Save it as UTF-8"),
        ("// nothing yet", "has no MCP servers"),
        ('{"servers": ["a"]}', "has no MCP servers"),
        ("[" * 200_000, "nested too deep"),
        ('"' + '\\"/*' * 200_000, "not valid JSON"),
        (" " * 2**21, "larger than 1 MB"),
    ],
    ids=["syntax", "backslash", "utf-16", "empty", "list", "deep", "endless", "large"],
)
def test_a_file_that_cannot_be_read_says_why_and_is_not_quoted(world, content, expected):
    with pytest.raises(PluginError) as raised:
        read_entries(write(world, content))
    assert expected in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_missing_file_is_an_error(world):
    result = world.cli("plugins", "import-mcp", "nowhere.json")
    assert result.exit_code == 1
    assert "Cannot use nowhere.json" in result.stderr


def test_names_are_made_to_fit_whatever_their_order(world):
    keys = ["a b", "a/b", "a-b", "Café Ü", "21st", "@acme/files", "文件", "时间", "x" * 80]

    def names(keys):
        entries = read_entries(write(world, dict.fromkeys(keys, PYTHON)))
        return {entry.label: entry.name for entry in entries}

    fitted = names(keys)
    assert fitted == names(keys[::-1])
    assert [fitted[key] for key in keys[2:6]] == ["a-b", "Cafe-U", "mcp-21st", "acme-files"]
    assert import_file(world, dict.fromkeys(keys, PYTHON)).exit_code == 0
    assert len(tables(world)) == len(keys)


@pytest.mark.parametrize(
    "body",
    [
        {"url": URL},
        {"serverUrl": URL},
        {"type": "streamable-http", "url": URL, "tools": ["*"]},
        {"type": "streamableHttp", "url": URL},
    ],
)
def test_a_remote_server_keeps_its_variables_as_references(world, body):
    headers = {"Authorization": "Bearer ${input:acme-token}", "A": "${env:A}", "B": "${B}:${C:-c}"}
    table, notes = translated(world, body | {"headers": headers})

    assert table == {
        "url": URL,
        "headers": {
            "Authorization": ["Bearer ", {"env": "MCP_ACME_TOKEN"}],
            "A": {"env": "A"},
            "B": [{"env": "B"}, ":", {"env": "C"}],
        },
    }
    assert "Set the environment variable MCP_ACME_TOKEN" in notes
    assert "C for it: its default was left out" in notes
    assert "copied" not in notes


def test_paths_mean_what_they_meant_in_the_project(world):
    (world.cwd / "server.py").touch()
    (world.cwd / "run").mkdir()
    here, home = str(world.cwd), str(Path.home())
    words = {
        "run": "run",
        "server.py": os.path.join(here, "server.py"),
        ".": here,
        "--data=./new": "--data=" + os.path.join(here, "new"),
        "${workspaceFolder}${pathSeparator}a": os.path.join(here, "a"),
        "${workspaceFolderBasename}": world.cwd.name,
        "${userHome}": home,
        "~/a": os.path.join(home, "a"),
        "@acme/server": "@acme/server",
    }
    body = {"command": "bin/acme", "args": list(words), "cwd": "${workspaceFolder}"}
    table, notes = translated(world, body, ".cursor/mcp.json")
    assert table["command"] == [os.path.join(here, "bin", "acme"), *words.values()]
    assert "working folder" in notes

    table, _ = translated(world, {"command": "uv --directory run run server.py"})
    assert table["command"] == ["uv", "--directory", os.path.join(here, "run"), "run", "server.py"]
    table, _ = translated(world, {"command": "docker run acme ./server.py"})
    assert table["command"] == ["docker", "run", "acme", "./server.py"]


def test_the_users_own_cursor_file_belongs_to_no_project(world, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: world.cwd)
    with pytest.raises(PluginError, match="not in a project"):
        translated(world, PYTHON | {"args": ["${workspaceFolder}"]}, ".cursor/mcp.json")


def test_a_command_line_is_split_and_a_path_with_spaces_is_not(world):
    program = world.cwd / "my server"
    program.touch()

    def words(command):
        table, _ = translated(world, {"command": command, "args": ["c d"]}, "config.json")
        return table["command"]

    assert words("npx -y @acme/server") == ["npx", "-y", "@acme/server", "c d"]
    assert words(str(program)) == [str(program), "c d"]
    assert words(f'"{program}" -a') == [str(program), "-a", "c d"]
    assert words(r"node C:\a\b.js 'a #b'") == ["node", r"C:\a\b.js", "a #b", "c d"]


def test_a_variable_that_the_server_fills_in_stays_in_its_arguments(world):
    arguments = ["mcp-remote", URL, "--header", "Authorization:${AUTH}"]
    table, _ = translated(world, {"command": "npx", "args": arguments, "env": {"AUTH": "${env:A}"}})
    assert table == {"command": ["npx", *arguments], "env": {"AUTH": {"env": "A"}}}


def test_what_is_left_out_is_named(world):
    body = PYTHON | {"autoApprove": ["a"], "headers": {"A": "b"}, "env": {"GONE": None}}
    table, notes = translated(world, body)
    assert table == {"command": [sys.executable]}
    assert "Left out: autoApprove, headers, env.GONE." in notes


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"type": "sse", "url": URL}, "SSE"),
        ({"url": "https://example.com/sse?a=b"}, "SSE"),
        ({"type": "ws", "url": URL}, "its type"),
        ({"type": "stdio", "url": URL}, "has no command"),
        ({"url": URL, "oauth": {"clientId": "a"}}, "OAuth"),
        ({"url": URL, "auth": {"CLIENT_ID": "a"}}, "OAuth"),
        ({"url": URL + "?key=${input:key}"}, "url takes an input"),
        ({}, "either a command or a url"),
        (PYTHON | {"url": URL}, "either a command or a url"),
        (PYTHON | {"envFile": ".env"}, "envFile"),
        (PYTHON | {"cwd": "/srv"}, "cwd"),
        (PYTHON | {"sandboxEnabled": True}, "--isolation sandbox"),
        (PYTHON | {"disabledTools": ["delete"]}, "`operations`"),
        (PYTHON | {"Args": ["--read-only"]}, "Write 'args'"),
        (PYTHON | {"args": "-a"}, "not a list"),
        (PYTHON | {"args": [None]}, "not text"),
        (PYTHON | {"args": ["\ud800"]}, "not text"),
        (PYTHON | {"args": ["${A}"], "env": {"A": "${A}"}}, "takes the variable A"),
        (PYTHON | {"args": ["${workspaceFolder}"]}, "not in a project"),
        (PYTHON | {"args": ["./server.py"]}, "relative path"),
        (PYTHON | {"env": ["A=b"]}, "not an object"),
        (PYTHON | {"env": {"A": "${config:a.b}"}}, "only the editor knows"),
        (PYTHON | {"env": {"A": "${a1b2c3d4e5f6a7b8c9}"}}, "no name of a variable"),
        ({"command": "cd /srv && node a.js"}, "for a shell"),
        ({"command": "A=b node a.js"}, "for a shell"),
        ({"command": 'node "a.js'}, "not closed"),
    ],
)
def test_a_server_that_would_behave_differently_is_refused(world, body, reason):
    with pytest.raises(PluginError, match=reason):
        translated(world, body, "claude_desktop_config.json")
