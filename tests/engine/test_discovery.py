import sys

import pytest

from plughost import PluginError
from support.functions import record_of, statuses
from support.modes import in_every_mode
from support.surfaces import run_command
from support.systems import needs_links

PING = "@tool\ndef ping(): return __name__"


def test_a_plugin_runs_only_once_it_is_enabled_and_allowed(world):
    world.plugin("pinger", PING, allow=False)
    with world.open() as wb:
        assert statuses(wb) == {"pinger": "disabled"}

    world.set("plugins.enabled", True)
    with world.open() as wb:
        assert statuses(wb) == {"pinger": "not_allowed"}
        assert "plughost plugins allow pinger" in wb.call("pinger_ping").error.hint
    assert world.journal() == []

    world.set("plugins.allow", ["pinger"])
    with world.open() as wb:
        assert wb.call("ping").data == "pinger_plugin"


def test_deny_wins_over_allow(world):
    world.plugin("pinger", PING)
    world.set("plugins.deny", ["pinger"])
    with world.open() as wb:
        assert statuses(wb) == {"pinger": "not_allowed"}
    assert world.journal() == []


def test_a_project_cannot_allow_a_plugin_but_can_deny_one(world, caplog, monkeypatch):
    world.plugin("wanted", PING, allow=False)
    world.plugin("denied")
    project = '[plugins]\nenabled = true\nallow = ["wanted"]\ndeny = ["denied"]\n'
    (world.cwd / "plughost.toml").write_text(project)
    (world.cwd / "sub").mkdir()
    monkeypatch.chdir("sub")
    with world.open() as wb:
        assert statuses(wb) == {"denied": "not_allowed", "wanted": "not_allowed"}
    assert world.journal() == []
    assert "plugins.allow is ignored" in caplog.text


def test_of_two_packages_with_one_name_neither_loads_until_one_is_chosen(world):
    for maker in ("first", "second"):
        world.install("twin", world.source("twin", PING), distribution=maker, module=maker)
    world.set("plugins.enabled", True)
    world.set("plugins.allow", ["twin"])
    with world.open() as wb:
        assert [(r.distribution, r.status) for r in wb.plugins()] == [
            ("first", "error"),
            ("second", "error"),
        ]
    assert world.journal() == []
    with pytest.raises(PluginError, match="--distribution"):
        world.allow("twin")

    world.allow("twin", distribution="Second")
    with world.open() as wb:
        assert wb.call("ping").data == "second"
        assert [record.status for record in wb.plugins()] == ["not_allowed", "loaded"]


def test_another_package_cannot_take_over_an_allowed_name(world):
    world.plugin("pinger", PING)
    (world.site / "pinger_dist-1.0.0.dist-info" / "entry_points.txt").unlink()
    world.install("pinger", world.source("pinger", PING), distribution="impostor", module="evil")

    world.set("plugins.allow", ["pinger"])
    with pytest.raises(PluginError, match="not by 'pinger-dist'"):
        world.allow("pinger")
    with world.open() as wb:
        assert statuses(wb) == {"pinger": "changed"}
    assert world.journal() == []
    assert [entry["event"] for entry in world.audit()] == ["refusal"]


@needs_links
def test_one_install_seen_twice_is_one_plugin(world, monkeypatch):
    world.plugin("pinger", PING)
    (world.root / "link").symlink_to(world.site)
    monkeypatch.setattr(sys, "path", [*sys.path, str(world.site), str(world.root / "link")])
    with world.open() as wb:
        assert [record.status for record in wb.plugins()] == ["loaded"]


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"METADATA": b""},
        {"METADATA": b"Version: 1\n", "entry_points.txt": b"[plughost.plugins]\nx = y\n"},
        {"METADATA": b"Name: odd\n", "entry_points.txt": b"[plughost.plugins]\nno equals sign\n"},
        {"METADATA": b"Name: odd\n", "entry_points.txt": b"[console_scripts]\n\xff\xfe = y\n"},
        {"METADATA": b"\xff\xfe", "entry_points.txt": b"[plughost.plugins]\nx = y\n"},
    ],
)
def test_a_broken_distribution_hides_no_other(world, files):
    world.plugin("pinger", PING)
    (folder := world.site / "odd-1.dist-info").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    assert world.cli("call", "ping", "--json").json["data"] == "pinger_plugin"


@pytest.mark.parametrize(
    "slip", ["word_cuont", "Word_Count", "word-count", "acme-words", "acme_words_impl"]
)
def test_a_slip_in_the_allowlist_is_missing_with_the_exact_name(world, slip):
    source = world.source("word_count")
    world.install("word_count", source, distribution="acme-words", module="acme_words_impl")
    world.set("plugins.enabled", True)
    world.set("plugins.allow", [slip])
    with world.open() as wb:
        assert statuses(wb) == {slip: "missing", "word_count": "not_allowed"}
        assert "Did you mean 'word_count'?" in record_of(wb, slip).hint
    assert world.journal() == []


@pytest.mark.parametrize(
    "slip", ["word-count", "word_cuont", "wordcont", "Wrod_Cuont", "word_counter"]
)
@pytest.mark.parametrize("guard", [("isolation", "sandbox"), ("digest", "sha256:" + "0" * 64)])
def test_a_guard_under_a_misspelt_name_does_not_leave_the_plugin_free(world, slip, guard):
    world.plugin("word_count")
    world.set(f"plugin.{slip}.{guard[0]}", guard[1])
    with world.open() as wb:
        assert f"[plugin.{slip}]" in record_of(wb, "word_count").error
    assert world.journal() == []


@in_every_mode
def test_such_a_table_also_stops_a_first_call_and_its_hint_works(world, isolation):
    world.plugin("word_count", PING, isolation=isolation)
    world.open().close()
    with world.open() as wb:
        world.set("plugin.word_cuont.isolation", "sandbox")
        hint = wb.call("ping").error.hint
        assert run_command(world, *hint.partition("run: plughost ")[2].split()).exit_code == 0
        wb.reload()
        assert wb.call("ping").ok


def test_a_table_for_something_else_stops_nothing(world):
    world.plugin("word_count")
    world.plugin("word_counts", allow=False)
    world.set("plugin.word_mount.distribution", "uninstalled")
    world.set("plugin.word_cuont.timeout", 5)
    for name in ("word_counts", "word_mount", "word_counters"):
        world.set(f"plugin.{name}.isolation", "sandbox")
    with world.open() as wb:
        assert record_of(wb, "word_count").status == "loaded"


def test_doctor_warns_of_settings_that_do_nothing(world):
    world.plugin("word_count", PING, grant=["network-access"], memory_mb=100)
    world.set("plugins.deny", ["word-count"])
    [record] = world.cli("plugins", "doctor", "--json").json["plugins"]
    for warning in ("deny has 'word-count'", "Did you mean 'network_access'?", "memory_mb has no"):
        assert warning in record["hint"]
