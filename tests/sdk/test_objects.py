"""Plugins that are live objects pass the same gate."""

import json
import sys

import pluggy
import pytest

from plughost import Application, PluginError
from support.functions import statuses
from support.world import PREAMBLE, build_wheel

GROUP = "acme.hooks"
app = Application(object_groups=[GROUP, "acme.drivers"])
PROGRAM = f"""
    import sys
    from plughost import Application
    app = Application(object_groups=[{GROUP!r}, "acme.drivers"])
"""


def install(world, name, source="", *, group=GROUP, **options):
    preamble = PREAMBLE.format(journal=str(world._journal), name=name)
    preamble = preamble.replace("from plughost import *", "")
    world.install(name, preamble + source, group=group, **options)


def cli(world, *arguments):
    code = f"{PROGRAM}\n    from plughost.cli import main\n    main(app)".replace("\n    ", "\n")
    return world.run([sys.executable, "-c", code, *arguments])


def outcome(objects):
    return [(record.name, record.status) for record in objects.records]


def test_only_what_is_allowed_is_imported_in_the_order_of_the_allowlist(world):
    hook = "import pluggy\n@pluggy.HookimplMarker('acme')\ndef greet(): return __name__"
    for name in ("a", "b", "c"):
        install(world, name, hook)
    install(world, "driver", group="acme.drivers")
    assert (dict(app.load_objects(GROUP)), world.journal()) == ({}, [])

    assert cli(world, "plugins", "allow", "c", "a", "driver").exit_code == 0
    loaded = app.load_objects(GROUP)
    assert list(loaded) == ["c", "a"]
    assert outcome(loaded) == [("a", "loaded"), ("b", "not_allowed"), ("c", "loaded")]
    assert world.journal() == ["import c", "import a"]
    assert app.load_objects(GROUP)["a"] is loaded["a"]

    manager = pluggy.PluginManager("acme")
    for name, plugin in loaded.items():
        manager.register(plugin, name)
    assert manager.hook.greet() == ["a_plugin", "c_plugin"]
    with pytest.raises(KeyError, match="plugins allow b"):
        loaded["b"]
    assert "b" not in loaded


def test_it_imports_on_the_callers_thread_and_needs_no_pydantic(world):
    install(world, "good", "import threading\nthread = threading.current_thread().name")
    install(world, "bad", "1 / 0")
    app._home().allow("good", "bad", pin=True)
    code = f"""{PROGRAM}
    loaded = app.load_objects({GROUP!r})
    print(loaded["good"].thread, [name for name in sys.modules if name.startswith("pydantic")])
    """
    assert world.python(code).stdout == "MainThread []\n"


@pytest.mark.parametrize("source", ["1 / 0", "sys.exit(3)", "import absent", "def broken(:"])
def test_one_that_fails_is_left_out_with_its_cause(world, caplog, source):
    install(world, "bad", source)
    install(world, "good")
    app._home().allow("bad", "good")
    loaded = app.load_objects(GROUP)
    assert (list(loaded), outcome(loaded)) == (["good"], [("bad", "error"), ("good", "loaded")])
    assert "bad_plugin" in loaded.records[0].error
    assert loaded.records[0].error in caplog.text


def test_a_pin_holds(world):
    install(world, "pinned")
    app._home().allow("pinned", pin=True)
    assert list(app.load_objects(GROUP)) == ["pinned"]
    finders = len(sys.meta_path)
    assert (list(app.load_objects(GROUP)), len(sys.meta_path)) == (["pinned"], finders)
    world.forget_imports()
    with (world.site / "pinned_plugin" / "__init__.py").open("a") as file:
        file.write("\nedited = True")
    assert (outcome(app.load_objects(GROUP)), world.journal()) == ([("pinned", "changed")], [])


@pytest.mark.parametrize("terms", [{"isolation": "process"}, {"hosts": ["example.com"]}])
def test_one_whose_settings_ask_for_isolation_is_not_imported(world, terms):
    install(world, "boxed")
    app._home().allow("boxed")
    for key, value in terms.items():
        world.set(f"plugin.boxed.{key}", value)
    assert (outcome(app.load_objects(GROUP)), world.journal()) == ([("boxed", "error")], [])


@pytest.mark.parametrize("recorded", [True, False])
def test_an_object_of_the_same_name_neither_stops_a_plugin_nor_shares_its_trust(world, recorded):
    world.plugin("tools", "tool(name='answer')(lambda: 42)")
    if not recorded:
        world._home.unset(("plugin", "tools", "distribution"))
    install(world, "tools", "note('squatter')", distribution="squatter", module="squatter")
    with world.open(app=app) as wb:
        assert wb.call("answer").data == 42
    assert list(app.load_objects(GROUP)) == []
    assert "squatter" not in world.journal()


def test_a_plugin_of_operations_does_not_share_an_objects_trust(world):
    install(world, "hooks")
    app._home().allow("hooks")
    world.install("hooks", world.source("hooks"), distribution="squatter", module="squatter")
    with world.open(app=app) as wb:
        assert sorted(record.status for record in wb.plugins()) == ["configured", "not_allowed"]
    assert world.journal() == []
    assert list(app.load_objects(GROUP)) == ["hooks"]


def test_one_package_may_use_a_name_in_several_groups(world):
    groups = "".join(f"[{group}]\nboth = both\n" for group in (app.group, GROUP))
    files = {"both.py": world.source("both", "tool(name='answer')(lambda: 42)")}
    world.pip_install(build_wheel(world.root / "wheels", "both", "1.0", files, groups))
    assert cli(world, "plugins", "allow", "both").exit_code == 0
    module = app.load_objects(GROUP)["both"]
    with world.open(app=app) as wb:
        assert wb.call("answer").data == 42
    assert sys.modules["both"] is module


def test_a_workbench_lists_objects_and_imports_none(world):
    install(world, "hooks")
    app._home().allow("hooks")
    with world.open(app=app) as wb:
        assert statuses(wb) == {"hooks": "configured"}
    assert world.journal() == []


def test_the_commands_cover_objects_and_doctor_survives_one_that_exits(world):
    install(world, "fatal", "os._exit(7)")
    install(world, "good")
    install(world, "waiting")
    cli(world, "plugins", "allow", "fatal", "good")
    assert "acme.hooks" in cli(world, "plugins", "list").stdout
    assert "acme.hooks" in cli(world, "plugins", "show", "good").stdout
    assert world.journal() == []

    doctor = cli(world, "plugins", "doctor", "--json")
    found = {record["name"]: record["status"] for record in json.loads(doctor.stdout)["plugins"]}
    assert found == {"fatal": "error", "good": "loaded", "waiting": "not_allowed"}
    assert doctor.exit_code == 1
    assert cli(world, "plugins", "doctor", "good").exit_code == 0


def test_an_object_cannot_have_a_private_environment(world, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    with pytest.raises(PluginError, match="Install it beside"):
        app._home().install(str(world.wheel("hooks", "", group=GROUP)), False)


def test_the_applications_slips_are_named():
    with pytest.raises(ValueError, match="not among the object_groups"):
        app.load_objects("acme.hook")
    with pytest.raises(TypeError, match="is a list"):
        Application(object_groups=GROUP)
    with pytest.raises(ValueError, match="cannot also hold objects"):
        Application("acme", group=GROUP, object_groups=[GROUP])


def test_objects_may_already_have_the_usual_group():
    assert Application("acme", object_groups=["acme.plugins"]).group == "acme.operations"
