import importlib
import os
import sys
from pathlib import Path

import pytest

from plughost import Application, Capability, PluginError, PluginManifest, Session, SettingsError
from plughost._engine.runtimes.sandbox.policy import require_sandbox
from plughost.testing import assert_contract, open_plugin

FACTS = """
    @tool(required_capabilities=["file_read"])
    def probe_facts():
        return dict(pid=os.getpid(), config=dict(api.config), document=api.core.session.name)
"""


class Shop:
    manifest = PluginManifest(name="shop", version="1.0.0", description="Sells.")

    def __init__(self, stock=3):
        self.stock, self.closed = stock, False

    def register(self, api):
        @api.registry.tool(confirm=True)
        def shop_sell() -> int:
            """Sell one."""
            self.stock -= 1
            return self.stock

    def shutdown(self, api):
        self.closed = True


@pytest.mark.parametrize("isolation", ["none", "process", "sandbox"])
@pytest.mark.parametrize("given_as", [str, lambda name: importlib.import_module(f"{name}_plugin")])
def test_a_plugin_gets_its_config_grants_and_document(world, load_plugin, isolation, given_as):
    if isolation == "sandbox":
        try:
            require_sandbox()
        except PluginError as error:
            pytest.skip(error.message)
    world.plugin("probe", FACTS, allow=False)
    Path("plan.txt").touch()
    Path("key.txt").write_text("hunter2")

    host = load_plugin(
        given_as("probe"),
        config={"key": {"file": "key.txt"}, "folder": Path("out")},
        grant=(Capability.FILE_READ,),
        document="plan.txt",
        isolation=isolation,
    )

    facts = host.call("probe_facts").unwrap()
    assert (facts["config"], facts["document"]) == ({"key": "hunter2", "folder": "out"}, "plan.txt")
    assert (facts["pid"] == os.getpid()) is (isolation == "none")


def test_the_users_settings_are_neither_read_nor_written(world, load_plugin):
    world.plugin("probe", FACTS, grant=["file_read"])
    world.plugin("bystander")
    Path("plughost.toml").write_text("plugins.deny = ['probe']")
    before = {file: file.read_bytes() for file in world.home.iterdir()}

    assert load_plugin("probe").call("probe_facts").error.code == "not_permitted"

    assert world.journal() == ["import probe"]
    assert {file: file.read_bytes() for file in world.home.iterdir()} == before


def test_an_instance_is_used_as_it_is_and_cleaned_up():
    shop, search_path = Shop(stock=10), list(sys.path)

    with open_plugin(shop, confirm=lambda request: True) as host:
        assert host.call("shop_sell").unwrap() == shop.stock == 9

    assert shop.closed
    assert sys.path == search_path


def test_two_loads_of_a_class_are_independent(load_plugin):
    first, second = load_plugin(Shop), load_plugin(Shop)

    assert first.call("shop_sell").error.code == "needs_confirmation"
    assert [h.invoke("shop_sell", confirmed=True).data for h in (first, first, second)] == [2, 1, 2]


def test_a_patch_stays_in_effect_across_loads(world, load_plugin, monkeypatch):
    world.plugin("clock", "tool(name='now')(lambda: HOUR)", top="HOUR = 1", allow=False)
    module = importlib.import_module("clock_plugin")
    monkeypatch.setattr(module, "HOUR", 12)

    assert [load_plugin(one).call("now").data for one in ("clock", module, "clock")] == [12] * 3


def test_a_required_plugin_is_loaded_alongside(world, load_plugin):
    world.plugin("till", manifest="requires=['shop']", allow=False)

    with pytest.raises(PluginError, match="requires 'shop'"):
        load_plugin("till")
    assert [tool.name for tool in load_plugin("till", alongside=[Shop]).tools()] == ["shop_sell"]


def test_an_application_brings_its_group_and_session(world, load_plugin):
    class Drawing(Session):
        name = "untitled"

    world.install("probe", world.source("probe", FACTS), group="acme.plugins")
    app = Application("acme", open_session=Drawing, grant=["file_read"])

    assert load_plugin("probe", app=app).call("probe_facts").data["document"] == "untitled"


@pytest.mark.parametrize(
    ("plugin", "options", "error", "cause"),
    [
        ("absent", {}, PluginError, "No installed package has a plugin named 'absent'"),
        (object, {}, PluginError, "neither a manifest nor METADATA"),
        (Shop, {"grants": []}, TypeError, "Did you mean 'grant'"),
        (Shop, {"grant": "file_read"}, SettingsError, "must be a list"),
        (Shop, {"config": {"a": None}}, SettingsError, "leave out a None"),
        (Shop(), {"isolation": "process"}, PluginError, "cannot import"),
    ],
)
def test_a_mistake_is_explained(load_plugin, plugin, options, error, cause):
    with pytest.raises(error, match=cause):
        load_plugin(plugin, **options)


def test_the_contract_check_names_each_fault(world):
    world.plugin("probe", "tool(name='facts')(lambda: 1)", allow=False)

    assert_contract(Shop)
    assert_contract("probe", strict=False)
    with pytest.raises(AssertionError, match=r"(?s)'facts' has no description.*'probe_facts'"):
        assert_contract("probe")


def test_an_unrelated_pytest_run_imports_none_of_the_host(world):
    Path("test_other.py").write_text(
        "import sys\n"
        "def test_other():\n"
        "    print(*sorted(name for name in sys.modules if name.startswith('plughost')))\n"
    )

    result = world.run([sys.executable, "-m", "pytest", "-qs"])

    assert result.stdout.splitlines()[0].split() == [
        "plughost",
        "plughost._engine",
        "plughost._engine.base",
        "plughost._engine.base.lazy",
        "plughost._engine.base.version",
        "plughost.testing",
        "plughost.testing._opening",
        "plughost.testing._plugin",
    ]
