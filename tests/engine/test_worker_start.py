"""Starting a worker on each system, and in applications that cannot start one."""

import logging
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest
from uv import find_uv_bin

import plughost
from plughost import Application, PluginError
from plughost._engine.loading import installer
from support.functions import record_of
from support.modes import in_each_worker
from support.processes import is_gone
from support.systems import WINDOWS, needs_posix, windows_only
from support.world import eventually

REGISTER = """
    import faulthandler, multiprocessing, subprocess
    @tool(read_only=True)
    def talk():
        print("zażółć 日本")
        print("gęślą", file=sys.stderr)
        return "jaźń"
    @tool
    def pid(): return os.getpid()
    @tool
    def prefix(): return sys.prefix
    @tool
    def variable(name: str): return os.environ.get(name)
    @tool
    def segfault(): faulthandler._read_null()
    @tool
    def abort(): os.abort()
    @tool
    def child():
        return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid
    @tool
    def spawn():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(double, [21])
    @tool
    def helper():
        import multiprocessing.util
        flags = multiprocessing.util._args_from_interpreter_flags()  # as loky starts its tracker
        code = "import importlib.util as u; assert u.find_spec('busy_plugin')"
        return subprocess.call([sys.executable, *flags, "-c", code])
"""
DOUBLE = """
    def double(number):
        print("日本")
        return 2 * number
"""


@in_each_worker
def test_a_worker_prints_any_character(world, isolation, caplog, monkeypatch):
    monkeypatch.setenv("LC_ALL", "POSIX")
    world.plugin("busy", REGISTER, isolation=isolation)
    with caplog.at_level(logging.INFO), world.open() as wb:
        assert wb.call("talk").data == "jaźń"
        eventually(lambda: {"zażółć 日本", "gęślą"} <= set(caplog.messages))


def test_a_worker_is_in_the_hosts_virtual_environment(world):
    world.plugin("busy", REGISTER, isolation="process")
    with world.open() as wb:
        assert wb.call("prefix").data == sys.prefix


@pytest.mark.parametrize("private", [False, True])
def test_a_worker_can_spawn_with_multiprocessing(world, monkeypatch, caplog, private):
    source = world.source("busy", REGISTER, top=DOUBLE)
    if private:
        monkeypatch.setenv("UV_OFFLINE", "1")
        monkeypatch.setenv("UV_NO_CACHE", "1")
        identity = Application()._identity
        installer.install(identity, identity.folders(), str(world.wheel("busy", source)), False)
    else:
        world.install("busy", source)
    world.allow("busy", isolation="process")
    with caplog.at_level(logging.INFO), world.open() as wb:
        assert wb.call("spawn").unwrap() == 42
        assert wb.call("helper").unwrap() == 0
        eventually(lambda: "日本" in caplog.messages)


def test_an_abort_is_named(world):
    world.plugin("busy", REGISTER, isolation="process")
    with world.open() as wb:
        assert ("an abort" if WINDOWS else "SIGABRT") in wb.call("abort").error.message


@windows_only
def test_a_secrets_variable_is_withheld_however_it_is_spelt(world, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "hunter2")
    world.plugin("busy", REGISTER, isolation="process")
    world.plugin("shop")
    world.set("plugin.shop.config.key", {"env": "shop_key"})
    with world.open() as wb:
        assert wb.call("variable", name="SHOP_KEY").unwrap() is None


@needs_posix("a guardian")
def test_where_a_fork_is_unsafe_the_worker_is_a_fresh_interpreter(world, monkeypatch):
    monkeypatch.setattr("plughost._engine.runtimes.worker.forking.FORK_IS_SAFE", False)
    # A forked worker would have inherited the module that its guardian runs.
    top = "note(str('plughost._engine.runtimes.worker.guardian' in sys.modules))"
    world.plugin("busy", REGISTER, top=top, isolation="process")
    with world.open() as wb:
        worker, child = wb.call("pid").data, wb.call("child").data
        assert psutil.Process(worker).parent().ppid() == os.getpid()
        assert "SIGSEGV" in wb.call("segfault").error.message
        eventually(lambda: is_gone(child))
        worker = wb.call("pid").data
    assert is_gone(worker)
    assert world.journal() == ["import busy", "False"] * 2


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"frozen": True}, "is frozen into an executable"),
        ({"executable": ""}, "embeds Python"),
        ({"executable": find_uv_bin(), "orig_argv": []}, "embeds Python"),
    ],
)
def test_an_application_without_a_python_is_told_so(world, monkeypatch, attributes, cause):
    world.plugin("busy", REGISTER, isolation="process")
    world.plugin("near", "tool(name='ping')(lambda: 'pong')")
    for name, value in attributes.items():
        monkeypatch.setattr(sys, name, value, raising=False)
    with world.open() as wb:
        record = record_of(wb, "busy")
        assert wb.call("ping").data == "pong"
    assert cause in record.error
    assert "The plugin is not at fault" in record.hint
    assert "plughost plugins allow busy --isolation none" in record.hint
    identity = Application()._identity
    with pytest.raises(PluginError, match=cause):
        installer.install(identity, identity.folders(), "anything", False)


def test_so_is_one_that_runs_from_a_zip_file(world):
    world.plugin("busy", REGISTER, isolation="process")
    staged = world.root / "staged"
    skipped = shutil.ignore_patterns("__pycache__", "static")
    shutil.copytree(Path(plughost.__file__).parent, staged / "plughost", ignore=skipped)
    (staged / "__main__.py").write_text("from plughost.cli import main; main()")
    archive = shutil.make_archive(str(world.root / "app"), "zip", staged)

    result = world.run([sys.executable, archive, "call", "pid"])

    assert result.exit_code == 1
    assert "this application runs from a zip file" in result.stderr
    assert "crashed" not in result.stderr
    assert world.journal() == []


def test_a_worker_that_dies_before_the_import_is_not_the_plugins_fault(world, monkeypatch):
    world.plugin("busy", REGISTER, isolation="process")
    script = world.root / "boot.py"
    script.write_text("raise SystemExit('no encodings here')")
    monkeypatch.setattr("plughost._engine.runtimes.worker.process._BOOT", script)
    with world.open() as wb:
        record = record_of(wb, "busy")
    assert record.error.startswith("Cannot start a worker for the plugin 'busy'")
    assert "no encodings here" in record.error
    assert "The plugin was not imported" in record.hint
