import asyncio
import os
import sys
import time

import pytest

from support.functions import record_of
from support.projects import install_editable
from support.world import eventually

REGISTER = """
    from . import part
    first = part.VERSION
    @tool
    async def both(wait_for: str = "."):
        note("running")
        while not os.path.exists(wait_for):
            await asyncio.sleep(0.01)
        from .part import VERSION
        return [first, VERSION]
"""
HOOKS = "def shutdown(api): note('stopped')"


def is_being_swapped(wb):
    return wb._host.plugin("live").state.name == "LOADING"


@pytest.fixture
def package(world, monkeypatch):
    # A .pyc is what would hide an edit made within one second.
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    source = world.source("live", REGISTER, top=HOOKS)
    package = install_editable(world, "live", source, {"part.py": "VERSION = 1"})
    world.allow("live")
    return package


@pytest.mark.parametrize("isolation", ["none", "process"])
async def test_calls_in_flight_finish_and_new_ones_wait_for_the_new_version(
    world, package, isolation
):
    world.allow("live", isolation=isolation)
    async with world.open_async() as wb:
        in_flight = asyncio.create_task(wb.call("both", wait_for="go"))
        await asyncio.to_thread(eventually, lambda: "running" in world.journal())
        (package / "part.py").write_text("VERSION = 2")
        swap = asyncio.create_task(wb.reload())
        await asyncio.to_thread(eventually, lambda: is_being_swapped(wb))
        held = asyncio.create_task(wb.call("both"))
        (world.cwd / "go").touch()
        assert [(await in_flight).data, (await held).data] == [[1, 1], [2, 2]]
        await swap
        assert world.journal().count("stopped") == 1


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_broken_edit_keeps_the_old_version_until_it_is_mended(world, package, isolation):
    world.allow("live", isolation=isolation)
    with world.open() as wb:
        (package / "part.py").write_text("VERSION = (")
        wb.reload()
        assert wb.call("both").data == [1, 1]
        assert "SyntaxError" in record_of(wb, "live").error
        (package / "part.py").write_text("VERSION = 3")
        wb.reload()
        assert wb.call("both").data == [3, 3]
        assert record_of(wb, "live").error is None


def test_nothing_is_reloaded_when_nothing_changed(world, package):
    with world.open() as wb:
        world.plugin("other")
        wb.reload()
        assert world.journal() == ["import live", "import other"]


def test_a_watching_workbench_follows_edits_installs_grants_and_denials(world, package):
    with world.open(reload=True) as wb:
        (package / "part.py").write_text("VERSION = 2")
        eventually(lambda: wb.call("both").data == [2, 2])

        register = "tool(name='fetch', required_capabilities=['network_access'])(lambda: 1)"
        install_editable(world, "fresh", world.source("fresh", register), at_startup=False)
        world.allow("fresh")
        eventually(lambda: wb.call("fetch").error.code == "not_permitted")
        world.allow("fresh", grant=["network_access"])
        eventually(lambda: wb.call("fetch").ok)
        world.allow("fresh", grant=[])
        eventually(lambda: not wb.call("fetch").ok)

        world.set("plugins.deny", ["live"])
        eventually(lambda: not wb.call("both").ok)


async def test_a_busy_audit_log_does_not_hide_a_change_made_before_the_watch(world, package):
    async with world.open_async(reload=True) as wb:
        world.set("plugins.deny", ["live"])  # the watcher's task has not run yet
        async with asyncio.timeout(60):
            while (await wb.call("both")).ok:
                await asyncio.sleep(0.01)
        assert record_of(wb, "live").status == "not_allowed"


def test_a_broken_settings_file_changes_nothing(world, package, caplog):
    with world.open(reload=True) as wb:
        world.settings_file.write_text("[plugins")
        eventually(lambda: "Nothing was reloaded" in caplog.text)
        assert wb.call("both").ok


@pytest.mark.parametrize("isolation", ["none", "process"])
async def test_denying_a_plugin_ends_its_calls_at_once(world, package, isolation):
    world.allow("live", isolation=isolation)
    async with world.open_async() as wb:
        stuck = asyncio.create_task(wb.call("both", wait_for="never"))
        await asyncio.to_thread(eventually, lambda: "running" in world.journal())
        world.set("plugins.deny", ["live"])
        await wb.reload()
        assert (await stuck).error.code == "plugin_unavailable"


def test_denying_a_plugin_stops_those_that_require_it(world):
    world.plugin("base")
    world.plugin("user", "tool(name='op')(lambda: 1)", manifest="requires=['base']")
    with world.open() as wb:
        world.set("plugins.deny", ["base"])
        wb.reload()
        assert "requires 'base'" in wb.call("op").error.message
        world.allow("base")
        wb.reload()
        assert wb.call("op").ok


def test_a_pinned_plugin_is_never_reloaded_into_changed_code(world):
    world.plugin("pinned", "tool(name='op')(lambda: 1)", pin=True)
    with world.open() as wb:
        world.install("pinned", world.source("pinned", top="note('new code')"))
        wb.reload()
        assert record_of(wb, "pinned").status == "changed"
    assert "new code" not in world.journal()


def test_stricter_terms_never_leave_the_old_copy_running(world):
    world.plugin("loose", "tool(name='op')(lambda: 1)")
    with world.open() as wb:
        world.allow("loose", isolation="sandbox", read=[str(world.home)])
        wb.reload()
        assert wb.call("op").error.code == "plugin_unavailable"


async def test_a_swap_waits_for_a_long_call_but_a_denial_does_not_wait_for_the_swap(world, package):
    world.plugin("other", "tool(name='op')(lambda: 1)")
    world.set("limits.timeout", 0.05)
    async with world.open_async() as wb:
        long = asyncio.create_task(wb.invoke("both", {"wait_for": "go"}, timeout=60))
        await asyncio.to_thread(eventually, lambda: "running" in world.journal())
        (package / "part.py").write_text("VERSION = 2")
        swap = asyncio.create_task(wb.reload())
        await asyncio.to_thread(eventually, lambda: is_being_swapped(wb))
        world.set("plugins.deny", ["other"])
        denial = asyncio.create_task(wb.reload())
        await asyncio.to_thread(eventually, lambda: "op" not in wb._host.registry.routes)
        await asyncio.sleep(0.1)
        (world.cwd / "go").touch()
        assert (await long).data == [1, 1]
        await asyncio.gather(swap, denial)


def test_a_reload_gives_a_failed_plugin_a_new_try(world):
    world.plugin("needy", "tool(name='op')(lambda: 1)", top="import late_library")
    with world.open() as wb:
        assert "needy, which did not load" in wb.call("op").error.hint
        (world.site / "late_library.py").touch()
        wb.reload()
        assert wb.call("op").ok


def test_a_reloaded_plugin_is_still_cleaned_up_after_those_that_require_it(world, package):
    world.plugin(
        "user", manifest="requires=['live']", top="def shutdown(api): note('user stopped')"
    )
    with world.open() as wb:
        (package / "part.py").write_text("VERSION = 2")
        wb.reload()
    assert world.journal()[-2:] == ["user stopped", "stopped"]


async def test_a_reload_that_is_cancelled_is_made_up_for_by_the_next(world, package):
    async with world.open_async() as wb:
        in_flight = asyncio.create_task(wb.call("both", wait_for="go"))
        await asyncio.to_thread(eventually, lambda: "running" in world.journal())
        world.allow("live", isolation="process")
        swap = asyncio.create_task(wb.reload())
        await asyncio.to_thread(eventually, lambda: is_being_swapped(wb))
        swap.cancel()
        (world.cwd / "go").touch()
        await in_flight
        assert wb.health()["live"]["isolation"] == "none"
        await wb.reload()
        assert (wb.health()["live"]["isolation"], world.journal()[-1]) == ("process", "import live")


async def test_a_first_call_does_not_undo_the_terms_of_a_reload(world, monkeypatch):
    world.plugin("late", "tool('pid')(lambda: os.getpid())")
    world.open().close()
    async with world.open_async() as wb:
        plugin = wb._host.plugin("late")
        first, stale = plugin.admission, plugin.ask_gate_again()
        monkeypatch.setattr(
            plugin,
            "ask_gate_again",
            lambda: eventually(lambda: plugin.admission is not first) and stale,
        )
        world.allow("late", isolation="process")
        await asyncio.gather(wb.call("pid"), wb.reload())
        assert (await wb.call("pid")).data != os.getpid()


SLOW_HOOKS = """
    async def startup(api): note("starting"); await asyncio.sleep(0.2)
    async def shutdown(api): note("stopping"); await asyncio.sleep(0.2); note("stopped")
"""


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize("during", ["starting", "stopping"])
async def test_closing_during_a_reload_still_cleans_up_whole(world, isolation, during):
    world.plugin("slow", top=SLOW_HOOKS, isolation=isolation)
    world.set("plugins.deny", ["slow"] * (during == "starting"))
    async with world.open_async() as wb:
        world.set("plugins.deny", ["slow"] * (during == "stopping"))
        reload = asyncio.create_task(wb.reload())
        await asyncio.to_thread(eventually, lambda: during in world.journal())
    assert world.journal()[1:] == ["starting", "stopping", "stopped"]
    assert [entry["event"] for entry in world.audit()] == ["load"]
    await reload


def test_a_pinned_plugin_that_starts_out_changed_loads_once_it_is_restored(world):
    world.plugin("pinned", "tool(name='ping')(lambda: 'pong')", pin=True)
    file = world.site / "pinned_plugin" / "__init__.py"
    whole = file.read_bytes()
    file.write_bytes(whole + b"# edited\n")

    with world.open(reload=True) as wb:
        assert record_of(wb, "pinned").status == "changed"
        time.sleep(1)  # past the watcher's first look, which would find it without watching
        file.write_bytes(whole)

        eventually(lambda: wb.call("ping").ok)
