"""The test kit, for a plugin that implements points, calls others and keeps files."""

import importlib
from pathlib import Path

import pytest

from plughost import Application, FunctionToolSource, PluginError
from plughost.testing import open_plugin
from support.acme import FINDING, Finding, application, lint
from support.modes import in_every_mode

ASKS = """
    @tool
    def rules_ask(name: str):
        return api.call(name)
"""


@pytest.fixture
def rules(world):
    def rules(register, **options):
        world.plugin("rules", register, allow=False, **options)
        return importlib.import_module("rules_plugin")

    return rules


def serving(value):
    services = FunctionToolSource("services")
    services.tool("setting", required_capabilities=["user_data_access"])(lambda: value)
    return Application("acme", services=[services])


@in_every_mode
def test_an_implementation_is_called_through_its_point(rules, load_plugin, isolation):
    source = "api.registry.implements('lint')(lambda text: [Finding(line=1, message=text)])"
    host = load_plugin(rules(source, top=FINDING), app=application(), isolation=isolation)

    [answer] = host.extensions(lint).all("x")

    assert answer.unwrap() == [Finding(line=1, message="x")]


@in_every_mode
def test_a_service_needs_its_grant_and_can_be_faked(rules, load_plugin, isolation):
    plugin, granted = rules(ASKS), {"isolation": isolation, "grant": ["user_data_access"]}

    hosts = [load_plugin(plugin, app=serving(one), **granted) for one in ("real", "fake")]
    plain = load_plugin(plugin, app=serving("real"), isolation=isolation)

    assert [host.call("rules_ask", name="setting").data for host in hosts] == ["real", "fake"]
    assert plain.call("rules_ask", name="setting").error.code == "not_permitted"


@in_every_mode
def test_a_plugin_alongside_is_called_with_a_grant(world, rules, load_plugin, isolation):
    world.plugin("other", "tool(name='other_get')(lambda: 7)", allow=False)
    plugin = rules(ASKS, manifest="requires=['other']")
    options = {"alongside": ["other"], "isolation": isolation}

    granted = load_plugin(plugin, grant=["call:other"], **options)
    plain = load_plugin(plugin, **options)

    assert granted.call("rules_ask", name="other_get").unwrap() == 7
    assert plain.call("rules_ask", name="other_get").error.code == "not_permitted"


@in_every_mode
@pytest.mark.parametrize("given_as", [lambda module: "rules", lambda module: module])
def test_its_own_folders_are_temporary(world, rules, isolation, given_as):
    plugin = rules("""
        @tool
        def rules_keep() -> list[str]:
            files = [folder / "kept" for folder in (api.data_dir, api.cache_dir)]
            for file in files:
                file.open("x").close()
            return [str(file) for file in files]
    """)

    for _ in range(2):
        with open_plugin(given_as(plugin), isolation=isolation) as host:
            files = [Path(file) for file in host.call("rules_keep").unwrap()]
            assert [file.exists() for file in files] == [True, True]
        assert not any(file.parent.exists() for file in files)
    assert not list(world.home.iterdir())


def test_a_forgotten_application_is_named_as_the_cure(rules):
    plugin = rules("api.registry.implements('lint')(lambda: [])")
    with pytest.raises(PluginError, match="as app="), open_plugin(plugin):
        pass


def test_a_missing_config_value_is_to_be_given_in_the_test(rules):
    model = "from pydantic import BaseModel\nclass Config(BaseModel):\n    key: str"
    plugin = rules("pass", top=model, manifest="config_model=Config")
    with pytest.raises(PluginError, match=r"'key' is required.*config=\{"), open_plugin(plugin):
        pass
