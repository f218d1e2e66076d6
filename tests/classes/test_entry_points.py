"""A BasePlugin subclass as an installed package's entry point."""

import pytest

from plughost import Application, PluginManager, PluginPermissionError, PluginValidationError

KILN = """
from plughost import *

class Kiln(ActionPlugin):
    METADATA = PluginMetadata(
        "kiln", "2.1.0", "tests", "Fires the kiln.",
        input_schema=[SchemaProperty("cone", "integer", "How hot.")],
        permissions=["kiln_control"],
    )

    async def health_check(self):
        return self.config.custom.get("fuel") != "none"

    async def can_execute(self, input_data, context):
        return input_data["cone"] != 13

    async def validate(self, input_data):
        if input_data["cone"] > 20:
            raise ValueError("no kiln gets that hot")
        return {"cone": input_data["cone"] + 1}

    async def safe_execute(self, input_data, context):
        return await super().safe_execute(input_data, context) | {"wrapped": True}

    async def execute(self, input_data, context):
        return {"cone": input_data["cone"], "fuel": self.config.custom["fuel"]}
"""
FIRED = {"cone": 7, "fuel": "wood", "wrapped": True}
every_isolation = pytest.mark.parametrize("isolation", ["none", "process", "sandbox"])


def install(world, **settings):
    world.install("kiln", KILN, attribute="Kiln")
    world.allow("kiln", **{"config": {"fuel": "wood"}, "grant": ["kiln_control"]} | settings)


def test_the_allowlist_gates_a_class(world):
    world.install("kiln", "raise SystemExit('imported')", attribute="Kiln")
    world.set("plugins.enabled", True)
    with world.open() as workbench:
        assert [record.status for record in workbench.plugins()] == ["not_allowed"]
        assert workbench.tools() == []


@every_isolation
def test_a_class_appears_in_doctor_tools_and_call(world, isolation):
    install(world, isolation=isolation)

    [record] = world.cli("plugins", "doctor", "--json").json["plugins"]
    assert (record["status"], record["operations"]) == ("loaded", ["kiln"]), record
    assert record["manifest"]["version"] == "2.1.0"
    [tool] = world.cli("tools", "list", "--format", "anthropic").json
    assert (tool["name"], tool["input_schema"]["required"]) == ("kiln", ["cone"])
    assert world.cli("call", "kiln", "cone=6", "--yes", "--json").json["data"] == FIRED


@every_isolation
def test_overrides_and_the_hosts_checks_hold(world, isolation):
    install(world, isolation=isolation)
    with world.open() as workbench:

        def code(**arguments):
            return workbench.invoke("kiln", arguments, confirmed=True).error.code

        assert workbench.call("kiln", cone=6).error.code == "needs_confirmation"
        assert workbench.call("kiln", cone="hot").error.code == "invalid_arguments"
        assert code(cone=13) == "not_permitted"
        assert code(cone=21) == code(cone=6, door="open") == "invalid_arguments"


def test_doctor_awaits_the_health_check(world):
    install(world, config={"fuel": "none"})
    result = world.cli("plugins", "doctor", "--json")
    assert result.exit_code == 1
    assert "unhealthy" in result.json["plugins"][0]["error"]


@every_isolation
async def test_a_manager_with_an_app_runs_the_installed_class(world, isolation):
    install(world, isolation=isolation)
    async with PluginManager(app=Application(), safe_mode=True) as manager:
        assert await manager.execute("kiln", {"cone": "6", "door": "open"}) == FIRED
        with pytest.raises(PluginPermissionError, match="pre-flight"):
            await manager.execute("kiln", {"cone": 13})
        with pytest.raises(PluginValidationError, match="that hot"):
            await manager.execute("kiln", {"cone": 21})

        kiln = manager.select_one("fire the kiln")
        assert (kiln.PLUGIN_TYPE, kiln.metadata.version) == ("action", "2.1.0")
        assert (type(kiln).__name__ == "Kiln") == (isolation == "none")
        assert manager.anthropic_tools()[0]["input_schema"]["required"] == ["cone"]


async def test_a_manager_never_grants_an_installed_plugin_anything(world):
    install(world, grant=[])
    async with PluginManager(app=Application(), safe_mode=False) as manager:
        with pytest.raises(PluginPermissionError, match="--grant kiln_control"):
            await manager.execute("kiln", {"cone": 6})
    async with PluginManager() as manager:
        assert manager.list_plugins() == []
