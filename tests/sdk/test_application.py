"""An application gets the whole host under its own name."""

import json
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from plughost import Application, FunctionToolSource, Workbench
from plughost._engine.telemetry.audit_files import read_entries
from plughost.cli import build
from support.mcp_servers import LEGACY, environment, over_stdio
from support.world import build_wheel

PROGRAM = """
from plughost import Application
from plughost.cli import main

main(Application("acme", version="7.1", capabilities={"billing": "Charge customers."}))
"""
OPERATIONS = """
    @tool(required_capabilities=["billing"])
    def till_charge(): return os.getpid()
    @tool
    def till_token(): return os.environ.get("ACME_TOKEN")
    @tool
    def till_crash(): os._exit(1)
"""


@pytest.fixture
def acme(world, monkeypatch):
    """Runs the application's command, and fails if it names the library."""
    monkeypatch.setenv("ACME_HOME", str(world.root / "acme-home"))
    Path("program.py").write_text(PROGRAM)
    world.install("till", world.source("till", OPERATIONS), group="acme.plugins")

    def acme(*arguments, **options):
        result = world.run([*acme.command, *arguments], **options)
        assert "plughost" not in result.text.replace(str(world.root), "").lower()
        return result

    acme.command = [sys.executable, str(world.cwd / "program.py")]
    return acme


def test_its_plugins_settings_and_audit_log_are_its_own(world, acme):
    world.plugin("stranger", allow=False)

    [listed] = acme("plugins", "list", "--json").json["plugins"]
    assert listed["name"] == "till"
    assert "acme " in listed["hint"]

    acme("plugins", "allow", "till")
    assert "acme plugins allow till --grant billing" in acme("call", "till_charge").text
    assert "till_charge" in acme("audit").stdout
    assert acme("settings", "path").stdout.strip() == str(world.root / "acme-home/settings.toml")
    assert not list(world.home.iterdir())


def test_its_project_file_is_its_own(acme):
    acme("plugins", "allow", "till")

    Path("plughost.toml").write_text("plugins.deny = ['till']")
    assert acme("call", "till_token").exit_code == 0
    Path("acme.toml").write_text("plugins.deny = ['till']")
    assert "acme.toml" in acme("call", "till_token").text


@pytest.mark.skipif(sys.platform != "linux", reason="other platforms have other folders")
def test_without_its_variable_it_uses_the_platforms_folder(world, acme):
    result = acme("settings", "path", env={"ACME_HOME": "", "XDG_CONFIG_HOME": str(world.root)})

    assert result.stdout.strip() == str(world.root / "acme/settings.toml")


def test_no_help_page_names_the_library(acme):
    cli = build(Application("acme"))
    pending = [([], get_command(cli))]
    for words, command in pending:
        page = CliRunner().invoke(cli, [*words, "--help"], prog_name="acme")
        assert (page.exit_code, "plughost" in page.output.lower()) == (0, False), words
        pending += [([*words, n], sub) for n, sub in getattr(command, "commands", {}).items()]

    assert ["plugins", "check"] in [words for words, _ in pending]
    assert acme("--version").stdout == "acme 7.1\n"


def test_isolation_goes_by_its_name_and_withholds_its_token(acme):
    acme("plugins", "allow", "till", "--isolation", "process")

    token = acme("call", "till_token", "--json", env={"ACME_TOKEN": "hunter2"}).json

    assert (token["ok"], token["data"]) == (True, None)
    assert acme("call", "till_crash", "--json").json["error"]["code"] == "plugin_unavailable"
    assert "acme plugins allow till" in acme("plugins", "doctor").text


def test_its_scaffold_is_for_it(world, acme):
    assert "acme plugins allow notes" in acme("plugins", "new", "notes").stdout

    assert "plughost" not in Path("notes/README.md").read_text()
    assert "3 passed" in world.run([sys.executable, "-m", "pytest", "notes"]).stdout
    assert acme("plugins", "check", "notes", "--strict").exit_code == 0
    world.pip_install(world.cwd / "notes")
    assert acme("plugins", "allow", "notes").exit_code == 0
    assert world.cli("plugins", "allow", "notes").exit_code == 1


async def test_its_mcp_server_bears_its_name(world, acme):
    acme("plugins", "allow", "till")
    command, *words = acme.command
    server = {"command": command, "args": [*words, "mcp"], "env": environment(world)}

    async with over_stdio(world, server=server, protocol=LEGACY) as client:
        assert (client.server_info.name, client.server_info.version) == ("acme", "7.1")
        assert "till_token" in [tool.name for tool in (await client.list_tools()).tools]


def test_its_console_bears_its_name(world, acme):
    command = [*acme.command, "serve", "--port", "0"]
    variables = environment(world, ACME_TOKEN="a-token-for-this-test")
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            origin = re.match(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            headers = {"Authorization": "Bearer a-token-for-this-test"}
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(urllib.request.Request(origin, headers=headers)) as answer:
                page = answer.read().decode()
        finally:
            server.kill()

    assert "acme" in re.search("<title>(.*)</title>", page)[1]
    assert "plughost" not in page.lower()


def test_two_applications_in_one_process_share_nothing(world, caplog):
    register = """
        calls = []
        @tool(required_capabilities=["billing"])
        def till_charge():
            calls.append(1)
            return [api.config["currency"], len(calls), api.core.session.name]
    """
    groups = "".join(f"[{name}.plugins]\ntill = till_plugin\n" for name in ("acme", "zenith"))
    files = {"till_plugin.py": world.source("till", register)}
    world.pip_install(build_wheel(world.root, "till", "1.0", files, groups))
    world.install("broken", "1 / 0", group="acme.plugins")
    built_in = FunctionToolSource()
    built_in.tool(name="only_in_acme")(lambda: 1)

    def open_as(app, currency, *plugins):
        home = world.root / app.name
        for name in plugins:
            app._home(home).allow(name)
        key = ("plugin", "till", "config", "currency")
        app._home(home).set({key: currency})
        Path(f"{app.name}.txt").touch()
        return Workbench.open(f"{app.name}.txt", app=app, home=home)

    first = Application("acme", sources=[built_in], grant=["billing"])
    with (
        open_as(first, "EUR", "till", "broken") as acme,
        open_as(Application("zenith"), "JPY", "till") as zenith,
    ):
        heard = []
        zenith.on("plugin.executed", lambda **event: heard.append(event["result"]))
        assert acme.call("till_charge").data == ["EUR", 1, "acme.txt"]
        assert zenith.call("till_charge").error.code == "not_permitted"
        assert zenith.call("only_in_acme").error.code == "unknown_operation"

        zenith.app._home(world.root / "zenith").allow("till", grant=["billing"])
        zenith.reload()
        acme.close()

        assert heard == []
        assert zenith.call("till_charge").data == ["JPY", 1, "zenith.txt"]
        assert len(heard) == 1
        assert [plugin.name for plugin in zenith.plugins()] == ["till"]

    assert {record.name for record in caplog.records if "broken" in record.message} == {"acme"}
    logs = {n: list(read_entries(world.root / n / "audit.jsonl")) for n in ("acme", "zenith")}
    assert ["broken" in json.dumps(log) for log in logs.values()] == [True, False]
    assert ["not_permitted" in json.dumps(log) for log in logs.values()] == [False, True]


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda: Application("x", services=[len]), "@source.tool"),
        (lambda: Application("x", sources=FunctionToolSource("one")), "sources is a list"),
        (lambda: Workbench.open(sources=[len]), "@source.tool"),
        (lambda: Workbench.open(Application("x")), "as app="),
    ],
)
def test_an_argument_of_the_wrong_kind_is_explained(slip, advice):
    with pytest.raises(TypeError, match=advice):
        slip()
