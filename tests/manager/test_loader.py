import pytest

from plughost import PluginConfig, PluginLoader, PluginRegistry
from support.class_plugins import source, write


@pytest.fixture
def loader(folder):
    return PluginLoader(PluginRegistry(), [str(folder)], PluginConfig(timeout=7))


async def test_discovery_registers_the_plugins_of_each_public_file(loader, folder):
    write(folder / "pair.py", source("jug") + source("cup"))
    for skipped in ("_private.py", ".hidden.py", "notes.txt", "deeper/inner.py"):
        write(folder / skipped, "raise SystemExit")

    assert await loader.discover_all() == ["jug", "cup"]
    jug, cup = loader.registry.all()
    jug.config.enabled = False
    assert (cup.config.timeout, cup.config.enabled, cup.initialized_at) == (7, True, None)
    assert (await loader.discover_all(), loader.errors) == ([], {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("import no_such_package", "No module named 'no_such_package'"),
        ("import sys; sys.exit(3)", "sys.exit(3)"),
        (source("bad").replace("METADATA", "METADATUM"), "needs METADATA"),
        (source("bad").replace("def execute", "def exceute"), "execute"),
        (source("bad", members="def __init__(self): pass"), "super().__init__"),
        (source("bad", members="def __init__(self, pool): pass"), "pool"),
        (source("a"), "'a' is already registered"),
    ],
)
async def test_a_bad_file_is_reported_and_the_others_load(loader, folder, caplog, text, cause):
    write(folder / "a.py", source("a"))
    bad = write(folder / "b.py", text)
    write(folder / "c.py", source("c"))

    assert await loader.discover_all() == ["a", "c"]
    assert list(loader.errors) == [bad]
    assert cause in loader.errors[bad]
    assert cause in caplog.text


async def test_a_missing_directory_is_reported_until_it_exists(loader, folder):
    assert await loader.discover_directory(folder / "absent") == []
    assert "not a directory" in loader.errors[folder / "absent"]

    write(folder / "absent" / "a.py", source("a"))
    assert (await loader.discover_directory(folder / "absent"), loader.errors) == (["a"], {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
async def test_a_file_saved_on_windows_loads(loader, folder, encoding):
    text = source("jug", described="tags=['grès']")
    (folder / "a jug.v2.py").write_text(text, encoding=encoding, newline="\r\n")
    assert await loader.discover_all() == ["jug"]
    assert loader.registry.get("jug").metadata.tags == ["grès"]


async def test_two_directories_may_hold_files_of_the_same_name(loader, folder):
    for name in ("east", "west"):
        write(folder / name / "_shared.py", f"SIDE = {name!r}")
        write(folder / name / "main.py", "from ._shared import SIDE\n" + source(name, "SIDE"))
        assert await loader.discover_directory(folder / name) == [name]
    assert [await one.execute({}, None) for one in loader.registry.all()] == ["east", "west"]


async def test_imported_classes_aliases_and_bases_are_not_registered(loader, folder):
    write(folder / "a.py", "from .m import Mug\n" + source("a") + "Alias = A")
    write(folder / "m.py", source("mug") + "class Base(ToolPlugin): pass")
    write(folder / "z.py", "from .m import Mug")
    assert (await loader.discover_all(), loader.errors) == (["a", "mug"], {})


async def test_a_lazy_file_is_imported_only_when_asked_for(loader, folder):
    marks = "import pathlib; pathlib.Path(__file__).with_suffix('.ran').touch()\n"
    path = write(folder / "heavy.py", marks + source("heavy"))
    loader.register_lazy("heavy", str(path))
    loader.register_lazy("misnamed", path)
    assert await loader.discover_all() == loader.get_changed_files() == []
    assert not (folder / "heavy.ran").exists()

    heavy = loader.load_lazy("heavy")
    assert loader.registry.all() == [heavy] == [loader.load_lazy("heavy")]
    assert loader.load_lazy("misnamed") is loader.load_lazy("unheard_of") is None


async def test_a_manager_initialises_a_lazy_plugin_when_it_is_registered(manager, folder):
    manager.loader.register_lazy("heavy", write(folder / "heavy.py", source("heavy")))
    heavy = manager.loader.load_lazy("heavy")
    assert await manager.register(heavy)
    assert (heavy.status, heavy.cleanups) == ("enabled", 0)


async def test_changed_files_are_found_and_reloaded(loader, folder):
    edited, deleted = write(folder / "a.py", source("a")), write(folder / "b.py", source("b"))
    await loader.discover_all()
    assert loader.get_changed_files() == []

    write(edited, source("renamed"))
    deleted.unlink()
    new = write(folder / "c.py", source("c"))
    assert loader.get_changed_files() == [edited, deleted, new]
    reloaded = [await loader.reload_file(path) for path in loader.get_changed_files()]
    assert reloaded == [["renamed"], [], ["c"]]
    assert (loader.registry.names(), loader.get_changed_files()) == (["renamed", "c"], [])


async def test_discovering_again_neither_hides_an_edit_nor_skips_what_was_removed(loader, folder):
    edited = write(folder / "a.py", source("a"))
    write(folder / "b.py", source("b"))
    await loader.discover_all()
    write(edited, source("a", "2"))
    loader.registry.unregister("b")

    assert await loader.discover_all() == ["b"]
    assert (loader.get_changed_files(), loader.errors) == ([edited], {})


async def test_a_linked_file_is_reloaded_when_its_target_changes(loader, folder):
    target, link = write(folder / "real" / "a.py", source("a", "1")), folder / "a.py"
    link.symlink_to(target)
    await loader.discover_all()
    write(target, source("a", "2"))

    assert loader.get_changed_files() == [link]
    assert (await loader.reload_file(link), loader.get_changed_files()) == (["a"], [])
    assert await loader.registry.get("a").execute({}, None) == 2
