"""`operations`, `confirm` and `audit.calls`, for plugins in Python. Servers have their own file."""

import pytest

from plughost import Application, FunctionToolSource, PluginManager, PluginPermissionError
from support import acme
from support.class_plugins import plugin
from support.modes import in_every_mode

NOTES = """
    @tool(read_only=True)
    def notes_read() -> str:
        return "read"

    @tool
    def notes_wipe() -> str:
        note("wiped")
        return "wiped"
"""


def names(workbench):
    return [tool.name for tool in workbench.tools()]


def own_source():
    source = FunctionToolSource("own")
    source.tool(name="own_read", read_only=True)(lambda: "read")
    source.tool(name="own_wipe")(lambda: "wiped")
    return source


@in_every_mode
def test_only_the_listed_operations_exist(world, isolation):
    world.plugin("notes", NOTES, isolation=isolation, operations=["notes_read"])

    for _ in ("a real load", "the catalog"):
        with world.open() as workbench:
            assert names(workbench) == ["notes_read"]
            error = workbench.call("notes_wipe").error
            assert workbench.call("notes_read").data == "read"
        assert error.code == "unknown_operation"
        assert "plugin.notes.operations" in error.hint
    assert "wiped" not in world.journal()


def test_an_empty_list_leaves_no_operation(world):
    world.plugin("notes", NOTES, operations=[])

    with world.open() as workbench:
        assert names(workbench) == []
    assert "operations = []" in world.cli("plugins", "show", "notes").stdout


@in_every_mode
def test_a_listed_operation_needs_confirmation(world, isolation):
    world.plugin("notes", NOTES, isolation=isolation, confirm=["notes_wipe"])

    with world.open() as workbench:
        assert workbench.call("notes_wipe").error.code == "needs_confirmation"
        assert workbench.call("notes_read").ok
        assert workbench.invoke("notes_wipe", confirmed=True).data == "wiped"


@pytest.mark.parametrize("key", ["operations", "confirm"])
def test_a_name_that_the_plugin_lacks_stops_it(world, key):
    world.plugin("notes", NOTES)
    world.cli("tools", "list")  # so that the catalog knows it
    world.set(f"plugin.notes.{key}", ["notes_wip"])

    called = world.cli("call", "notes_wipe", "--json")

    assert called.json["error"]["code"] == "plugin_unavailable"
    assert f"plugin.notes.{key} names 'notes_wip'" in called.json["error"]["message"]
    assert "Did you mean 'notes_wipe'?" in called.json["error"]["hint"]
    assert world.cli("plugins", "doctor").exit_code == 1


def test_a_new_list_costs_no_import(world):
    world.plugin("notes", NOTES)
    world.cli("tools", "list")
    world.set("plugin.notes.operations", ["notes_read"])
    world.forget_imports()

    with world.open() as workbench:
        assert (names(workbench), world.journal()) == (["notes_read"], [])


def test_a_reload_takes_up_both_lists(world):
    world.plugin("notes", NOTES)
    with world.open(sources=[own_source()]) as workbench:
        assert workbench.call("notes_wipe").ok
        for name in ("notes", "own"):
            world.set(f"plugin.{name}.operations", [f"{name}_wipe"])
            world.set(f"plugin.{name}.confirm", [f"{name}_wipe"])

        workbench.reload()

        assert sorted(names(workbench)) == ["notes_wipe", "own_wipe"]
        assert {workbench.call(one).error.code for one in names(workbench)} == {
            "needs_confirmation"
        }


def test_leaving_an_operation_out_settles_a_clash(world):
    world.plugin("notes", NOTES, operations=["notes_read"])
    world.plugin("other", "tool(name='notes_wipe')(lambda: 'other')")

    with world.open() as workbench:
        assert [workbench.call(one).data for one in ("notes_read", "notes_wipe")] == [
            "read",
            "other",
        ]


def test_a_slip_stops_the_applications_own_operations_until_it_is_mended(world):
    world.set("plugin.own.confirm", ["own_wip"])

    with world.open(sources=[own_source()]) as workbench:
        error = workbench.call("own_wipe").error
        assert (error.code, names(workbench)) == ("plugin_unavailable", [])
        assert "plugin.own.confirm names 'own_wip'" in error.message
        world.set("plugin.own.confirm", ["own_wipe"])
        workbench.reload()
        assert workbench.call("own_wipe").error.code == "needs_confirmation"


def test_an_implementation_is_named_by_its_plugin_and_its_point(world):
    body = """
        @api.registry.implements("fix")
        def fix(text: str) -> str:
            return text.upper()
        tool(name="{}_other")(lambda: 1)
    """
    world.plugin("asked", body.format("asked"), confirm=["asked:fix"])
    world.plugin("hidden", body.format("hidden"), operations=["hidden_other"])
    world.plugin("kept", body.format("kept"), operations=["kept:fix"])

    with world.open(app=acme.application()) as workbench:
        answers = workbench.extensions(acme.fix).all(text="a")

    assert [(one.plugin, one.error and one.error.code) for one in answers] == [
        ("asked", "needs_confirmation"),
        ("kept", None),
    ]


async def test_the_lists_hold_for_a_managers_classes(world):
    world.set("plugin.asked.confirm", ["asked"])
    world.set("plugin.hidden.operations", [])

    async with PluginManager(app=Application(), auto_discover=False) as manager:
        for name in ("asked", "hidden"):
            assert await manager.register(plugin(name))
        assert [tool.name for tool in manager.workbench.tools()] == ["asked"]
        with pytest.raises(PluginPermissionError, match="needs confirmation"):
            await manager.execute("asked", {})


def test_a_list_under_a_misspelt_name_stops_the_plugin(world):
    world.plugin("notes", NOTES)
    world.set("plugin.notse.confirm", ["notes_wipe"])

    assert "[plugin.notse]" in world.cli("call", "notes_wipe").stderr
    assert "wiped" not in world.journal()


def test_a_live_object_with_a_list_is_not_loaded(world):
    world.install("hook", "VALUE = 1", group="acme.hooks")
    world.settings_file.write_text(
        "[plugins]\nenabled = true\nallow = ['hook']\n[plugin.hook]\noperations = []\n"
    )

    loaded = Application(object_groups=["acme.hooks"]).load_objects("acme.hooks")

    assert not loaded
    assert "has no operations" in loaded.records[0].error


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("changes", ["notes_wipe"]), ("all", ["notes_read"] * 2 + ["notes_wipe"])],
)
def test_read_only_calls_are_audited_on_request(world, setting, expected):
    world.plugin("notes", NOTES)
    world.set("audit.calls", setting)

    with world.open() as workbench:
        workbench.call("notes_read")
        workbench.call("notes_read", stray=1)
        workbench.call("notes_wipe")

    assert [one["operation"] for one in world.audit() if one["event"] == "call"] == expected
