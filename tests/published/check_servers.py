"""Published MCP servers as plugins. `.ci/published-servers` installs npm's and runs this."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from plughost import ExecutionContext, File, Workbench

BIN = Path(sys.executable).parent
NODE_BIN = Path(os.environ["NODE_MODULES"], ".bin")
GIT, TIME = "mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19"
# This SDK crashes at `server/discover`, and cannot be imported with a later pydantic.
OLD_TIME = ("mcp-server-time==0.6.2", "mcp==1.6.0", "pydantic==2.11.7")
SANDBOX = ("--isolation", "sandbox")


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def plughost(*words):
    return run(BIN / "plughost", *words)


def call(operation, **arguments):
    """The envelope. Each call is a new host, and so a new start of the server."""
    words = [f"{key}={value}" for key, value in arguments.items()]
    command = [BIN / "plughost", "call", operation, *words, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)


def data_of(operation, **arguments):
    envelope = call(operation, **arguments)
    assert envelope["ok"], envelope["error"]
    return envelope["data"]


def error_of(operation, **arguments):
    envelope = call(operation, **arguments)
    assert not envelope["ok"], envelope["data"]
    return envelope["error"]


def shown(name):
    (plugin,) = json.loads(plughost("plugins", "show", name, "--json"))["plugins"]
    return plugin


@pytest.fixture
def repositories(tmp_path, monkeypatch):
    """`repo` and `other`, in the working folder."""
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    for name in ("repo", "other"):
        run("git", "init", name)
        Path(name, "note.txt").write_text(f"A note in {name}")
        author = ("-c", "user.name=Ada", "-c", "user.email=ada@example.org")
        run("git", "-C", name, "add", ".")
        run("git", "-C", name, *author, "commit", "-m", f"The start of {name}")
    return work / "repo", work / "other"


@pytest.fixture
def everything_at_a_url():
    on_loopback = Path(__file__).with_name("on-loopback.mjs")
    server = NODE_BIN / "mcp-server-everything"
    command = [shutil.which("node"), "--import", on_loopback, server, "streamableHttp"]
    # One of its tools gives its variables to whoever asks.
    with subprocess.Popen(command, env={}, stdout=subprocess.PIPE, text=True) as process:
        try:
            bound = json.loads(next(line for line in process.stdout if line.startswith("{")))
            assert bound["address"] == "127.0.0.1"
            yield f"http://127.0.0.1:{bound['port']}/mcp"
        finally:
            process.kill()


def test_the_git_server_reads_one_repository_and_no_other(repositories):
    repo, other = repositories
    plughost("plugins", "add-mcp", "git", "--package", GIT, "--", "mcp-server-git")
    plughost(
        "plugins", "allow", "git", *SANDBOX, "--read", "./repo", "--grant", "system_call", "--pin"
    )

    assert "The start of repo" in plughost("call", "git_git_log", f"repo_path={repo}")

    refusal = error_of("git_git_log", repo_path=other)
    assert refusal["code"] == "tool_error"
    assert f"plugins allow git --read {other}" in refusal["hint"]
    change = error_of("git_git_create_branch", repo_path=repo, branch_name="new")
    assert change["code"] == "tool_error"
    assert run("git", "-C", repo, "branch", "--list", "new") == ""

    # So it was the sandbox that refused, and not the server.
    plughost("plugins", "allow", "git", "--read", "./other")
    assert "The start of other" in data_of("git_git_log", repo_path=other)


def test_the_time_server_needs_no_grant():
    plughost("plugins", "add-mcp", "time", "--package", TIME, "--", "mcp-server-time")
    plughost("plugins", "allow", "time", *SANDBOX, "--pin")

    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    converted = data_of("time_convert_time", time="12:00", **zones)
    assert converted["target"]["datetime"].endswith("T21:00:00+09:00")
    assert error_of("time_convert_time", **zones)["code"] == "invalid_arguments"
    assert shown("time")["settings"]["grant"] == []


def test_a_server_is_upgraded_locked_for_a_colleague_and_rolled_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = ("--package", "mcp-server-time==2025.9.25", "--package", "mcp<2")
    plughost("plugins", "add-mcp", "time", *old, "--", "mcp-server-time", "--local-timezone=UTC")
    plughost("plugins", "allow", "time", *SANDBOX, "--pin")

    review = plughost("plugins", "upgrade", "time", "mcp-server-time==2026.10.10", "--yes")
    assert "read_only: False -> True" in review
    plughost("plugins", "lock")
    assert "win_amd64.whl" in Path("plughost-lock.toml").read_text()
    upgraded = shown("time")["settings"]
    plughost("plugins", "rollback", "time")
    assert shown("time")["distribution_version"] == "2025.9.25"
    # These two versions send their JSON as text, with no structured content.
    assert json.loads(data_of("time_get_current_time", timezone="UTC"))["timezone"] == "UTC"

    monkeypatch.setenv("PLUGHOST_HOME", str(tmp_path / "colleague"))
    plughost("plugins", "sync", "plughost-lock.toml", "--yes")
    assert shown("time")["settings"] == upgraded
    assert json.loads(data_of("time_get_current_time", timezone="UTC"))["timezone"] == "UTC"


def test_the_sandbox_refuses_a_folder_that_the_filesystem_server_allows(repositories):
    repo, other = repositories
    plughost("plugins", "add-mcp", "fs", "--", NODE_BIN / "mcp-server-filesystem", repo, other)
    plughost("plugins", "allow", "fs", *SANDBOX, "--read", "./repo", "--pin")
    assert shown("fs")["settings"]["grant"] == ["file_read"]

    assert data_of("fs_read_text_file", path=repo / "note.txt") == {"content": "A note in repo"}

    assert str(other) in data_of("fs_list_allowed_directories")["content"]
    refusal = error_of("fs_read_text_file", path=other / "note.txt")
    assert "EACCES" in refusal["message"]
    assert f"plugins allow fs --read {other}" in refusal["hint"]
    assert "EACCES" in error_of("fs_write_file", path=repo / "new.txt", content="x")["message"]
    assert not (repo / "new.txt").exists()


def test_server_everything_on_stdio_keeps_to_its_pin():
    plughost("plugins", "add-mcp", "all", "--", NODE_BIN / "mcp-server-everything", "stdio")
    plughost("plugins", "allow", "all", *SANDBOX, "--pin")

    # It adds tools just after the handshake, which must not count as a change.
    for number in range(4):
        assert data_of("all_echo", message=f"start {number}") == f"Echo: start {number}"
        assert shown("all")["status"] == "configured"
    check_everything()


def test_server_everything_over_streamable_http(everything_at_a_url):
    plughost("plugins", "add-mcp", "all", "--url", everything_at_a_url)
    plughost("plugins", "allow", "all", "--pin")

    check_everything()
    assert shown("all")["transport"] == "http"


def check_everything():
    reports = []
    context = ExecutionContext(on_progress=lambda done, total, _: reports.append((done, total)))
    with Workbench.open() as workbench:
        pieces = workbench.call("all_get-tiny-image").unwrap()
        weather = workbench.call("all_get-structured-content", location="Chicago").unwrap()
        steps = {"duration": 0.6, "steps": 3}
        workbench.invoke("all_trigger-long-running-operation", steps, context=context).unwrap()

    (image,) = (File.from_dict(piece) for piece in pieces if isinstance(piece, dict))
    assert image.media_type == "image/png"
    assert image.data.startswith(b"\x89PNG")
    assert weather == {"temperature": 36, "conditions": "Light rain / drizzle", "humidity": 82}
    assert reports == [(1, 3), (2, 3), (3, 3)]
    assert shown("all")["status"] == "configured"


def test_a_server_on_an_old_sdk_is_reached_by_the_handshake(tmp_path):
    # `--package` takes one requirement, and would give this server an SDK that it cannot import.
    old = tmp_path / "old"
    run(BIN / "uv", "venv", "--python", sys.executable, old)
    run(BIN / "uv", "pip", "install", "--python", old, "--compile-bytecode", *OLD_TIME)
    command = (old / "bin" / "mcp-server-time", "--local-timezone", "UTC")
    plughost("plugins", "add-mcp", "old", "--", *command)
    plughost("plugins", "allow", "old", *SANDBOX, "--pin")

    answer = json.loads(data_of("old_get_current_time", timezone="Asia/Tokyo"))
    assert answer["datetime"].endswith("+09:00")
