import asyncio
import os

import pytest

from plughost import PluginConfig, PluginManager
from support.class_plugins import Gate, source, until, write

HALVES = """
async def execute(self, input_data, context):
    import asyncio
    before = VERSION
    await (input_data["gate"]({}) if input_data else asyncio.sleep(0.001))
    return [before, VERSION, self.cleanups]
"""


def version(number):
    """Answers with its version before and after a pause, and how often it was cleaned up."""
    return f"VERSION = {number}\n" + source("kiln", members=HALVES)


@pytest.fixture
async def manager(folder):
    write(folder / "kiln.py", version(1))
    write(folder / "other.py", source("other"))
    async with PluginManager([folder]) as manager:
        await manager.enable_hot_reload(0.01)
        yield manager


async def edit(manager, folder, text):
    old = manager.get("kiln")
    write(folder / "kiln.py", text)
    await until(lambda: manager.get("kiln") is not old)


async def test_under_load_no_call_fails_or_sees_two_versions(manager, folder):
    other, results, editing = manager.get("other"), set(), True

    async def keep_calling():
        while editing:
            results.add(tuple(await manager.execute("kiln", {})))

    callers = asyncio.gather(*(keep_calling() for _ in range(20)))
    for number in range(2, 6):
        await edit(manager, folder, version(number))
        await until(lambda number=number: (number, number, 0) in results or callers.done())
    editing = False
    await callers

    assert results == {(number, number, 0) for number in range(1, 6)}
    assert (manager.get("other"), other.cleanups) == (other, 0)


async def test_a_call_in_flight_ends_on_the_old_version_which_is_then_cleaned_up(manager, folder):
    old, gate = manager.get("kiln"), Gate()
    call = asyncio.create_task(manager.execute("kiln", {"gate": gate}))
    await until(lambda: gate.waiting)
    await edit(manager, folder, version(2))

    assert await manager.execute("kiln", {}) == [2, 2, 0]
    gate.open()
    assert await call == [1, 1, 0]
    await until(lambda: old.cleanups)
    await manager.shutdown()
    assert (old.cleanups, manager.get("kiln").cleanups) == (1, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("", "no longer defines a plugin"),
        (version(2) + source("other"), "already registered"),
        (version(2) + source("lid", members="async def initialize(self): 1 / 0"), "ZeroDivision"),
    ],
)
async def test_a_broken_edit_keeps_the_old_version_and_is_reported(manager, folder, text, cause):
    path = write(folder / "kiln.py", text)
    await until(lambda: manager.loader.errors)
    assert cause in manager.loader.errors[path]
    assert await manager.execute("kiln", {}) == [1, 1, 0]
    assert manager.registry.names() == ["kiln", "other"]

    await edit(manager, folder, version(3))
    assert (await manager.execute("kiln", {}), manager.loader.errors) == ([3, 3, 0], {})


async def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(manager, folder):
    path, old = folder / "kiln.py", manager.get("kiln")
    before = path.stat()
    os.utime(write(path, version(2)), ns=(before.st_atime_ns, before.st_mtime_ns))
    await until(lambda: manager.get("kiln") is not old)
    assert await manager.execute("kiln", {}) == [2, 2, 0]


async def test_new_deleted_and_renamed_files_are_followed(manager, folder):
    other, kiln = manager.get("other"), manager.get("kiln")
    write(folder / "new.py", source("new", "'hello'", described="permissions=['llm_call']"))
    (folder / "other.py").unlink()
    (folder / "kiln.py").rename(folder / "furnace.py")

    await until(lambda: other.cleanups and kiln.cleanups and len(manager.registry.names()) == 2)
    assert sorted(manager.registry.names()) == ["kiln", "new"]
    assert await manager.execute("new", {}) == "hello"


async def test_a_reload_undoes_neither_disabling_nor_revoking(manager, folder):
    manager.get("kiln").config.enabled = False
    manager.revoke_permission("kiln", "llm_call")
    await edit(manager, folder, source("kiln", described="permissions=['llm_call']"))
    assert not manager.get("kiln").config.enabled
    assert not manager.security.check("kiln", "llm_call")


async def test_an_edit_is_not_lost_when_reloading_is_turned_off_halfway(manager, folder):
    gate, old = Gate(), manager.get("kiln")
    manager.loader.default_config = PluginConfig(custom={"gate": gate})
    waits = "async def initialize(self): await self.config.custom['gate']({})"
    path = write(folder / "kiln.py", source("kiln", "2", members=waits))
    await until(lambda: gate.waiting)

    assert manager.dashboard()["hot_reload"] is True
    await manager.disable_hot_reload()
    assert (manager.dashboard()["hot_reload"], manager.get("kiln")) == (False, old)
    assert manager.loader.get_changed_files() == [path]
    gate.open()
    await manager.enable_hot_reload(0.01)
    await until(lambda: manager.get("kiln") is not old)


async def test_shutdown_ends_the_polling(manager):
    with pytest.raises(ValueError, match="above 0"):
        await manager.enable_hot_reload(0)
    await manager.shutdown()
    assert "hot reload" not in [task.get_name() for task in asyncio.all_tasks()]


@pytest.mark.parametrize("together", [True, False])
async def test_a_file_may_come_before_the_one_that_it_needs(manager, folder, together):
    needy = write(folder / "a.py", source("glaze", described="dependencies=['clay']"))
    if not together:
        await until(lambda: needy in manager.loader.errors)
    write(folder / "b.py", source("clay"))
    await until(lambda: manager.get("glaze"))
    assert await manager.execute("glaze", {}) == {}
    assert not manager.loader.errors


async def test_a_class_may_move_to_a_file_that_is_read_earlier(manager, folder):
    write(folder / "a.py", source("other", "'moved'"))
    write(folder / "other.py", source("third"))
    await until(lambda: manager.get("third") and manager.get("other"))
    assert await manager.execute("other", {}) == "moved"
