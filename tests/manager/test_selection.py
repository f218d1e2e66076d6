import pytest

from plughost import (
    ActionPlugin,
    AIPluginSelector,
    CostTier,
    PluginManager,
    PluginPermissionError,
    PluginRegistry,
    RetrievalPlugin,
)
from support.class_plugins import field, plugin


def names(plugins):
    return [one.name for one in plugins]


@pytest.fixture(autouse=True)
async def studio(add):
    await add("glaze_recipes", description="Finds glaze recipes.", base=RetrievalPlugin)
    await add("chemist", description="Analyses a glaze.", cost_tier=CostTier.EXPENSIVE)
    await add("order_clay", description="Orders clay from the supplier.", base=ActionPlugin)
    await add("weather", description="Tells the forecast.", input_schema=[field("town")])


def test_select_ranks_and_filters(manager):
    assert names(manager.select("glaze")) == ["glaze_recipes", "chemist"]
    assert names(manager.select("glaze", top_k=1)) == ["glaze_recipes"]
    assert names(manager.select("glaze", plugin_type="tool")) == ["chemist"]
    assert names(manager.select("glaze", max_cost=CostTier.MODERATE)) == ["glaze_recipes"]
    assert manager.select_one("glaze", plugin_type="tool") is manager.get("chemist")


async def test_nothing_is_chosen_when_nothing_fits(manager):
    assert (manager.select("tune a violin"), manager.select_one("")) == ([], None)
    assert await manager.auto_execute("tune a violin") is None


async def test_a_chosen_plugin_that_is_slow_is_logged(manager, caplog):
    manager.sandbox.slow_threshold = 0
    await manager.auto_execute("glaze recipes")
    assert "'glaze_recipes' was slow" in caplog.text


async def test_a_disabled_plugin_is_neither_chosen_nor_described(manager):
    manager.get("weather").config.enabled = False
    assert await manager.auto_execute("weather forecast") is None
    offered = ["glaze_recipes", "chemist", "order_clay"]
    assert [tool["function"]["name"] for tool in manager.tool_descriptors()] == offered
    assert [tool["name"] for tool in manager.anthropic_tools()] == offered


async def test_ties_break_by_name(manager, add):
    for name in ("zeta", "beta"):
        await add(name, description="Trims a foot ring.")
    assert names(manager.select("trim the foot ring")) == ["beta", "zeta"]


async def test_auto_execute_passes_the_request_or_the_given_input(manager):
    assert await manager.auto_execute("glaze", plugin_type="tool") == {"query": "glaze"}
    assert manager.get("chemist").context.query == "glaze"
    assert await manager.auto_execute("forecast", {"town": "Delft"}) == {"town": "Delft"}


async def test_auto_execute_runs_an_action_only_with_a_callbacks_consent(manager):
    with pytest.raises(PluginPermissionError, match="confirm="):
        await manager.auto_execute("order clay")
    action = manager.get("order_clay")
    assert action.seen == []

    async with PluginManager(confirm=lambda request: True) as trusting:
        await trusting.register(action)
        assert await trusting.auto_execute("order clay") == {"query": "order clay"}


async def test_an_embedding_finds_what_shares_no_word(manager):
    def embed(text):
        rainy = "umbrella" in text or "forecast" in text
        return [rainy, "glaze" in text, "clay" in text, 0.1]

    registry = PluginRegistry()
    for one in manager.registry.all():
        registry.register(one)
    assert AIPluginSelector(registry).select("umbrella") == []
    assert AIPluginSelector(registry, embed).select_one("umbrella").name == "weather"

    async with PluginManager(embed_fn=embed) as semantic:
        for name, description in [("sky", "The forecast."), ("pit", "Digs clay.")]:
            await semantic.register(plugin(name, description=description))
        assert names(semantic.select("umbrella")) == ["sky"]
