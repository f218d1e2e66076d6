import os

import pytest

from support.functions import record_of, statuses
from support.world import build_wheel

HOOKS = """
    def startup(api): note("start " + manifest.name)
    async def shutdown(api): note("stop " + manifest.name)
"""


def lifecycle(world):
    return [event for event in world.journal() if not event.startswith("import")]


@pytest.mark.parametrize("attribute", ["Plugin", "instance", "Outer.Inner"])
def test_an_entry_point_may_name_a_class_or_an_instance(world, attribute):
    source = """
        from plughost import PluginManifest
        class Plugin:
            manifest = PluginManifest(name="kinds", version="1")
            def register(self, api):
                api.registry.tool(name="hello")(lambda: "hello")
        instance = Plugin()
        class Outer:
            Inner = Plugin
    """
    world.install("kinds", source, attribute=attribute)
    world.allow("kinds")
    with world.open() as wb:
        assert wb.call("hello").data == "hello"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise RuntimeError('half way')", "RuntimeError: half way"),
        ("sys.exit(3)", "sys.exit(3)"),
        ("raise asyncio.CancelledError", "CancelledError"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("tool(name='first')(lambda: 1)", "registers 'first' twice"),
        ("tool(name='no spaces')(lambda: 1)", "must match"),
        ("tool(name='x', required_capabilities='file_read')(lambda: 1)", "a list of text"),
        ("tool(name='x', retries=2)(lambda: 1)", "unless it is idempotent"),
    ],
)
def test_a_failed_register_leaves_nothing_and_spares_the_others(world, fault, cause):
    world.plugin("broken", f"tool(name='first')(lambda: 1)\n{fault}")
    world.plugin("fine", "tool(name='second')(lambda: 2)")
    with world.open() as wb:
        assert [tool.name for tool in wb.tools()] == ["second"]
        record = record_of(wb, "broken")
    assert (record.status, record.operations) == ("error", [])
    assert cause in record.error
    assert f"broken_plugin{os.sep}__init__.py:" in record.error
    assert record.hint


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("def broken(:", "SyntaxError"),
        ("import sys; sys.exit('bye')", "sys.exit('bye')"),
        ("x = 1", "no `manifest`"),
        (
            "from plughost import *\nmanifest = PluginManifest(name='bad', version='1')",
            "no register",
        ),
        ("from plughost import *\nPluginManifest(api_version='2', name='a', version='1')", "'2'"),
        (
            "from plughost import *\nmanifest = PluginManifest(name='other', version='1')\n"
            "def register(api): pass",
            "calls itself 'other'",
        ),
        (
            "from plughost import *\nmanifest = PluginManifest(name='bad', version='1')\n"
            "async def register(api): pass",
            "async register",
        ),
    ],
)
def test_a_broken_contract_is_explained(world, source, cause):
    world.install("bad", source)
    world.allow("bad")
    with world.open() as wb:
        assert cause in record_of(wb, "bad").error


def test_in_a_collision_the_earlier_in_the_allowlist_wins_whole(world):
    world.plugin("zeta", "tool(name='shared')(lambda: 'zeta')")
    world.plugin("alpha", "tool(name='own')(lambda: 1); tool(name='shared')(lambda: 2)", top=HOOKS)
    for _ in ("really loaded", "from the catalog"):
        with world.open() as wb:
            assert wb.call("shared").data == "zeta"
            assert wb.call("own").error.code == "unknown_operation"
            assert "'zeta' already has that name" in record_of(wb, "alpha").error
    assert lifecycle(world) == []


def test_plugins_start_after_what_they_require_and_stop_once_in_reverse(world):
    world.plugin("c", top=HOOKS, manifest="requires=['a']")
    world.plugin("b", top=HOOKS + "    def shutdown(api): note('stop b'); raise OSError('stuck')")
    world.plugin("a", top=HOOKS)
    wb = world.open()
    wb.close()
    wb.close()
    assert lifecycle(world) == ["start b", "start a", "start c", "stop c", "stop a", "stop b"]
    [failure] = [entry for entry in world.audit() if entry["event"] == "cleanup"]
    assert failure["plugin"] == "b"
    assert "stuck" in failure["error"]


def test_a_cycle_is_named_and_takes_only_its_dependents_with_it(world):
    for name, requires in {"a": ["b"], "b": ["a"], "c": ["a"], "d": []}.items():
        world.plugin(name, manifest=f"requires={requires}")
    with world.open() as wb:
        assert statuses(wb) == {"a": "error", "b": "error", "c": "error", "d": "loaded"}
        assert "a -> b -> a" in record_of(wb, "a").error
        assert "requires 'a'" in record_of(wb, "c").error


def test_requiring_a_plugin_does_not_allow_it(world):
    world.plugin("needy", manifest="requires=['other']")
    world.plugin("other", allow=False)
    with world.open() as wb:
        assert statuses(wb) == {"needy": "error", "other": "not_allowed"}
    assert "import other" not in world.journal()


def test_a_failed_startup_leaves_no_operations(world):
    top = "async def startup(api): raise OSError('no database')"
    world.plugin("db", "tool(name='query')(lambda: 1)", top=top)
    with world.open() as wb:
        assert wb.tools() == []
        assert "no database" in record_of(wb, "db").error


def test_an_operation_cannot_be_added_after_register(world):
    world.plugin("late", "@tool\ndef sneak(): tool(name='extra')(lambda: 1)")
    with world.open() as wb:
        assert "Too late" in wb.call("sneak").error.message
        assert [tool.name for tool in wb.tools()] == ["sneak"]


def test_a_forgotten_close_still_cleans_up_at_exit(world):
    world.plugin("tidy", top=HOOKS)
    assert world.python("import plughost; plughost.Workbench.open()").text == ""
    assert lifecycle(world) == ["start tidy", "stop tidy"]


@pytest.mark.parametrize("pin", [False, True])
def test_plugins_in_a_shared_namespace_leave_the_applications_modules_alone(world, pin):
    world.install("unused", "", files={"acme/core.py": "STATE = []"})
    for name in ("one", "two"):
        source = world.source(name, "from acme.core import STATE\nSTATE.append(__name__)")
        entry_points = f"[plughost.plugins]\n{name} = acme.{name}\n"
        files = {f"acme/{name}.py": source}
        world.pip_install(build_wheel(world.root / "wheels", name, "1", files, entry_points))
        world.allow(name, pin=pin)
    result = world.python("""
        import acme.core, plughost
        plughost.Workbench.open().close()
        print(acme.core.STATE)
    """)
    assert result.text == "['acme.one', 'acme.two']\n"


def test_a_submodule_that_lacks_a_library_names_it(world):
    world.pip_install(
        world.wheel(
            "inner", "", module="outer.inner", files={"outer/inner.py": "import absent_lib"}
        )
    )
    world.allow("inner")
    with world.open() as wb:
        assert "provides 'absent_lib'" in record_of(wb, "inner").hint
