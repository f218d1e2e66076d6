import os

import pytest

from support.systems import split_command

PING = """
@tool(read_only=True)
def {name}_ping() -> str:
    "Answer."
    return "pong"
"""
FETCH = """
@tool(required_capabilities=["network_access"])
def web_fetch() -> str:
    return "fetched"
"""


def by_name(result):
    return {record["name"]: record for record in result.json["plugins"]}


def test_a_plugin_is_never_imported_until_it_is_allowed(world):
    world.plugin("words", PING.format(name="words"), allow=False)
    (world.cwd / "plughost.toml").write_text('[plugins]\nenabled = true\nallow = ["words"]\n')

    listing = world.cli("plugins", "list", "--json")
    assert by_name(listing)["words"]["status"] == "disabled"
    assert "plugins.allow is ignored" in listing.stderr
    for words in ("plugins show words", "plugins doctor", "tools list"):
        assert world.cli(*words.split()).exit_code == 0
    assert world.cli("call", "words_ping").exit_code == 1
    assert world.journal() == []

    assert world.cli("plugins", "allow", "words").exit_code == 0
    assert world.cli("call", "words_ping").stdout == "pong\n"
    assert world.cli("plugins", "deny", "words").exit_code == 0
    assert world.cli("call", "words_ping").exit_code == 1


def test_listing_imports_nothing_heavy(world):
    world.plugin("words")
    result = world.cli("plugins", "list", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})

    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert by_name(result)["words"]["status"] == "configured"
    assert "typer" in imported
    assert not imported & {"pydantic", "pydantic_core", "asyncio", "rich", "tomlkit", "filelock"}


def test_doctor_reports_each_bad_plugin_once_and_checks_the_rest(world):
    world.plugin("quits", top="sys.exit(3)")
    world.plugin("crashes", top="os.abort()")
    world.plugin("raises", "raise ValueError('[bold]no\\x1b[2J')")
    world.plugin("good", PING.format(name="good"), top="print('chatter')")

    result = world.cli("plugins", "doctor", "--json")
    assert result.exit_code == 1
    statuses = {name: record["status"] for name, record in by_name(result).items()}
    assert statuses == {"quits": "error", "crashes": "error", "raises": "error", "good": "loaded"}
    assert by_name(result)["good"]["operations"] == ["good_ping"]

    shown = world.cli("plugins", "doctor", "raises").text
    assert shown.count(r"ValueError: [bold]no\x1b[2J") == 1
    assert f"raises_plugin{os.sep}__init__.py:" in shown


def test_doctor_gives_up_on_a_plugin_that_hangs(world):
    world.plugin("hangs", top="time.sleep(1000)")
    result = world.cli("plugins", "doctor", "--timeout", "1", "--json")
    assert "timed out" in by_name(result)["hangs"]["error"]
    assert world.cli("plugins", "doctor", "--timeout", "nan").exit_code == 2


def test_the_command_in_a_hint_can_be_pasted(world):
    world.plugin("web", FETCH)
    result = world.cli("plugins", "doctor", env={"COLUMNS": "30"})
    assert result.exit_code == 0

    [line] = [line for line in result.stdout.splitlines() if "run: " in line]
    assert world.cli(*split_command(line.partition("run: plughost ")[2])).exit_code == 0
    assert world.cli("call", "web_fetch").stdout == "fetched\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("network-access", "network_access"),
        ("FILE_READ", "file_read"),
        ("file_raed", "file_read"),
        ("model_read", "document_read"),
    ],
)
def test_a_misspelt_grant_is_refused(world, typed, meant):
    world.plugin("web", allow=False)
    result = world.cli("plugins", "allow", "web", "--grant", typed)
    assert result.exit_code == 1
    assert f"Did you mean {meant!r}?" in result.stderr
    assert not world.settings_file.exists()


def test_a_custom_grant_is_taken_with_a_note(world):
    world.plugin("web", allow=False)
    result = world.cli("plugins", "allow", "web", "--grant", "email_access", "--grant", "llm_call")
    assert "grants  email_access, llm_call" in result.stdout
    assert result.stderr.count("custom") == 1


def test_allowing_says_when_the_plugin_still_cannot_load(world):
    world.plugin("web", allow=False)
    world.set("plugins.enabled", False)
    assert "settings set plugins.enabled true" in world.cli("plugins", "allow", "web").stderr


def test_a_misspelt_name_gets_the_right_one(world):
    world.plugin("word_count", allow=False)
    for verb, code in (("allow", 1), ("show", 1), ("deny", 0)):
        result = world.cli("plugins", verb, "word-count")
        assert (result.exit_code, "Did you mean 'word_count'?" in result.stderr) == (code, True)


def test_two_distributions_with_one_name_are_both_shown_until_one_is_chosen(world):
    for maker in ("first", "second"):
        world.install("twin", world.source("twin"), distribution=maker, module=f"{maker}_twin")
    assert world.cli("plugins", "allow", "twin").exit_code == 1
    assert world.cli("plugins", "allow", "twin", "--distribution", "second").exit_code == 0

    shown = world.cli("plugins", "show", "twin", "--json").json["plugins"]
    statuses = {one["distribution"]: one["status"] for one in shown}
    assert statuses == {"first": "not_allowed", "second": "configured"}


def test_show_names_every_change_since_the_pin_and_flags_a_pth_file(world):
    parts = [f"kept_plugin/part{number}.py" for number in range(10)]
    files = dict.fromkeys([*parts, "kept.pth"], "")
    world.install("kept", world.source("kept"), files=files)
    assert "sha256:" in world.cli("plugins", "allow", "kept", "--pin").stdout
    for part in parts:
        (world.site / part).write_text("edited = True")

    [shown] = world.cli("plugins", "show", "kept", "--json").json["plugins"]
    assert shown["status"] == "changed"
    assert shown["changes"] == [f"{part} was edited" for part in parts]
    assert "ships kept.pth" in world.cli("plugins", "show", "kept").stdout
    assert world.journal() == []


def test_installing_does_not_allow(world):
    source = world.source("apart", PING.format(name="apart"))
    wheel = world.wheel("apart", source.replace("import *", "import PluginManifest"))
    world.set("plugins.enabled", True)

    installed = world.cli("plugins", "install", wheel, env={"UV_OFFLINE": "1"})
    assert "plughost plugins allow apart" in installed.stdout, installed.text
    assert world.journal() == []
    world.cli("plugins", "allow", "apart")
    assert world.cli("call", "apart_ping").stdout == "pong\n"

    assert "Uninstalled apart-dist" in world.cli("plugins", "uninstall", "apart").stdout
    assert by_name(world.cli("plugins", "list", "--json"))["apart"]["status"] == "missing"
    assert world.cli("plugins", "uninstall", "apart").exit_code == 1


def test_allow_warns_when_another_package_inherits_the_grants(world):
    for maker in ("first", "second"):
        world.install("twin", world.source("twin"), distribution=maker, module=f"{maker}_twin")
    allow = ("plugins", "allow", "twin", "--distribution")
    assert world.cli(*allow, "first", "--grant", "file_read").stderr == ""
    assert "first had under this name now go to second" in world.cli(*allow, "second").stderr


def test_many_unused_plugins_share_one_hint_and_do_not_bury_an_error(world):
    for name in "abcd":
        world.plugin(name, allow=False)
    world.set("plugins", {"enabled": True, "allow": ["absent"]})

    shown = world.cli("plugins", "list").stdout
    assert shown.count("plugins allow") == shown.count("plugins allow NAME") == 1
    assert "'absent' is allowed, but no installed package" in shown
