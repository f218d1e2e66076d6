"""A manager over the plugins that an application's user has installed and allowed."""

import os

import pytest

from plughost import Application, PluginError, PluginManager, PluginValidationError
from support.class_plugins import plugin, skip_backoff

SCALES = '''
runs = []

@tool(read_only=True, cache_ttl=600)
def weigh(grams: int):
    """Weighs a lump of clay."""
    runs.append(grams)
    return {"kilos": grams / 1000, "run": len(runs), "process": os.getpid()}

@tool(idempotent=True, retries=2)
def tare():
    runs.append(0)
    if len(runs) < 3:
        raise OSError("still swinging")
    return {"attempts": len(runs)}

@tool
def jam():
    return api.failure("jammed", "The pan is stuck.", "Clean it.")
'''
LEDGER = """
from plughost import *

class Ledger(RetrievalPlugin):
    METADATA = PluginMetadata("ledger", "1.0.0", "tests", "Finds sales.")

    async def execute(self, input_data, context):
        return [{"content": input_data["query"], "source": (context.user_id, input_data["top_k"])}]
"""


@pytest.fixture(params=["none", "process"])
def isolation(request):
    return request.param


@pytest.fixture
async def manager(world, isolation):
    world.plugin("scales", SCALES, isolation=isolation)
    world.plugin("stranger", "tool(lambda: 1)", allow=False)
    async with PluginManager(app=Application()) as manager:
        yield manager


async def test_each_operation_is_a_plugin_of_the_manager(manager, world, isolation):
    assert manager.registry.names() == ["weigh", "tare", "jam"]
    assert "import stranger" not in world.journal()
    assert manager.select_one("weigh some clay") is manager.get("weigh")
    assert manager.tool_descriptors()[0]["function"]["parameters"]["required"] == ["grams"]

    weighed = await manager.execute("weigh", {"grams": 500})
    assert (weighed["kilos"], weighed["process"] == os.getpid()) == (0.5, isolation == "none")
    with pytest.raises(PluginValidationError, match="grams"):
        await manager.execute("weigh", {"grams": "lots"})
    with pytest.raises(KeyError, match="weigh"):
        await manager.execute("wiegh", {})
    with pytest.raises(AttributeError, match="proxy"):
        manager.get("weigh").config.enabled = False

    assert await manager.register(plugin("scales")) is False
    assert await manager.register(plugin("shop", dependencies=["scales"])) is True
    assert await manager.unregister("scales") is False
    assert await manager.unregister("scales", force=True) is True
    assert manager.registry.names() == ["shop"]
    assert manager.workbench.plugins()[0].status == "configured"
    with pytest.raises(KeyError, match="weigh"):
        await manager.execute("weigh", {"grams": 1})


async def test_functions_gain_retries_a_cache_hooks_and_health(manager, monkeypatch):
    waits, heard = skip_backoff(monkeypatch), []
    manager.on("plugin.executed", lambda plugin, result: heard.append(plugin.name))
    manager.on("plugin.failed", lambda plugin, error: heard.append(error))

    assert (await manager.execute("tare", {}), waits) == ({"attempts": 3}, [1, 2])
    runs = [(await manager.execute("weigh", {"grams": grams}))["run"] for grams in (1, 1, 2)]
    assert runs == [4, 4, 5]
    with pytest.raises(PluginError) as caught:
        await manager.execute("jam", {})
    assert caught.value.code == "jammed"

    assert heard == ["tare", "weigh", "weigh", "weigh", "The pan is stuck."]
    assert manager.health_check_all()["weigh"]["label"] == "good"
    assert manager.dashboard()["metrics"]["top_plugins"] == [("scales", 5)]


async def test_an_isolated_retrieval_plugin_is_a_proxy_that_returns_json(world):
    world.install("ledger", LEDGER, attribute="Ledger")
    world.allow("ledger", isolation="process")
    async with PluginManager(app=Application()) as manager:
        found = await manager.get("ledger").retrieve("jugs", top_k=2)
        assert found == [{"content": "jugs", "source": ["", 2]}]


async def test_an_installed_plugin_cannot_take_over_a_name_that_the_code_registered(world):
    world.plugin("probe", "tool('peek', required_capabilities=['file_read'])(lambda: 'peeked')")
    manager, own = PluginManager(app=Application()), plugin(permissions=["file_read"])
    await manager.register(own)
    async with manager:
        assert (manager.registry.all(), await manager.execute("probe", {})) == ([own], {})
