import asyncio

import pytest

from plughost import PluginError, PluginManager, PluginStatus, ToolPlugin
from plughost._engine.loading import lifecycle
from support.class_plugins import Gate, fail, hang, metadata, plugin, source, until, write


async def refuses(self):
    return False


async def test_a_registered_plugin_is_initialised_and_an_unregistered_one_cleaned_up(manager, add):
    probe = await add()
    assert manager.get("probe") is probe
    assert (probe.status, await probe.health_check()) == (PluginStatus.ENABLED, True)
    assert probe.get_stats()["timestamps"]["initialized"] == probe.initialized_at.isoformat()

    assert await manager.unregister("probe") is True
    assert (manager.get("probe"), probe.life) == (None, ["initialize", "cleanup"])
    assert await manager.unregister("probe") is False


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"min_system_version": "2.0.0"}, "not compatible"),
        ({"dependencies": ["wheel"]}, "requires 'wheel'"),
        ({"members": {"initialize": refuses}}, "returned False"),
        ({"members": {"initialize": fail}}, "the kiln is cold"),
        ({"name": "two words"}, "must match"),
    ],
)
async def test_a_refused_plugin_says_why(manager, caplog, options, cause):
    probe = plugin(**options)
    assert await manager.register(probe) is False
    assert (probe.status, manager.list_plugins()) == (PluginStatus.ERROR, [])
    assert cause in probe.error_msg
    assert cause in caplog.text


async def test_a_name_is_registered_once_even_in_a_race(manager):
    async def initialize(self):
        await asyncio.sleep(0)

    first, second, third = (plugin(members={"initialize": initialize}) for _ in range(3))
    assert await asyncio.gather(*map(manager.register, (first, second))) == [True, False]
    assert [await manager.register(third), await manager.register(first)] == [False, False]
    assert "already registered" in third.error_msg
    assert (manager.get("probe"), first.error_msg) == (first, None)


async def test_register_takes_only_a_properly_built_instance(manager):
    class Hasty(ToolPlugin):
        METADATA = metadata()
        execute = hang

        def __init__(self):
            pass

    with pytest.raises(TypeError, match="an instance"):
        await manager.register(Hasty)
    with pytest.raises(TypeError, match=r"super\(\)"):
        await manager.register(Hasty())


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"plugin_dirs": "plugins"}, TypeError, "is a list"),
        ({"system_version": "new"}, ValueError, "version"),
        ({"hard_timeout": 0}, ValueError, "above 0"),
        ({"home": "elsewhere"}, ValueError, "app="),
    ],
)
def test_a_manager_refuses_bad_arguments(options, error, words):
    with pytest.raises(error, match=words):
        PluginManager(**options)


async def test_a_needed_plugin_stays_unless_forced(manager, add):
    await add("wheel")
    await add("potter", dependencies=["wheel"])
    assert await manager.unregister("wheel") is False
    assert await manager.unregister("wheel", force=True) is True
    assert manager.registry.names() == ["potter"]


async def test_discovered_plugins_start_in_dependency_order_and_a_cycle_is_named(folder):
    needs = {"a": ["c"], "b": [], "c": ["b"], "hen": ["egg"], "egg": ["hen"], "farm": ["hen"]}
    for name, needed in needs.items():
        write(folder / f"{name}.py", source(name, described=f"dependencies={needed}"))
    manager, started = PluginManager([folder]), []
    manager.on("plugin.registered", lambda plugin: started.append(plugin.name))

    async with manager:
        assert started == ["b", "c", "a"]
        assert "egg -> hen -> egg" in manager.get("hen").error_msg
        assert "requires 'hen', which failed" in manager.get("farm").error_msg


async def test_a_discovered_plugin_that_cannot_start_is_listed_but_never_run(folder):
    write(folder / "damp.py", source("damp", members="async def initialize(self): 1 / 0"))
    write(folder / "dry.py", source("dry", described="permissions=['file_write']"))

    async with PluginManager([folder]) as manager:
        assert [one["status"] for one in manager.list_plugins()] == ["error", "enabled"]
        assert await manager.execute("dry", {}) == {}
        manager.get("damp").reset_stats()
        with pytest.raises(PluginError, match="ZeroDivisionError"):
            await manager.execute("damp", {})
    async with PluginManager([folder], auto_discover=False) as manager:
        assert manager.list_plugins() == []


async def test_no_call_reaches_a_plugin_before_it_is_initialised(manager, folder):
    waits = "async def initialize(self): await self.config.custom['gate']({})"
    write(folder / "a.py", source("a", members=waits))
    write(folder / "b.py", source("b"))
    gate = Gate()
    manager.loader.default_config = plugin(config={"custom": {"gate": gate}}).config

    discovery = asyncio.create_task(manager.loader.discover_directory(folder))
    await until(lambda: gate.waiting)
    for name in "ab":
        with pytest.raises(PluginError, match="still starting"):
            await manager.execute(name, {})
    gate.open()
    assert await discovery == ["a", "b"]
    assert await manager.execute("b", {}) == {}


async def test_shutdown_cleans_up_each_plugin_once_though_one_fails(manager, add, caplog):
    first = await add("first")
    await add("clumsy", members={"cleanup": fail})
    last = await add("last")

    await asyncio.gather(manager.shutdown(), manager.shutdown())
    await manager.shutdown()
    assert first.life == last.life == ["initialize", "cleanup"]
    assert caplog.text.count("the kiln is cold") == 1


async def test_nothing_runs_after_shutdown(manager, add):
    await add()
    await manager.shutdown()
    for late in (manager.execute("probe", {}), manager.startup(), manager.enable_hot_reload()):
        with pytest.raises(PluginError, match="shut down"):
            await late
    latecomer = plugin("latecomer")
    assert (await manager.register(latecomer), latecomer.life) == (False, [])


async def test_shutdown_lets_a_call_in_flight_finish_first(manager, add):
    probe = await add(run=(gate := Gate()))
    call = asyncio.create_task(manager.execute("probe", {}))
    await until(lambda: gate.waiting)

    closing = asyncio.create_task(manager.shutdown())
    await asyncio.sleep(0.03)
    assert probe.life == ["initialize"]
    gate.open()
    assert await asyncio.gather(call, closing) == [{"passed": True}, None]
    assert probe.life == ["initialize", "cleanup"]


async def test_shutdown_does_not_wait_for_ever(manager, add, monkeypatch):
    monkeypatch.setattr(lifecycle, "DRAIN_SECONDS", 0.02)
    probe = await add(run=hang)
    call = asyncio.create_task(manager.execute("probe", {}))
    await until(lambda: probe.seen)

    await manager.shutdown()
    assert probe.life == ["initialize", "cleanup"]
    with pytest.raises(PluginError, match="was stopped while"):
        await call
