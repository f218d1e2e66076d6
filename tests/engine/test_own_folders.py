"""`data_dir` and `cache_dir`."""

import os
from pathlib import Path

import pytest

from plughost import Application
from support.functions import record_of
from support.modes import STRICTEST
from support.systems import needs_links, needs_sandbox

KEEPER = """
    import pathlib, sqlite3
    @tool(name=f"{manifest.name}_count")
    def count():
        (api.cache_dir / "seen").touch()
        database = sqlite3.connect(api.data_dir / "runs.db", isolation_level=None)
        database.executescript("create table if not exists runs (n); insert into runs values (1)")
        [[runs]] = database.execute("select count(*) from runs")
        database.close()
        return runs
    tool(name=f"{manifest.name}_folders")(lambda: [api.data_dir, api.cache_dir])
    tool(name=f"{manifest.name}_run")(lambda code: repr(eval(code, {**globals(), "api": api})))
"""


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")


def install_privately(world, **options):
    wheel = world.wheel("keeper", world.source("keeper", KEEPER), **options)
    Application()._home().install(str(wheel), False)
    world.allow("keeper", distribution=options.get("distribution"))


def folders_of(world, name="keeper"):
    with world.open() as wb:
        assert wb.call(f"{name}_count").ok
        return [Path(folder) for folder in wb.call(f"{name}_folders").unwrap()]


def test_they_are_the_same_in_every_mode_and_outlive_an_upgrade(world):
    for runs, isolation in enumerate(["none", "process", STRICTEST], start=1):
        world.install("keeper", world.source("keeper", KEEPER), version=f"{runs}.0")
        world.allow("keeper", isolation=isolation)
        with world.open() as wb:
            assert wb.call("keeper_count").unwrap() == runs
    data, cache = folders_of(world)
    assert (os.listdir(data), os.listdir(cache)) == (["runs.db"], ["seen"])
    assert str(data) in world.cli("plugins", "show", "keeper").stdout


def test_another_package_that_takes_the_name_gets_folders_of_its_own(world):
    install_privately(world)
    first = folders_of(world)
    install_privately(world, distribution="impostor")
    assert set(folders_of(world)).isdisjoint(first)


@pytest.mark.parametrize("name", ["..", "../other", "/etc", "a+b", "C:\\x"])
def test_no_name_leads_out_of_their_place(world, name):
    folders = Application()._home().folders
    for own in (folders.of_plugin(name, "x"), folders.of_plugin("x", name)):
        assert tuple(Path(one).resolve().parent for one in own) == folders.of_plugins


@needs_sandbox
def test_a_sandboxed_plugin_reaches_its_own_and_no_others(world):
    world.plugin("other", KEEPER)
    others = folders_of(world, "other")
    world.plugin("keeper", KEEPER, isolation="sandbox", grant=["file_read", "file_write"])
    with world.open() as wb:
        assert wb.call("keeper_run", code="os.chmod(api.data_dir, 0o700)").ok
        for code in (
            *(f"os.listdir({str(folder)!r})" for folder in others),
            f"open({str(others[0] / 'runs.db')!r})",
            f"open({str(others[1] / 'planted')!r}, 'w')",
            "os.listdir(api.data_dir.parent)",
            "api.data_dir.rmdir()",
            "(api.data_dir.parent / 'new+one').mkdir()",
        ):
            assert wb.call("keeper_run", code=code).error.code == "not_permitted", code


@needs_sandbox
def test_no_grant_follows_a_link_that_a_plugin_has_put_there(world):
    world.plugin("keeper", KEEPER, isolation="sandbox")
    data, _ = folders_of(world)
    (data / "link").symlink_to(world.cwd)
    world.allow("keeper", grant=["file_write"], write=[str(data / "link")])
    with world.open() as wb:
        assert "leads through the link" in record_of(wb, "keeper").error


def test_only_purge_removes_them_and_it_works_after_an_uninstall_too(world):
    world.plugin("other", KEEPER)
    others = folders_of(world, "other")
    install_privately(world)
    own = folders_of(world)
    (own[0] / "runs.db").chmod(0o400)
    assert world.cli("plugins", "uninstall", "keeper").exit_code == 0
    assert all(map(Path.exists, own))
    assert f"Removed {own[0]}" in world.cli("plugins", "uninstall", "keeper", "--purge").stdout
    assert not any(map(Path.exists, own))

    refused = world.cli("plugins", "uninstall", "other", "--purge")
    assert (refused.exit_code, "pip uninstall other-dist" in refused.stderr) == (1, True)
    assert all(map(Path.exists, others))


def test_purge_refuses_a_name_that_two_packages_answer_to(world):
    install_privately(world)
    own = folders_of(world)
    other = world.wheel("other", world.source("other"), distribution="keeper")
    Application()._home().install(str(other), False)
    refused = world.cli("plugins", "uninstall", "keeper", "--purge")
    assert "keeper of keeper-dist, other of keeper" in refused.stderr
    assert world.cli("plugins", "uninstall", "other", "--purge").exit_code == 0
    assert all(map(Path.exists, own))


@needs_links
def test_purge_follows_no_link(world):
    (world.cwd / "precious").write_text("mine")
    install_privately(world)
    data, cache = folders_of(world)
    (data / "shut").mkdir()
    (data / "shut" / "link").symlink_to(world.cwd)
    (data / "shut").chmod(0)
    (cache / "seen").unlink()
    cache.rmdir()
    cache.symlink_to(world.cwd)
    result = world.cli("plugins", "uninstall", "keeper", "--purge")
    assert (result.exit_code, "Uninstalled keeper-dist" in result.stdout) == (0, True)
    assert not any(map(os.path.lexists, (data, cache)))
    assert (world.cwd / "precious").read_text() == "mine"
