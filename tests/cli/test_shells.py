"""What passes between a shell and the command: arguments, pipes, and hints that are pasted."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from plughost import Application
from plughost._engine.base import identity, shell
from plughost.console import _snippets
from support.systems import WINDOWS, windows_only

REGISTER = """
    @tool(read_only=True)
    def echo(text: str) -> str: return text
    @tool(read_only=True)
    def many() -> str: return "line\\n" * 200_000
    @tool(read_only=True)
    def total(numbers: dict[str, int]) -> int: return sum(numbers.values())
"""
POWERSHELL = shutil.which("pwsh")
AWKWARD = [
    "plain",
    r"C:\Program Files\My App\plan.ifc",
    r"C:\Users\O'Neil\$HOME`n(1);x&y|z",
    "it’s „zażółć” 日本",
    "@file.json",
    "#1,2",
    "{a}",
    "-x.y:z",
    "--flag",
    "1e3",
    "~",
    "*",
    "plugin.'a b'.config",
    "pkg[extra] @ file:///C:/x%20y",
]


@pytest.fixture
def echo(world):
    world.plugin("demo", REGISTER)


@pytest.mark.usefixtures("echo")
def test_piped_output_is_utf8(world):
    assert world.cli("call", "echo", "text=zażółć 日本").stdout == "zażółć 日本\n"
    assert "'żaba'" in world.cli("call", "żaba").stderr


@pytest.mark.usefixtures("echo")
def test_an_argument_is_not_expanded_a_second_time(world):
    (world.cwd / "text=a.txt").touch()
    for text in ("*.txt", "$PLUGHOST_HOME %PLUGHOST_HOME%"):
        assert world.cli("call", "echo", f"text={text}").stdout == f"{text}\n"


@pytest.mark.usefixtures("echo")
def test_a_tilde_that_the_shell_left_means_the_users_folder(world):
    user = world.root / "user"
    user.mkdir()
    (user / "in.jsonl").write_text('{"text": "a"}')
    variables = {"HOME": str(user), "USERPROFILE": str(user)}

    world.cli("map", "echo", "~/in.jsonl", "--out", "~/out.jsonl", env=variables)
    world.cli("tools", "stubs", "--out", "~/client.py", env=variables)
    check = world.cli("plugins", "check", "~", env=variables)

    assert json.loads((user / "out.jsonl").read_text())["data"] == "a"
    assert (user / "client.py").is_file()
    assert f"no pyproject.toml in {user}" in check.stderr


@pytest.mark.usefixtures("echo")
def test_a_name_that_only_starts_with_a_tilde_is_a_plain_name(world):
    (world.cwd / "~in.jsonl").write_text('{"text": "a"}')

    world.cli("map", "echo", "~in.jsonl", "--out", "~out.jsonl", "--open", "~in.jsonl")
    world.cli("tools", "stubs", "--out", "~client.py")

    assert json.loads((world.cwd / "~out.jsonl").read_text())["data"] == "a"
    assert (world.cwd / "~client.py").is_file()


def test_the_null_device_is_not_asked_to_confirm(world):
    world.plugin("demo", "tool(name='wipe', confirm=True)(lambda: None)")
    (world.cwd / "in.jsonl").write_text("{}")
    command = world.command("map", "wipe", "in.jsonl", "--out", "out.jsonl")
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert "Pass --yes" in done.stderr


@pytest.mark.usefixtures("echo")
def test_a_reader_that_stops_early_gets_no_traceback(world):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(world.command("call", "many"), **pipes) as run:
        assert run.stdout.readline().strip() == b"line"
        run.stdout.close()
        assert run.stderr.read() == b""


@pytest.mark.usefixtures("echo")
def test_arguments_saved_by_windows_powershell_are_named_as_utf16(world):
    (world.cwd / "in.json").write_text('{"text": "a"}', encoding="utf-16")
    assert "It is UTF-16" in world.cli("call", "echo", "--args", "@in.json").stderr


@windows_only
@pytest.mark.usefixtures("echo")
def test_json_that_lost_its_quotes_on_the_way_is_explained(world):
    advice = "its double quotes did not arrive"
    assert advice in world.cli("call", "total", "--args", "{numbers: {a: 1}}").stderr
    assert advice not in world.cli("call", "total", "numbers=[1]", "a=[a-z]+", "b={name}").stderr


def test_the_printed_mcp_command_starts(world):
    server = world.cli("mcp", "--print-config").json["mcpServers"]["plughost"]
    assert os.path.isfile(server["command"])
    assert world.run([server["command"], *server["args"], "--help"]).exit_code == 0


def test_so_does_that_of_a_script_which_is_no_program(world):
    (world.cwd / "app.pyw").write_text("from plughost.cli import main; main()")
    printed = world.run([sys.executable, "app.pyw", "mcp", "--print-config"]).json
    assert printed["mcpServers"]["plughost"]["command"] == sys.executable


@pytest.fixture(params=["bash", "Standard", "Legacy"])
def paste(request, world, monkeypatch):
    """Run a line in a shell. PowerShell 7 passes arguments as version 5 does in `Legacy` mode."""
    is_powershell = request.param != "bash"
    if is_powershell and not POWERSHELL and (WINDOWS or not os.environ.get("CI")):
        pytest.skip("it needs PowerShell 7")
    if WINDOWS and not is_powershell:
        pytest.skip("it needs POSIX, for bash")
    for module in (shell, identity, _snippets):
        monkeypatch.setattr(module, "IS_POWERSHELL", is_powershell)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    monkeypatch.setenv("POWERSHELL_UPDATECHECK", "Off")

    def run(line):
        if is_powershell:
            script = world.root / "pasted.ps1"
            mode = f"$PSNativeCommandArgumentPassing = '{request.param}'"
            script.write_text(f"{mode}\n{line}\n", encoding="utf-8-sig")
            result = world.run([POWERSHELL or "pwsh", "-NoProfile", "-NonInteractive", script])
        else:
            result = world.run(["bash", "-c", line])
        assert (result.exit_code, result.stderr) == (0, "")
        return result

    return run


def test_each_word_of_a_hint_arrives_as_it_was(paste):
    show = "import json, sys; print(json.dumps(sys.argv[1:]))"
    assert paste(shell.command_line(["python", "-c", show, *AWKWARD])).json == AWKWARD


def test_a_hint_names_a_setting_whose_key_needs_quotes(world, paste):
    key = ("plugin", "demo", "config", "a b.c")
    paste(Application()._identity.settings_command("set", key, "7"))
    assert '"a b.c" = 7' in world.settings_file.read_text()


@pytest.mark.usefixtures("echo")
def test_the_consoles_command_repeats_the_call(world, paste):
    text = 'say "hi" \\ \n' + " ".join(AWKWARD)
    with world.open() as wb:
        operation = wb._host.operation("echo")
    line = _snippets.as_command(Application()._identity, operation, {"text": text}, None)
    assert paste(f"{line} --json").json["data"] == text
