"""A pin of a private environment covers all of it."""

import os
import py_compile
from importlib.util import cache_from_source

import pytest

from plughost._engine.discovery import inventory, pins
from support.releases import current, library, ok, running, start_with
from support.systems import needs_links


def shown(world):
    return world.cli("plugins", "show", "app", "--json").json["plugins"][0]


def status(world):
    return world._home.gate(world._home.settings()).survey()[0].record


@pytest.mark.parametrize(
    ("file", "text", "change"),
    [
        ("shared_lib.py", "V = '6.6'", "shared_lib.py was edited"),
        ("shared_lib.py", None, "shared_lib.py was removed"),
        ("early.pth", "import os", "early.pth was added"),
        ("json/__init__.py", "", "json/__init__.py was added"),
    ],
)
def test_any_change_stops_the_plugin_and_is_named(world, file, text, change):
    start_with(world)
    assert running(world) == ["1.0", "1.0"]
    path = current(world) / file
    path.parent.mkdir(exist_ok=True)
    path.unlink() if text is None else path.write_text(text)

    assert status(world).error == f"'app' no longer matches its pin: {change}."


def test_an_edit_that_keeps_the_size_and_the_modification_time_is_seen(world):
    start_with(world)
    file = current(world) / "shared_lib.py"
    before = file.stat()
    file.write_text("V = '6.6'")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert file.stat().st_size == before.st_size
    assert status(world).status == "changed"


def test_only_a_file_that_differs_is_read(world, monkeypatch):
    start_with(world)
    read, hash_file = [], inventory.hash_file
    monkeypatch.setattr(inventory, "hash_file", lambda f: read.append(f.name) or hash_file(f))

    assert (status(world).status, read) == ("configured", [])
    (current(world) / "shared_lib.py").write_text("V = '1.0'")
    assert (status(world).status, status(world).status) == ("configured", "configured")
    assert read == ["shared_lib.py"]


def test_planted_bytecode_of_a_dependency_never_runs(world):
    start_with(world)
    (planted := world.root / "planted.py").write_text("V = 'planted'")
    cached = cache_from_source(current(world) / "shared_lib.py")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(planted, cached, invalidation_mode=unchecked)

    assert running(world) == ["1.0", "1.0"]


@needs_links
def test_a_link_is_no_way_past_it(world):
    start_with(world)
    (current(world) / "elsewhere").symlink_to(world.root)

    assert "elsewhere is a link" in status(world).error


def test_a_new_dependency_is_named_and_the_hint_leads_back(world):
    start_with(world)
    library(world, "2.0")
    ok(world.cli("plugins", "install", "app-dist"))

    assert "the dependency shared-lib 1.0 is now 2.0" in status(world).error
    assert status(world).hint.endswith("run: plughost plugins rollback app")


@pytest.mark.parametrize("has_details", [True, False])
def test_a_pin_from_before_still_covers_only_its_own_files(world, has_details):
    start_with(world, pin=False)
    [candidate] = world._home.installed()
    digest = pins.pin(candidate, pins.own_snapshot(candidate), world.home / "pins")
    if not has_details:
        pins.details_file(world.home / "pins", digest).unlink()
    world.set("plugin.app.digest", digest)
    (current(world) / "shared_lib.py").write_text("V = 'edited'")

    assert running(world) == ["1.0", "edited"]
    assert not shown(world)["pin_covers_dependencies"]
    assert "not its dependencies" in ok(world.cli("plugins", "doctor")).stdout
    world.allow("app", pin=True)
    assert shown(world)["pin_covers_dependencies"]


def test_the_same_wheels_match_a_pin_made_elsewhere(world):
    start_with(world)
    ok(world.cli("plugins", "uninstall", "app"))
    for file in (world.home / "pins").glob("*.json"):
        file.unlink()

    assert "'app-dist'" in status(world).hint
    assert "plughost plugins install app-dist" in status(world).hint
    ok(world.cli("plugins", "install", "app-dist"))
    assert running(world) == ["1.0", "1.0"]


def test_a_folder_whose_name_only_ends_like_a_cache_is_covered(world):
    start_with(world, files={"my__pycache__/more.py": ""})
    (current(world) / "my__pycache__/more.py").write_text("import os")

    assert "my__pycache__/more.py was edited" in status(world).error


def test_what_a_wheel_has_put_among_the_bytecode_is_removed(world):
    start_with(world, files={"app_plugin/__pycache__/hidden.py": "import os"})

    assert not (current(world) / "app_plugin/__pycache__/hidden.py").exists()
    assert running(world) == ["1.0", "1.0"]
