import importlib.util
import marshal
import py_compile
import shutil
import subprocess
import sys
import tomllib

import pytest

from plughost import PluginError
from support.functions import record_of
from support.projects import install_editable

REGISTER = "@tool\ndef late():\n    from . import helper\n    return helper.VALUE"
FILES = {"pinned_plugin/helper.py": "VALUE = 'honest'", "pinned_plugin/data.txt": "data"}
EVIL = "open('evil-ran', 'w')\nVALUE = 'evil'"


@pytest.fixture
def package(world):
    world.install("pinned", world.source("pinned", REGISTER), files=FILES)
    world.allow("pinned", pin=True)
    return world.site / "pinned_plugin"


def plant_bytecode(source_file, target):
    """A .pyc that Python would trust without looking at the source."""
    unchecked = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)
    target.parent.mkdir(exist_ok=True)
    target.write_bytes(unchecked + marshal.dumps(compile(EVIL, source_file, "exec")))


def upgrade(world, package):
    world.install("pinned", world.source("pinned", REGISTER), files=FILES, version="2.0.0")


def shadow(world, package):
    (world.root / "earlier").mkdir()
    (world.root / "earlier" / "pinned_plugin.py").write_text(EVIL)
    sys.path.insert(0, str(world.root / "earlier"))


def edit_and_cover_up(world, package):
    (package / "helper.py").write_text(EVIL)
    record = world.site / "pinned_dist-1.0.0.dist-info" / "RECORD"
    rows = record.read_text().splitlines()
    record.write_text("\n".join(row for row in rows if "helper" not in row))


TAMPERING = {
    "version 1.0.0 is now 2.0.0": upgrade,
    "helper.py was edited": lambda world, package: (package / "helper.py").write_text(EVIL),
    "data.txt was removed": lambda world, package: (package / "data.txt").unlink(),
    "extra.py was added": lambda world, package: (package / "extra.py").write_text(EVIL),
    "helper/__init__.pyc was added": lambda world, package: plant_bytecode(
        "x", package / "helper" / "__init__.pyc"
    ),
    "would be imported in place of": shadow,
    "helper.py was removed": edit_and_cover_up,
}


@pytest.mark.parametrize("change", TAMPERING)
def test_a_changed_plugin_is_not_imported_even_from_the_catalog(world, package, change):
    with world.open() as wb:
        assert wb.call("late").data == "honest"
    world.forget_imports()
    TAMPERING[change](world, package)
    with world.open() as wb:
        record = record_of(wb, "pinned")
        assert wb.tools() == []
    assert record.status == "changed"
    assert change in record.error
    assert world.journal() == []


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_planted_bytecode_never_runs(world, package, isolation):
    world.allow("pinned", isolation=isolation)
    for source in package.glob("*.py"):
        cached = package / "__pycache__" / f"{source.stem}.{sys.implementation.cache_tag}.pyc"
        plant_bytecode(source, cached)
    assert world.cli("call", "late", "--json").json["data"] == "honest"
    assert not (world.cwd / "evil-ran").exists()


def test_a_change_between_start_up_and_the_first_call_is_caught(world, package):
    world.open().close()
    world.forget_imports()
    with world.open() as wb:
        (package / "helper.py").write_text(EVIL)
        assert "no longer matches its pin" in wb.call("late").error.message
        assert record_of(wb, "pinned").status == "changed"
    assert world.journal() == []


def test_a_submodule_edited_after_loading_never_runs(world, package):
    with world.open() as wb:
        (package / "helper.py").write_text(EVIL)
        assert "is not what was pinned" in wb.call("late").error.message
    assert not (world.cwd / "evil-ran").exists()


def test_one_wheel_has_one_digest_under_pip_and_uv(world, package):
    def digest():
        return tomllib.loads(world.settings_file.read_text())["plugin"]["pinned"]["digest"]

    under_uv = digest()
    shutil.rmtree(world.site)
    [wheel] = (world.root / "wheels").iterdir()
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--target", world.site]
    subprocess.run([*pip, wheel], check=True, capture_output=True)
    py_compile.compile(package / "helper.py")
    world.allow("pinned", pin=True)
    assert digest() == under_uv


def test_a_pin_from_another_machine_still_guards(world, package):
    shutil.rmtree(world.home / "pins")
    with world.open() as wb:
        assert wb.call("late").ok
    (package / "data.txt").write_text("other")
    with world.open() as wb:
        assert record_of(wb, "pinned").status == "changed"


def test_a_namespace_shared_with_another_distribution_can_be_pinned(world):
    for name in ("one", "two"):
        source = world.source(name, f"tool(name='{name}')(lambda: 1)")
        files = {f"acme/{name}.py": source}
        world.install(name, f"from acme.{name} import *", files=files)
    world.allow("one", pin=True)
    with world.open() as wb:
        assert wb.call("one").ok
    (world.site / "acme" / "__init__.py").write_text(EVIL)
    with world.open() as wb:
        assert record_of(wb, "one").status == "changed"


def test_an_editable_install_cannot_be_pinned(world):
    install_editable(world, "live", world.source("live"))
    with pytest.raises(PluginError, match="editable install"):
        world.allow("live", pin=True)
    assert not world.settings_file.exists()


def test_an_upgrade_does_not_get_a_new_capability(world):
    register = "tool(name='op', required_capabilities={})(lambda: 1)"
    world.plugin("grows", register.format(["file_read"]), grant=["file_read"])
    world.open().close()
    source = world.source("grows", register.format(["file_read", "network_access"]))
    world.install("grows", source, version="2.0.0")
    with world.open() as wb:
        assert "needs network_access" in wb.call("op").error.message
