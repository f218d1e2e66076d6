"""The two promises of release 1.0, checked against that release itself. `.ci/promises` runs this.

The first is that nothing public is removed or narrowed. The second is that whatever 1.0 stored
still opens: 1.0 is installed and used, pip upgrades it to the working tree, and each test then
goes on with the same home.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from uv import find_uv_bin

import plughost
from support.ledger import ledger_source, ledger_wheel
from support.public_history import RELEASE_1_0, export_release, git, later_commits, require_release
from support.public_surface import breaking_changes, parse_surface, read_surface, within
from support.world import REPOSITORY, Result, build_wheel, eventually

# The first test that needs the home also waits for two builds and two installs.
pytestmark = pytest.mark.timeout(900)

PARTS = ["commands", "errors", "json", "python", "routes", "settings"]
WITHDRAWN_BEFORE_RELEASE = {
    f"plughost.File > {name} is no longer: writable" for name in ("data", "media_type", "name")
}
"""Changes, made on purpose, to lines that were recorded after 1.0 and that no release had."""

EXTRAS = "[envs,sandbox]"
STYLES = ["function", "action", "processing", "retrieval", "tool"]
SECRETS = {"key": "from-a-variable", "certificate": "from-a-file"}
ROWS, FATAL_ROW, CONCURRENCY = 40, 20, 4

BOXED = '''
from pathlib import Path
from plughost import PluginManifest

manifest = PluginManifest(name="boxed", version="1.0.0")

def register(api):
    @api.registry.tool(required_capabilities=["file_read"])
    def boxed_read(path: str) -> str:
        """Read a file."""
        return Path(path).read_text()

    @api.registry.tool(required_capabilities=["file_write"])
    def boxed_write(path: str) -> int:
        """Write a file."""
        return Path(path).write_text("written")
'''
RATES = '''
import os, time
import rate_table
from plughost import PluginManifest

manifest = PluginManifest(name="rates", version="{version}")

def register(api):
    @api.registry.tool(read_only=True)
    def rates_convert(amount: int) -> int:
        """Convert an amount."""
        if os.environ.get("RATES_HANG") == str(amount):
            time.sleep(100)
        return amount * rate_table.RATE
'''
WORKFLOW = """
version = 1
name = "Month end"

[steps.first]
call = "rates_convert"
args = { amount = 2 }
expect = "data == `6`"

[steps.second]
call = "rates_convert"
args_from = { amount = "steps.first" }
show = "data"

[steps.currency]
call = "ledger_config"
expect = { that = "data.currency == 'EUR'", message = "The books are kept in euros." }

[steps.after]
call = "ledger_config"
needs = "currency"
"""
CLIENT = """
import asyncio, json
from client import AsyncClient, Client
from plughost import AsyncWorkbench, PluginError, Workbench

async def convert():
    async with AsyncWorkbench.open() as wb:
        return await AsyncClient(wb).rates_convert(amount=5)

with Workbench.open() as wb:
    answers = [Client(wb).ledger_config()["currency"], Client(wb, confirmed=True).ledger_close()]
    try:
        Client(wb).ledger_close()
    except PluginError as error:
        answers += [type(error).__name__, error.code]
print(json.dumps([*answers, asyncio.run(convert())]))
"""
SHOP = """
import os
from plughost import Application, FunctionToolSource
from plughost.cli import main

own = FunctionToolSource("own")

@own.tool(read_only=True)
def double(amount: int) -> int:
    if os.environ.get("SHOP_POWER_CUT") and amount == 40:
        os._exit(9)
    return 2 * amount

main(Application("shop", sources=[own]))
"""
DOUBLING = ["shop.py", "map", "double", "amounts.jsonl", "--out", "doubled.jsonl"]
POSTING = f"map ledger_post entries.jsonl --out posted.jsonl --concurrency {CONCURRENCY}"
CONVERTING = f"map rates_convert amounts.jsonl --out converted.jsonl --concurrency {CONCURRENCY}"
LISTINGS = [
    "settings path",
    "settings list",
    "plugins list",
    "plugins show ledger",
    "plugins show boxed",
    "plugins show rates",
    "tools list",
]


class User:
    """Someone with a virtual environment, and a home in the folders that Linux uses by default."""

    def __init__(self, root):
        self.root, self.home, self.work = root, root / "user", root / "work"
        self.wheels, self.bin = root / "wheels", root / "venv/bin"
        self.config = self.home / ".config/plughost"
        self.config.mkdir(parents=True)
        self.work.mkdir()
        self.saw = {}
        """What release 1.0 answered."""
        self.variables = {
            "PATH": os.pathsep.join([str(self.bin), os.environ["PATH"]]),
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "LEDGER_KEY": SECRETS["key"],
            "UV_OFFLINE": "1",
            "UV_FIND_LINKS": str(self.wheels),
        }

    def run(self, program, *arguments, code=0, **variables):
        done = subprocess.run(
            [self.bin / program, *arguments],
            cwd=self.work,
            env=self.variables | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == code, done.stdout + done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    def plughost(self, line, *more, **options):
        return self.run("plughost", *line.split(), *more, **options)

    def json(self, line, *more, **options):
        return self.plughost(line, *more, "--json", **options).json

    def shown(self, name):
        [plugin] = self.json("plugins show", name)["plugins"]
        return plugin

    def lines(self, name):
        """Return the whole lines of a JSON Lines file, which may be missing or cut off."""
        file = self.work / name
        lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
        return list(map(json.loads, lines))

    def wheel(self, name, source, version="1.0.0", requires=()):
        entry_points = f"[plughost.plugins]\n{name} = {name}\n"
        files = {f"{name}/__init__.py": source}
        return build_wheel(self.wheels, name, version, files, entry_points, ["plughost", *requires])

    def rates_wheel(self, version):
        return self.wheel("rates", RATES.format(version=version), version, ["rate-table"])

    def install(self, *requirements):
        uv("pip", "install", "--python", self.bin / "python", "--link-mode=copy", *requirements)


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True)


def wheel_of(project, folder):
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, project)
    [wheel] = folder.glob("*.whl")
    return wheel


def install_1_0(user):
    wheel = wheel_of(export_release(user.root / "release"), user.root / "old")
    uv("venv", "--python", sys.executable, user.bin.parent)
    # 1.0 needs parts that Typer does not export, and it set no upper bound.
    user.install(f"{wheel}{EXTRAS}", "typer<0.30", "pip", "pytest")
    assert user.plughost("--version").stdout.split()[-1] == "1.0.0"


def install_plugins(user):
    for style in STYLES:
        user.plughost(f"plugins new my_{style} --style {style}")
    scaffolds = [user.work / f"my_{style}" for style in STYLES]
    others = [user.wheel(name, "1 / 0") for name in ("denied", "unasked")]
    user.install(user.wheel("boxed", BOXED), ledger_wheel(user.wheels), *others, *scaffolds)
    build_wheel(user.wheels, "rate-table", "1.0", {"rate_table.py": "RATE = 3\n"}, "")
    user.plughost("plugins install", user.rates_wheel("1.0.0"))


def write_settings(user):
    (user.config / "settings.toml").write_text("# A comment of the user's.\n")
    (user.config / "ledger.pem").write_text(SECRETS["certificate"])
    for folder in ("inbox", "outbox", "private"):
        (user.home / folder).mkdir()
        (user.home / folder / "note.txt").write_text(f"A note in {folder}")
    user.plughost("plugins allow ledger --pin --grant network_access")
    user.plughost("plugins allow rates --pin")
    user.plughost("plugins allow boxed --isolation sandbox --grant file_read --grant file_write")
    user.plughost("plugins deny denied")
    for style in STYLES:
        user.run(*from_readme(user, style, "plughost plugins allow"))
    user.plughost("plugins allow my_tool --isolation process")
    for key, value in {
        "limits.timeout": "120",
        "plugin.ledger.timeout": "90.5",
        "plugin.ledger.config.currency": "CHF",
        "plugin.ledger.config.key": '{ env = "LEDGER_KEY" }',
        "plugin.ledger.config.certificate": '{ file = "ledger.pem" }',
        "plugin.boxed.memory_mb": "2048",
        "plugin.boxed.read": '["~/inbox"]',
        "plugin.boxed.write": '["../../outbox"]',
    }.items():
        user.plughost("settings set", key, value)
    (user.work / "plughost.toml").write_text("[limits]\ntimeout = 100\n")


def kill_two_batches(user):
    """One has side effects and runs in the host. The other is read-only and runs in a worker."""
    for file, key in (("entries.jsonl", "entry"), ("amounts.jsonl", "amount")):
        (user.work / file).write_text("".join(f'{{"{key}": {n}}}\n' for n in range(1, ROWS + 1)))
    user.plughost(POSTING, code=9, LEDGER_POWER_CUT=str(FATAL_ROW))
    command = [user.bin / "plughost", *CONVERTING.split()]
    variables = user.variables | {"RATES_HANG": str(FATAL_ROW)}
    with subprocess.Popen(command, cwd=user.work, env=variables) as batch:
        try:
            eventually(lambda: len(user.lines("converted.jsonl")) >= FATAL_ROW // 2, 90)
        finally:
            batch.kill()


def use_1_0(user):
    (user.work / "month-end.toml").write_text(WORKFLOW)
    user.saw["workflow"] = user.json("run month-end.toml", code=1)
    user.plughost("tools stubs --out client.py")
    user.saw["client"] = user.run("python", "-c", CLIENT).json
    ledger_source(user.work / "ledger")
    for folder in ("ledger", *(f"my_{style}" for style in STYLES)):
        report = user.plughost("plugins check --json", folder).stdout
        (user.work / f"{folder}.json").write_text(report, encoding="utf-8")
    user.saw["answers"] = answers(user)
    user.saw["scaffolds"] = {style: first_call(user, style) for style in STYLES}
    kill_two_batches(user)
    (user.work / "shop.py").write_text(SHOP)
    user.run("python", *DOUBLING, "--concurrency", "1", code=9, SHOP_POWER_CUT="1")
    user.saw |= {line: user.json(line) for line in LISTINGS}
    user.saw["audit"] = user.json("audit")["entries"]
    user.saw["settings.toml"] = (user.config / "settings.toml").read_text()
    assert list(user.home.glob(".cache/plughost/catalog/*/*"))


def answers(user):
    """Return what each call gives, or the code with which it fails."""
    calls = {
        "config": ["ledger_config", {}],
        "granted": ["ledger_send", {}],
        "unconfirmed": ["ledger_close", {}],
        "private": ["rates_convert", {"amount": 7}],
        **{
            f"{verb} {folder}": [f"boxed_{verb}", {"path": str(user.home / folder / "note.txt")}]
            for verb in ("read", "write")
            for folder in ("inbox", "outbox", "private")
        },
    }
    script = """if True:
        import json, sys
        from plughost import Workbench
        with Workbench.open() as wb:
            done = {key: wb.invoke(*call) for key, call in json.loads(sys.argv[1]).items()}
        print(json.dumps({k: one.data if one.ok else one.error.code for k, one in done.items()}))
    """
    return user.run("python", "-c", script, json.dumps(calls)).json


def from_readme(user, style, start):
    """Return the words of a command in a scaffold's README."""
    readme = (user.work / f"my_{style}/README.md").read_text().splitlines()
    return shlex.split(next(line for line in readme if line.startswith(start)))


def first_call(user, style):
    return user.run(*from_readme(user, style, "plughost call"), "--json").json["data"]


def upgrade(user):
    wheel = wheel_of(REPOSITORY, user.root / "new")
    pip = [user.bin / "python", "-m", "pip", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--upgrade", f"{wheel}{EXTRAS}"], check=True)
    subprocess.run([*pip, "check"], check=True)
    assert user.plughost("--version").stdout.split()[-1] == plughost.__version__


@pytest.fixture(scope="module", autouse=True)
def _history():
    require_release()


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """Someone who has used release 1.0, and has just upgraded."""
    user = User(tmp_path_factory.mktemp("promises").resolve())
    for step in (install_1_0, install_plugins, write_settings, use_1_0, upgrade):
        step(user)
    return user


@contextmanager
def edited(file):
    content = file.read_bytes()
    file.write_bytes(content + b"# edited\n")
    try:
        yield
    finally:
        file.write_bytes(content)


def lost_since(commit, path):
    recorded = parse_surface(git("show", f"{commit}:{path}"))
    assert recorded
    return breaking_changes(recorded, read_surface(REPOSITORY / path))


@pytest.mark.parametrize("part", PARTS)
def test_the_recorded_surface_keeps_all_that_1_0_recorded(part):
    assert lost_since(RELEASE_1_0, f"tests/release/surface/{part}.txt") == []


@pytest.mark.parametrize("part", PARTS)
def test_no_line_that_was_recorded_later_has_been_quietly_dropped_or_narrowed(part):
    path = f"tests/release/surface/{part}.txt"

    lost = {change for commit in later_commits(path) for change in lost_since(commit, path)}

    assert lost - WITHDRAWN_BEFORE_RELEASE == set()


def test_the_samples_of_1_0_are_untouched():
    samples = ["tests/formats", ":!tests/formats/test_*.py"]

    assert git("diff", "--name-status", "--diff-filter=a", RELEASE_1_0, "--", *samples) == ""


@pytest.mark.parametrize("line", LISTINGS)
def test_each_listing_keeps_every_value(user, line):
    listed = user.plughost(line, "--json")

    assert (within(user.saw[line], listed.json), listed.stderr) == (user.saw[line], "")


def test_secrets_grants_the_sandbox_and_the_private_environment_mean_the_same(user):
    assert answers(user) == user.saw["answers"]
    assert user.saw["answers"] == {
        "config": {"currency": "CHF", **SECRETS},
        "granted": None,
        "unconfirmed": "needs_confirmation",
        "private": 21,
        "read inbox": "A note in inbox",
        "read outbox": "not_permitted",
        "read private": "not_permitted",
        "write inbox": "not_permitted",
        "write outbox": len("written"),
        "write private": "not_permitted",
    }


def test_every_allowed_plugin_loads_and_the_settings_file_is_left_alone(user):
    plugins = user.json("plugins doctor")["plugins"]

    loaded = {one["name"] for one in plugins if one["status"] == "loaded"}
    assert loaded == {"ledger", "boxed", "rates", *(f"my_{style}" for style in STYLES)}
    assert (user.config / "settings.toml").read_text() == user.saw["settings.toml"]


@pytest.mark.parametrize(
    ("name", "file", "call"),
    [
        ("ledger", "ledger.py", "call ledger_config"),
        ("rates", "rates/__init__.py", "call rates_convert amount=1"),
    ],
)
def test_a_pin_still_holds_and_still_catches_a_change(user, name, file, call):
    shown = user.shown(name)
    assert shown["settings"]["digest"]
    assert (shown["status"], shown["changes"]) == ("configured", [])

    with edited(Path(shown["location"], file)):
        shown = user.shown(name)
        assert (shown["status"], shown["changes"]) == ("changed", [f"{file} was edited"])
        assert not user.json(call, code=1)["ok"]

    assert user.json(call)["ok"]


def test_the_audit_log_is_listed_whole_and_added_to(user):
    old = user.saw["audit"]
    assert {entry["event"] for entry in old} == {"load", "call", "refusal"}

    called = user.json("call ledger_close --yes")

    entries = user.json("audit")["entries"]
    assert entries[: len(old)] == old
    assert entries[-1]["correlation_id"] == called["meta"]["correlation_id"]


def test_a_killed_batch_is_resumed_with_no_row_lost_or_run_twice(user):
    def posted():
        return list(map(int, (user.work / "ledger.txt").read_text().split()))

    written, posted_by_1_0 = user.lines("posted.jsonl"), posted()
    assert 0 < len(written) < FATAL_ROW

    summary = user.json(POSTING, "--resume", code=1)

    lines = user.lines("posted.jsonl")
    assert lines[: len(written)] == written
    assert [line["meta"]["line"] for line in lines] == list(range(1, ROWS + 1))
    failed = {line["meta"]["line"]: line["error"]["code"] for line in lines if not line["ok"]}
    assert set(failed.values()) == {"outcome_unknown"}
    assert FATAL_ROW in failed
    assert len(failed) <= CONCURRENCY
    assert (summary["rows"], summary["failed"]) == (ROWS, len(failed))
    succeeded = [line["data"]["entry"] for line in lines if line["ok"]]
    assert succeeded == [row for row in range(1, ROWS + 1) if row not in failed]
    assert sorted(posted()) == sorted({*posted_by_1_0, *succeeded})


def test_a_killed_read_only_batch_is_resumed_whole(user):
    written = user.lines("converted.jsonl")
    assert 0 < len(written) < FATAL_ROW

    user.plughost(CONVERTING, "--resume")

    lines = user.lines("converted.jsonl")
    assert lines[: len(written)] == written
    assert [line["data"] for line in lines] == [3 * row for row in range(1, ROWS + 1)]


def test_a_batch_of_an_application_that_gives_no_version_is_resumed(user):
    assert 0 < len(user.lines("doubled.jsonl")) < ROWS

    user.run("python", *DOUBLING, "--resume")

    assert [line["data"] for line in user.lines("doubled.jsonl")] == [*range(2, 2 * ROWS + 1, 2)]


def test_a_workflow_gives_the_same_report(user):
    def outcome(report):
        steps = [
            {**step, "envelope": step["envelope"] and step["envelope"]["data"]}
            for step in report["steps"]
        ]
        return {**report, "steps": steps, "duration_ms": None}

    old = outcome(user.saw["workflow"])

    assert within(old, outcome(user.json("run month-end.toml", code=1))) == old
    assert [step["status"] for step in old["steps"]] == ["passed", "passed", "failed", "skipped"]


def test_a_generated_client_gives_the_same_answers(user):
    assert user.run("python", "-c", CLIENT).json == user.saw["client"]


def test_a_saved_check_passes_the_same_code_and_catches_a_breaking_change(user):
    assert user.json("plugins check ledger --against ledger.json")["ok"]

    module = shutil.copytree(user.work / "ledger", user.work / "next") / "ledger.py"
    module.write_text(module.read_text().replace('memo: str = ""', "memo: str"))

    [plugin] = user.json("plugins check next --against ledger.json", code=1)["plugins"]
    assert [one["message"] for one in plugin["findings"] if one["rule"] == "breaking"] == [
        "'ledger_post' has a narrower input: 'memo' is now required."
    ]


@pytest.mark.parametrize("style", STYLES)
def test_a_scaffolded_plugin_passes_its_own_tests_and_the_check(user, style):
    name = f"my_{style}"

    user.run("python", "-m", "pytest", name)
    [checked] = user.json(f"plugins check {name} --strict --against {name}.json")["plugins"]

    assert {finding["level"] for finding in checked["findings"]} <= {"note"}
    assert checked["not_checked"] == []
    assert first_call(user, style) == user.saw["scaffolds"][style]


def test_a_private_environment_can_be_upgraded_and_rolled_back_to(user):
    old = user.saw["plugins show rates"]["plugins"][0]

    user.plughost("plugins upgrade rates --yes", user.rates_wheel("2.0.0"))
    shown = user.shown("rates")
    assert (shown["status"], shown["distribution_version"]) == ("configured", "2.0.0")
    user.plughost("plugins rollback rates")

    assert within(old, user.shown("rates")) == old
    assert user.json("call rates_convert amount=1")["data"] == 3
