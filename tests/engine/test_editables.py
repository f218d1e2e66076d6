"""Editable installs of a plugin in a namespace package, by each usual back end."""

import site
import sys

import pytest

from plughost import Application
from plughost.authoring._scaffold import write_scaffold
from support.world import eventually

PYPROJECT = """\
[build-system]
requires = []
build-backend = "{backend}"
[project]
name = "acme-plugin"
version = "1.0.0"
description = "A plugin."
[project.entry-points."plughost.plugins"]
live = "acme.plugin"
{options}
"""
HATCH = '[tool.hatch.build.targets.wheel]\npackages = ["acme"]'
PDM = '[tool.pdm.build]\nincludes = ["acme"]'
LISTED = '[tool.setuptools]\npackages = ["acme.plugin", "acme.shared"]'
FOUND = '[tool.setuptools.packages.find]\nwhere = ["."]'
SETUPTOOLS = "setuptools.build_meta"
# The back end, its options, the folder that holds the namespace, and arguments for the install.
WAYS = {
    "setuptools, listed": (SETUPTOOLS, LISTED, ".", []),
    "setuptools, found": (SETUPTOOLS, FOUND, ".", []),
    "setuptools, src": (SETUPTOOLS, "", "src", []),
    "setuptools, strict": (SETUPTOOLS, LISTED, ".", ["-C", "editable_mode=strict"]),
    "hatchling": ("hatchling.build", HATCH, ".", []),
    "flit": ("flit_core.buildapi", '[tool.flit.module]\nname = "acme.plugin"', ".", []),
    "poetry": (
        "poetry.core.masonry.api",
        '[tool.poetry]\npackages = [{include = "acme"}]',
        ".",
        [],
    ),
    "pdm": ("pdm.backend", PDM, ".", []),
}
REGISTER = """
    from acme.shared import words
    from . import names
    tool(name=names.NAME)(lambda: words.WORD)
    tool(name="peek")(lambda path: open(path).read())
"""


def install(world, way, name="project"):
    backend, options, folder, arguments = WAYS[way]
    project = world.root / name
    namespace = project / folder / "acme"
    files = {
        project / "pyproject.toml": PYPROJECT.format(backend=backend, options=options),
        project / ".env": "KEY=hunter2",
        project / "keys/live.key": "hunter2",
        namespace / "plugin/__init__.py": world.source("live", REGISTER),
        namespace / "plugin/names.py": "NAME = 'aaa'",
        namespace / "shared/__init__.py": "",
        namespace / "shared/words.py": "WORD = 'one'",
    }
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    world.pip_install("-e", project, *arguments)
    return namespace


@pytest.mark.parametrize("way", WAYS)
def test_edits_are_seen_and_it_can_be_sandboxed(world, way):
    namespace = install(world, way)
    # Another distribution in the namespace, which a reload must leave alone.
    world.install("other", "", module="acme/other", group="other")
    site.addsitedir(world.site)
    import acme.other

    world.allow("live")
    with world.open() as wb:
        assert wb.call("aaa").unwrap() == "one"
        (namespace / "shared/words.py").write_text("WORD = 'two'")
        wb.reload()
        assert wb.call("aaa").unwrap() == "two"
    assert sys.modules.pop("acme").other is acme.other is sys.modules["acme.other"]

    (namespace / "plugin/names.py").write_text("NAME = 'bbb'")
    with world.open() as wb:
        assert [tool.name for tool in wb.tools()] == ["bbb", "peek"]

    if sys.platform == "linux":
        world.allow("live", isolation="sandbox")
        with world.open() as wb:
            assert wb.call("bbb").unwrap() == "two"
            for secret in (".env", "keys/live.key"):
                path = str(world.root / "project" / secret)
                assert wb.call("peek", path=path).error.code == "not_permitted"


@pytest.mark.parametrize(
    ("way", "folder"),
    [("setuptools, listed", "work"), ("setuptools, strict", "work"), ("setuptools, src", "José")],
    ids=["listed", "strict", "outside ASCII"],
)
def test_one_that_was_installed_after_start_up_is_watched(world, way, folder):
    namespace = install(world, way, f"{folder} project")
    world.allow("live", isolation="process")
    with world.open(reload=True) as wb:
        assert wb.call("aaa").unwrap() == "one"
        (namespace / "shared/words.py").write_text("WORD = 'two'")
        eventually(lambda: wb.call("aaa").data == "two")


def test_so_is_a_new_plugin_in_a_folder_outside_ascii(world):
    (folder := world.root / "Zoë Łódź").mkdir()
    write_scaffold(Application(), "live", "function", folder)
    world.pip_install("-e", folder / "live")
    world.allow("live", isolation="process")
    source = folder / "live/src/plughost_live/__init__.py"
    with world.open(reload=True) as wb:
        assert "Hello" in str(wb.call("live_greet", name="Ada").unwrap())
        source.write_text(source.read_text().replace("Hello", "Witaj"))
        eventually(lambda: "Witaj" in str(wb.call("live_greet", name="Ada").data))


def test_a_project_folder_that_hides_its_own_module_is_named(world, monkeypatch):
    project = world.cwd / "hidden"
    project.mkdir()
    options = '[tool.setuptools]\npy-modules = ["hidden"]'
    pyproject = PYPROJECT.format(backend=SETUPTOOLS, options=options)
    (project / "pyproject.toml").write_text(pyproject.replace("acme.plugin", "hidden"))
    (project / "hidden.py").write_text(world.source("live"))
    world.pip_install("--editable", project)
    world.allow("live")
    monkeypatch.syspath_prepend(world.cwd)  # as for a script that lies beside the project

    with world.open() as wb:
        [record] = wb.plugins()
    assert f"was imported from {project}, a folder with no __init__.py" in record.error
