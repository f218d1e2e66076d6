"""An MCP server in the sandbox, in Python and in Node."""

import json
import shutil
import socketserver
import sys

import pytest

from plughost._engine.discovery.programs import Program, script_at
from plughost._engine.runtimes.sandbox.programs import confined
from support import plain_servers as plain
from support.functions import record_of
from support.network import serving
from support.sandboxes import follow, require_programs
from support.systems import needs_sandbox
from support.world import build_wheel

pytestmark = needs_sandbox

IN_NODE = """#!/usr/bin/env node
const { greeting } = require("helper");
const tools = {
  echo: ({ text }) => greeting + text,
  read: ({ path }) => require("fs").readFileSync(path, "utf8"),
  run: ({ command }) => `${require("child_process").execFileSync(command[0], command.slice(1))}`,
  connect: ({ port }) => new Promise((resolve, reject) => {
    require("net").connect(port, "127.0.0.1", () => resolve("connected")).on("error", reject);
  }),
};
const text = (words) => ({ content: [{ type: "text", text: words }] });
const methods = {
  initialize: () => ({
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "node", version: "1" },
  }),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: {} })) }),
  "tools/call": async (call) => {
    try {
      return text(await tools[call.name](call.arguments));
    } catch (error) {
      return { ...text(error.message), isError: true };
    }
  },
};
require("readline").createInterface(process.stdin).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  const unknown = { error: { code: -32601, message: "unknown" } };
  const answer = methods[method] ? { result: await methods[method](params) } : unknown;
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}).on("close", () => process.exit());
"""


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


@pytest.fixture(params=["python", "python script", "node script"])
def folder(request, world):
    """The folder of a server that has been added, and allowed in a sandbox."""
    home = world.root / "server"
    if request.param == "python":
        words = plain.command(world)
    elif request.param == "python script":
        start = f"#!/bin/sh\n'''exec' '{sys.executable}' \"$0\" \"$@\"\n' '''\n"
        words = [script(home / "serve", start + plain.SOURCE.read_text())]
    else:
        require_programs("node")
        script(home / "node_modules/helper/index.js", "exports.greeting = ''")
        script(home / "package.json", "{}")
        words = [script(home / "serve.js", IN_NODE)]
    world.set("plugin.plain.mcp.command", words)
    world.allow("plain", isolation="sandbox")
    return home


def test_it_reads_what_is_granted_and_not_even_the_files_beside_its_code(world, folder):
    for file in (world.cwd / "notes.txt", folder / ".env"):
        file.write_text("content")

    with world.open() as workbench:
        refused = workbench.call("plain_read", path="notes.txt").error
        assert refused.code == "tool_error"
        follow(world, workbench, refused.hint)
        assert workbench.call("plain_read", path="notes.txt").data == "content"
        for secret in (folder / ".env", world.settings_file):
            assert (
                "ermission denied" in workbench.call("plain_read", path=str(secret)).error.message
            )


def test_it_starts_without_system_call_and_can_start_nothing_else(world, folder):
    programs = [
        ["/bin/echo", "ran"],
        [sys.executable, "-V"],
        [shutil.which("node") or "/bin/sh", "--version"],
    ]

    with world.open() as workbench:
        assert workbench.call("plain_echo", text="a").data == "a"
        errors = [workbench.call("plain_run", command=one).error for one in programs]
        assert all("--grant system_call" in error.hint for error in errors)
        world.set("plugin.plain.grant", ["system_call"])
        workbench.reload()
        assert workbench.call("plain_run", command=programs[0]).data == "ran\n"


@pytest.mark.parametrize(
    ("error", "advice", "other"),
    [
        ("Bad git executable. It must be in your $PATH", "--grant system_call", "mcp<2"),
        ("cannot import name 'FastMCP' from 'mcp.server'", "mcp<2", "does not let it start"),
    ],
)
def test_a_failed_import_gets_the_advice_that_fits_it(world, error, advice, other):
    files = {"broken.py": f"raise ImportError({error!r})"}
    scripts = "[console_scripts]\nbroken = broken:main\n"
    wheel = build_wheel(world.root / "wheels", "broken", "1.0", files, scripts)
    world.cli("plugins", "add-mcp", "broken", "--package", wheel, "--", "broken")
    world.allow("broken", isolation="sandbox")

    with world.open() as workbench:
        hint = record_of(workbench, "broken").hint
    assert advice in hint
    assert other not in hint


def test_it_reaches_only_its_hosts(world, folder):
    handler = socketserver.BaseRequestHandler
    with (
        serving(handler, "127.0.0.1") as listed,
        serving(handler, "127.0.0.1") as other,
        world.open() as workbench,
    ):
        assert not workbench.call("plain_connect", port=listed.port).ok
        world.cli("plugins", "allow", "plain", "--host", f"127.0.0.1:{listed.port}")
        workbench.reload()
        assert workbench.call("plain_connect", port=listed.port).data == "connected"
        refused = workbench.call("plain_connect", port=other.port).error

    assert f"--host 127.0.0.1:{other.port}" in refused.hint
    assert other.connections == 0
    assert [one["host"] for one in world.audit() if "host" in one] == [f"127.0.0.1:{other.port}"]


def test_it_may_not_write_to_its_own_code(world, folder):
    assert "overlaps the code" in world.cli("plugins", "allow", "plain", "--write", folder).stderr
    world.allow("plain", write=[str(folder)], grant=["file_write"])

    with world.open() as workbench:
        assert "overlaps" in record_of(workbench, "plain").error


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("python -u -X dev a.py data.py", "a.py"),
        ("python -um server data.py", None),
        ("python -mserver data.py", None),
        ("python folder data.py", None),
        ("node -r data.js a.js", "a.js"),
        ("node --unknown data.json a.js", None),
        ("deno run --allow-read a.js", "a.js"),
        ("some-server data.py", None),
    ],
)
def test_only_an_interpreters_script_counts_as_code(tmp_path, command, script):
    for name in ("a.py", "a.js", "data.py", "data.js", "data.json"):
        (tmp_path / name).touch()

    index = script_at(words := command.split(), tmp_path)

    assert (index and words[index]) == script


def test_a_package_json_in_the_home_folder_opens_no_folder_of_projects(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    manifest, server = (script(tmp_path / one, "") for one in ("package.json", "src/a/server.js"))

    code = confined(Program(["/usr/bin/node", server]), {}, tmp_path).code

    assert {str(one) for one in code if one.is_relative_to(tmp_path)} == {manifest, server}


def test_a_refusal_is_found_in_its_log_and_no_hint_grants_its_code(world):
    plain.add(world, isolation="sandbox")
    beside_code = world.root / "server" / "data.json"

    with world.open() as workbench:
        hints = [
            workbench.call("plain_misbehave", how=f"hide {one}").error.hint
            for one in (world.cwd / "a", beside_code)
        ]

    assert f"--write {world.cwd}" in hints[0]
    assert "where its own code lies" in hints[1]


def test_its_secret_file_is_protected_from_every_sandbox(world):
    (world.cwd / "key").write_text("the-key")
    plain.add(world, env={"API_KEY": {"file": str(world.cwd / "key")}}, allow=False)
    world.plugin("nosy", isolation="sandbox")

    assert "the secret file" in world.cli("plugins", "allow", "nosy", "--read", world.cwd).stderr


def test_it_is_pinned_from_within_its_sandbox(world):
    plain.add(world, allow=False)
    plain.serve_too(world, {"name": "seen_only_outside"})

    pinned = world.cli("plugins", "allow", "plain", "--isolation", "sandbox", "--pin")

    assert "Starting plain once, in its sandbox" in pinned.stderr
    assert "Permission denied" in pinned.stderr
    assert plain.starts(world) == 0


def test_a_wrapper_that_starts_the_real_program_is_told_what_it_needs(world):
    python, server = plain.command(world)
    wrapper = script(world.root / "wrapper", f"#!/bin/sh\nexec {json.dumps(python)} {server}\n")
    world.set("plugin.plain.mcp.command", [wrapper])
    world.allow("plain", isolation="sandbox")

    with world.open() as workbench:
        assert "--grant system_call" in record_of(workbench, "plain").hint
