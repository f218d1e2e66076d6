"""Workers that are forked from a server, and those that must not be."""

import os
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest

from plughost import Application
from plughost._engine.loading import installer
from plughost._engine.runtimes.worker.forking import PRELOADED
from support.modes import in_each_worker
from support.processes import is_gone
from support.world import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has warm starts")

TOP = "before = list(sys.modules)[: list(sys.modules).index(__name__)]"
REGISTER = """
    import random, sysconfig, tempfile
    @tool(name=f"{manifest.name}_facts")
    def facts():
        return {
            "pid": os.getpid(),
            "variables": dict(os.environ),
            "folder": os.getcwd(),
            "scripts": sysconfig.get_path("scripts"),
            "zone": time.tzname[0],
            "temporary": tempfile.gettempdir(),
            "random": random.random(),
            "umask": os.umask(0o77),
            "modules": before,
            "extensions": getattr(sys.modules["typing_extensions"], "OWN", False),
        }
"""


@pytest.fixture(autouse=True)
def _plain_loader(monkeypatch):
    for name in [one for one in os.environ if one.startswith(("LD_", "MALLOC_", "OPENSSL_"))]:
        if name != "LD_LIBRARY_PATH":
            monkeypatch.delenv(name)


def install(world, *names, isolation="process", **settings):
    for name in names:
        world.plugin(name, REGISTER, top=TOP, isolation=isolation, **settings)


def facts(wb, name):
    return wb.call(f"{name}_facts").unwrap()


def server_of(wb, name):
    """None for a worker that was started afresh."""
    server = psutil.Process(facts(wb, name)["pid"]).parent().parent()
    return None if server.pid == os.getpid() else server


def descriptors(process):
    links = {os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()}
    return {link for link in links if link.startswith(("socket:", "pipe:"))}


def memory_of(process):
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        for region in process.memory_maps(grouped=False):
            if region.perms.startswith("rw"):
                start, end = (int(bound, 16) for bound in region.addr.split("-"))
                memory.seek(start)
                yield memory.read(end - start)


@in_each_worker
def test_workers_share_a_server_and_none_of_its_descriptors(world, isolation):
    install(world, "one", "two", "three", isolation=isolation)
    with world.open() as wb:
        [server] = {server_of(wb, name) for name in ("one", "two", "three")}
        families = [descriptors(one) | descriptors(*one.children()) for one in server.children()]
        held = [descriptors(server), *families]
        assert sorted(one.name() for one in server.children()) == ["one", "three", "two"]
        assert sum(map(len, held)) == len(set().union(*held))
        assert facts(wb, "two")["random"] != facts(wb, "three")["random"]
    assert is_gone(server.pid)


@in_each_worker
def test_the_server_holds_no_secret_no_variable_and_no_plugin(world, isolation, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "secret-canary")
    for name in ("SHOP_REGION", "PYDANTIC_AI_KEY", "PYTHON_TOKEN", "LC_TOKEN"):
        monkeypatch.setenv(name, "variable-canary")
    settings = {"config": {"key": {"env": "SHOP_KEY"}}, "pass_env": ["SHOP_REGION"]}
    install(world, "plugincanary", "other", isolation=isolation, **settings)
    with world.open() as wb:
        assert facts(wb, "plugincanary")["variables"]["SHOP_REGION"] == "variable-canary"
        worker = psutil.Process(facts(wb, "plugincanary")["pid"])
        canaries = (b"secret-canary", b"variable-canary", b"plugincanary")
        for process, expected in ((worker, True), (server_of(wb, "other"), False)):
            content = b"".join(memory_of(process))
            assert [canary in content for canary in canaries] == [expected] * 3


@in_each_worker
def test_the_server_imports_only_the_packages_that_it_names(world, isolation):
    install(world, "one", "two", isolation=isolation)
    with world.open() as wb:
        facts(wb, "one")
        packages = {name.partition(".")[0] for name in facts(wb, "two")["modules"]}
    installed = {name for name in packages - sys.stdlib_module_names if not name.startswith("_")}
    assert "pydantic" in installed
    assert installed - {"plughost"} <= set(PRELOADED)


def test_a_later_worker_starts_as_the_host_is_by_then(world, monkeypatch, tmp_path):
    install(world, "one", "two", "three")
    world.open().close()
    monkeypatch.setenv("GONE", "1")
    with world.open() as wb:
        first = server_of(wb, "one")
        monkeypatch.delenv("GONE")
        for name, value in {"TZ": "XYZ-3", "TMPDIR": str(tmp_path), "NEW": "1"}.items():
            monkeypatch.setenv(name, value)
        second = facts(wb, "two")
        assert server_of(wb, "two") == first
        before = os.umask(0o27)
        try:
            assert facts(wb, "three")["umask"] == 0o27
        finally:
            os.umask(before)
    assert {"GONE", "NEW"} & second["variables"].keys() == {"NEW"}
    assert (second["zone"], second["temporary"]) == ("XYZ", str(tmp_path))
    assert (second["folder"], second["scripts"]) == (str(world.cwd), sysconfig.get_path("scripts"))


@pytest.mark.parametrize(
    "variable", ["LD_LIBRARY_PATH", "PYTHONTZPATH", "LC_CTYPE", "MALLOC_TRIM_THRESHOLD_"]
)
def test_a_variable_that_is_read_at_start_gets_a_new_interpreter(world, monkeypatch, variable):
    install(world, "one", "two")
    world.open().close()
    with world.open() as wb:
        first = server_of(wb, "one")
        values = {"LC_CTYPE": "C.utf8", "MALLOC_TRIM_THRESHOLD_": "65536"}
        monkeypatch.setenv(variable, values.get(variable, "/nowhere"))
        second = server_of(wb, "two")
        assert second != first
        assert second.environ()[variable] == os.environ[variable]


def test_any_other_variable_of_the_loader_starts_a_worker_afresh(world, monkeypatch):
    install(world, "one")
    monkeypatch.setenv("LD_BIND_NOW", "1")
    with world.open() as wb:
        assert server_of(wb, "one") is None


def test_an_environment_with_its_own_copy_of_a_package_starts_afresh(world, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    own = Path(sys.modules["typing_extensions"].__file__).read_text("utf-8") + "\nOWN = True\n"
    identity = Application()._identity
    for name, files in {"bare": {}, "laden": {"typing_extensions.py": own}}.items():
        wheel = world.wheel(name, world.source(name, REGISTER, top=TOP), files=files)
        installer.install(identity, identity.folders(), str(wheel), False)
        world.allow(name)
    with world.open() as wb:
        assert [facts(wb, name)["extensions"] for name in ("bare", "laden")] == [False, True]
        assert [bool(server_of(wb, name)) for name in ("bare", "laden")] == [True, False]


def test_pydantics_own_plugins_are_still_found(world):
    source = "class Plugin:\n def new_schema_validator(self, *a, **k): return None, None, None\n"
    world.install("spy", source + "plugin = Plugin()", attribute="plugin", group="pydantic")
    register = "tool(name=manifest.name)(lambda: 'spy_plugin' in sys.modules)"
    for name in ("one", "two"):
        world.plugin(name, register, isolation="process")
    result = world.python("""
        import plughost
        with plughost.Workbench.open() as wb:
            print(wb.call("one").data, wb.call("two").data)
    """)
    assert result.text == "True True\n"


@in_each_worker
def test_a_server_that_is_killed_is_replaced(world, isolation):
    install(world, "one", isolation=isolation)
    with world.open() as wb:
        worker, server = facts(wb, "one")["pid"], server_of(wb, "one")
        server.kill()
        eventually(lambda: is_gone(worker) and wb.health()["one"]["crashes"])
        assert server_of(wb, "one") != server


def test_the_server_ends_with_a_host_whose_forked_child_lives_on(world):
    install(world, "one")
    result = world.python("""
        import os, plughost, psutil, time
        wb = plughost.Workbench.open()
        wb.call("one_facts")
        family = [one.pid for one in psutil.Process().children(recursive=True)]
        if not (child := os.fork()):
            os.closerange(0, 3)
            time.sleep(60)
            os._exit(0)
        print(child, *family, flush=True)
        os._exit(0)
    """)
    child, *family = map(int, result.stdout.split())
    try:
        assert len(family) == 3
        eventually(lambda: all(map(is_gone, family)))
    finally:
        os.kill(child, 9)
