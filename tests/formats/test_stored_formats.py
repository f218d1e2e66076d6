"""Files that a release has written, which every later release must open.

Never change or remake a sample. For a new version of a format, add one beside the old.
workflow-1.toml is run in tests/workflows/test_running.py, and map-2 is resumed in
tests/engine/test_batch_retries.py. Caches have no samples, since any release may discard them.
"""

import json
import re
import shutil
import tomllib

import pytest

from plughost import Envelope
from plughost._engine.base.toml_keys import leaves
from plughost._engine.settings.keys import ANY_NAME, LAYOUT
from support.indexes import only_loopback, serving
from support.ledger import SAMPLES, install_ledger, ledger_source, ledger_wheel
from support.public_surface import within


def restore(sample, target):
    target.parent.mkdir(exist_ok=True)
    return shutil.copy(SAMPLES / sample, target)


def table_in(file):
    return tomllib.loads(file.read_text(encoding="utf-8"))


def lines_in(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


@pytest.fixture
def ledger(world):
    install_ledger(world.site)
    world.allow("ledger")


def test_the_users_settings_are_read_whole(world):
    stored = table_in(restore("settings-1.toml", world.settings_file))
    stored["plugin"]["ledger"]["config"]["currency"] = "***"

    listed = world.cli("settings", "list", "--json")

    assert (within(stored, listed.json), listed.stderr) == (stored, "")


@pytest.mark.parametrize("sample", ["hosts", "operations", "servers", "workers"])
def test_the_settings_that_were_added_later_are_read_whole(world, sample):
    stored = table_in(restore(f"settings-1-{sample}.toml", world.settings_file))

    listed = world.cli("settings", "list", "--json")

    assert (within(stored, listed.json), listed.stderr) == (stored, "")


def test_a_plugins_own_folders_stay_where_they_are(world, ledger):
    [shown] = world.cli("plugins", "show", "ledger", "--json").json["plugins"]

    assert shown["data_dir"] == str(world.home / "plugin-data" / "ledger+ledger")
    assert shown["cache_dir"] == str(world.home / "cache" / "plugin-cache" / "ledger+ledger")


def test_the_users_settings_take_effect(world, monkeypatch):
    install_ledger(world.site)
    restore("settings-1.toml", world.settings_file)
    world.set("selection.model", str(world.root / "no-model"))  # so that nothing is downloaded
    monkeypatch.setenv("LEDGER_KEY", "from-a-variable")
    (world.home / "ledger.pem").write_text("from-a-file")

    with world.open() as wb:
        config = wb.call("ledger_config").unwrap()
        assert wb.call("ledger_send").ok
        assert wb.health()["ledger"]["isolation"] == "process"

    assert config == {"currency": "CHF", "key": "from-a-variable", "certificate": "from-a-file"}


def test_every_setting_is_in_a_sample():
    sampled = {
        ("plugin", ANY_NAME, *key[2 : 4 if key[2] == "mcp" else 3]) if key[0] == "plugin" else key
        for file in SAMPLES.glob("settings-*.toml")
        for key, _ in leaves(table_in(file))
    }

    assert {key for key, _ in leaves(LAYOUT)} <= sampled


def test_a_projects_settings_tighten_the_users(world, ledger):
    stored = table_in(restore("project-1.toml", world.cwd / "plughost.toml"))

    listed = world.cli("settings", "list", "--json")

    assert (within(stored, listed.json), listed.stderr) == (stored, "")
    with world.open() as wb:
        assert [record.status for record in wb.plugins()] == ["not_allowed"]


def test_an_audit_log_is_read_whole_and_added_to(world, ledger):
    stored = lines_in(restore("audit-1.jsonl", world.home / "audit.jsonl"))
    with world.open() as wb:
        wb.call("ledger_post", entry=7).unwrap()

    *old, loaded, called = world.cli("audit", "--json").json["entries"]
    failed = world.cli("audit", "--failed", "--since", "2000-01-01")

    assert old == stored
    assert (loaded["event"], called["event"]) == ("load", "call")
    assert {entry["event"] for entry in stored} == {"load", "call", "refusal", "cleanup"}
    assert all(entry["error"] in failed.stdout for entry in stored if not entry["ok"])


def test_an_audit_log_with_nested_calls_and_a_crash_is_read_whole(world):
    stored = lines_in(restore("audit-1-nested.jsonl", world.home / "audit.jsonl"))
    [nested] = [entry for entry in stored if entry.get("caller") == "clerk"]
    [crash] = [entry for entry in stored if entry["event"] == "crash"]

    def listed(*options):
        return world.cli("audit", *options, "--json").json["entries"]

    assert listed() == stored
    assert listed("--event", "crash") == [crash]
    assert listed("--correlation-id", nested["parent"])[-1]["operation"] == "clerk_receipt"
    assert "clerk:fix" in world.cli("audit").stdout


def test_a_pin_still_holds_and_its_details_name_what_changed(world):
    digest = table_in(SAMPLES / "settings-1.toml")["plugin"]["ledger"]["digest"]
    install_ledger(world.site)
    world.allow("ledger", digest=digest)
    restore("pin-1.json", world.home / "pins" / f"{digest.removeprefix('sha256:')}.json")

    def shown():
        record = world.cli("plugins", "show", "ledger", "--json").json["plugins"][0]
        return record["status"], record["changes"]

    assert shown() == ("configured", [])
    (world.site / "ledger.py").write_text("")
    assert shown() == ("changed", ["ledger.py was edited"])


def test_a_servers_pin_still_holds_and_so_does_the_note_of_a_difference(world):
    restore("settings-1-servers.toml", world.settings_file)
    pins = shutil.copytree(SAMPLES / "server-pin-1", world.home / "pins")
    [details] = pins.glob("*.json")
    world.set("plugin.tickets.digest", f"sha256:{details.stem}")

    def shown():
        return world.cli("plugins", "show", "tickets", "--json").json["plugins"][0]

    assert shown()["changes"][-1] == '  + description = "Delete a ticket."'
    shutil.rmtree(pins / "changed")
    assert shown()["status"] == "configured"
    world.set("plugin.tickets.mcp.url", "https://other.example.com/mcp")
    assert shown()["changes"][:2] == ["its url has changed", "  - https://tickets.example.com/mcp"]


def test_a_private_environment_is_found_run_and_removed(world):
    pointer = restore("environment-1.json", world.home / "envs/ledger.json")
    folder = pointer.with_name(json.loads(pointer.read_bytes())["folder"])
    install_ledger(folder)
    world.allow("ledger")

    assert world.cli("call", "ledger_config", "--json").json["data"]["currency"] == "EUR"
    assert world.cli("plugins", "uninstall", "ledger").exit_code == 0
    assert not pointer.exists()
    assert not folder.exists()


@pytest.fixture
def two_environments(world):
    """The current one and the previous one, with their pointer, notes, records and pin."""
    shutil.copytree(SAMPLES / "environment-2", world.home, dirs_exist_ok=True)
    pointer = json.loads((world.home / "envs/ledger.json").read_bytes())
    folders = [world.home / "envs" / pointer[key] for key in ("folder", "previous")]
    for folder in folders:
        install_ledger(folder)
    return folders


def shown_ledger(world):
    return world.cli("plugins", "show", "ledger", "--json").json["plugins"][0]


def test_a_pin_of_a_whole_environment_still_holds_and_can_be_rolled_back(world, two_environments):
    current, previous = two_environments
    assert shown_ledger(world)["status"] == "configured"
    (current / "other.py").write_text("")
    assert shown_ledger(world)["changes"] == ["other.py was added"]

    assert world.cli("plugins", "rollback", "ledger").exit_code == 0

    shown = shown_ledger(world)
    assert (shown["status"], shown["location"]) == ("configured", str(previous))


def test_a_switch_that_was_killed_after_its_last_step_counts(world, two_environments):
    restore("environment-2-pending.json", world.home / "envs/ledger.json")

    assert shown_ledger(world)["location"] == str(two_environments[1])


def test_an_environments_note_still_gives_its_wheels(world, two_environments):
    assert world.cli("plugins", "lock").exit_code == 0

    [locked], [stored] = (
        table_in(file)["environment"]["ledger"]["packages"]
        for file in (world.cwd / "plughost-lock.toml", SAMPLES / "lock-1.toml")
    )
    assert locked["archive"]["hashes"] == stored["archive"]["hashes"]


def test_a_lock_file_is_synced_whole(world, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    stored = table_in(lock := restore("lock-1.toml", world.cwd / "lock.toml"))
    ledger_wheel(world.cwd)

    synced = world.cli("plugins", "sync", lock, "--yes")

    assert synced.exit_code == 0, synced.text
    assert world.cli("plugins", "lock", "--out", lock).exit_code == 0
    assert within(stored, table_in(lock)) == stored


def test_a_lock_file_with_wheels_from_an_index_is_synced_whole(world, monkeypatch):
    only_loopback(monkeypatch)
    with serving(world.root / "wheels") as index:
        monkeypatch.setenv("UV_INDEX_URL", index.url)
        ledger_wheel(index.folder)
        text = (SAMPLES / "lock-1-index.toml").read_text(encoding="utf-8")
        lock = world.cwd / "lock.toml"
        lock.write_text(re.sub(r"127\.0\.0\.1:\d+", index.address, text), encoding="utf-8")
        stored = table_in(lock)

        synced = world.cli("plugins", "sync", lock, "--yes")

        assert synced.exit_code == 0, synced.text
        assert world.cli("plugins", "lock", "--out", lock).exit_code == 0
    assert within(stored, table_in(lock)) == stored


def test_a_lock_file_still_knows_the_files_of_a_plugin_beside_the_host(world):
    install_ledger(world.site)
    lock = restore("lock-1-beside.toml", world.cwd / "lock.toml")

    assert world.cli("plugins", "sync", lock, "--yes").exit_code == 0

    assert shown_ledger(world)["status"] == "configured"
    (world.site / "ledger.py").write_text("")
    assert shown_ledger(world)["status"] == "changed"
    assert world.cli("plugins", "sync", lock, "--check").exit_code == 1


def test_a_batch_that_was_cut_off_in_its_fourth_row_is_resumed(world, ledger):
    shutil.copytree(SAMPLES / "map-1", world.cwd, dirs_exist_ok=True)

    done = world.cli("map", "ledger_post", "in.jsonl", "--out", "out.jsonl", "--resume", "--json")

    counts = {"rows": 6, "succeeded": 4, "failed": 2}
    assert within(counts, done.json) == counts, done.text
    lines = lines_in(world.cwd / "out.jsonl")
    assert lines[:3] == lines_in(SAMPLES / "map-1/out.jsonl")
    assert [one.data if one.ok else one.error.code for one in map(Envelope.from_dict, lines)] == [
        {"entry": 1, "memo": "café"},
        "invalid_arguments",
        {"entry": 3, "memo": ""},
        "outcome_unknown",
        {"entry": 5, "memo": ""},
        {"entry": 6, "memo": "thé"},
    ]
    assert sorted((world.cwd / "ledger.txt").read_text().split()) == ["5", "6"]


def test_a_saved_check_still_tells_a_breaking_change(world):
    source = ledger_source(world.cwd / "ledger")
    check = ("plugins", "check", source, "--against", SAMPLES / "check-1.json", "--json")
    assert world.cli(*check).json["ok"]

    code = (source / "ledger.py").read_text().replace('memo: str = ""', "memo: str")
    for operation in ("config", "close", "send"):
        code = code.replace(f"def ledger_{operation}", f"def ledger_new_{operation}")
    (source / "ledger.py").write_text(code)

    findings = world.cli(*check).json["plugins"][0]["findings"]
    assert sorted(one["message"] for one in findings if one["rule"] == "breaking") == [
        "'ledger_close' was removed.",
        "'ledger_config' was removed.",
        "'ledger_post' has a narrower input: 'memo' is now required.",
        "'ledger_send' was removed.",
    ]
