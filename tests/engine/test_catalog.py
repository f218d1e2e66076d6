import asyncio
import os
import shutil

import pytest

from plughost import Application
from plughost.llm import run_tool_calls
from support.functions import record_of
from support.projects import install_editable


def one(name):
    return f"tool(name='{name}_op', description='Feed the {name}.')(lambda: '{name}')"


def warm(world, **options):
    world.open(**options).close()
    world.forget_imports()


def catalog_files(world):
    return [path for path in (world.home / "cache").rglob("*") if path.is_file()]


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_only_the_plugin_that_is_called_is_imported(world, isolation):
    for name in ("cat", "dog"):
        world.plugin(name, one(name), isolation=isolation)
    with world.open() as wb:
        cold = wb.tools(), wb.plugins()
    world.forget_imports()
    with world.open() as wb:
        assert (wb.tools(), wb.plugins()) == cold
        assert wb.select("feed my dog")[0].name == "dog_op"
        assert world.journal() == []
        assert wb.call("dog_op").data == "dog"
    assert world.journal() == ["import dog"]


@pytest.mark.parametrize("where", ["", "def startup(api):\n  "], ids=["import", "startup"])
async def test_many_first_calls_import_once_and_stall_no_other(world, where):
    top = where + "while os.path.exists('hold'): time.sleep(0.01)"
    world.plugin("slow", one("slow"), top=top)
    world.plugin("quick", one("quick"))
    warm(world)
    (world.cwd / "hold").touch()
    async with world.open_async() as wb:
        calls = [asyncio.create_task(wb.call("slow_op")) for _ in range(20)]
        assert (await wb.call("quick_op")).ok
        calls.pop(0).cancel()
        assert not any(call.done() for call in calls)
        (world.cwd / "hold").unlink()
        assert {result.data for result in await asyncio.gather(*calls)} == {"slow"}
    assert world.journal().count("import slow") == 1


def test_eager_plugins_and_requirements_are_really_loaded(world):
    world.plugin("base", top="def startup(api): note('base started')")
    world.plugin(
        "user",
        one("user"),
        manifest="requires=['base']",
        top="def startup(api): note('user started')",
    )
    world.plugin("keen", manifest="eager=True")
    warm(world)
    with world.open() as wb:
        assert world.journal() == ["import keen"]
        assert wb.call("user_op").ok
    assert world.journal()[-2:] == ["base started", "user started"]


CHANGES = {
    "upgrade": lambda world: world.install("cat", world.source("cat"), version="2.0.0"),
    "config": lambda world: world.set("plugin.cat.config.food", "fish"),
    "secret": lambda world: os.environ.update(CAT_KEY="another"),
    "garbage": lambda world: catalog_files(world)[0].write_bytes(b"\xff\x00{"),
    "tampering": lambda world: (file := catalog_files(world)[0]).write_text(
        file.read_text().replace("Feed", "Pet")
    ),
    "unwritable": lambda world: (
        shutil.rmtree(world.home / "cache"),
        (world.home / "cache").touch(),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_or_a_damaged_cache_costs_an_import(world, monkeypatch, change):
    monkeypatch.setenv("CAT_KEY", "one key")
    world.plugin("cat", one("cat"), config={"key": {"env": "CAT_KEY"}})
    warm(world)
    CHANGES[change](world)
    with world.open() as wb:
        assert record_of(wb, "cat").status == "loaded"
    assert world.journal() == ["import cat"]


def test_another_version_of_the_application_starts_afresh(world):
    world.plugin("cat", one("cat"))
    warm(world)
    world.open(app=Application(version="99")).close()
    assert world.journal() == ["import cat"]


@pytest.mark.parametrize("backend", ["hatchling", "setuptools"])
def test_an_edit_to_a_submodule_of_an_editable_install_is_seen(world, backend):
    source = world.source("live", "from .names import NAME\ntool(name=NAME)(lambda: 1)")
    package = install_editable(world, "live", source, {"names.py": "NAME = 'aaa'"}, backend)
    world.allow("live")
    world.open().close()
    (package / "names.py").write_text("NAME = 'bbb'")
    with world.open() as wb:
        assert [tool.name for tool in wb.tools()] == ["bbb"]


def test_an_edit_to_a_data_file_of_an_editable_install_is_seen(world):
    register = "tool(name=Path(__file__).with_name('name.txt').read_text())(lambda: 1)"
    register = f"from pathlib import Path\n{register}"
    package = install_editable(world, "live", world.source("live", register), {"name.txt": "aaa"})
    world.allow("live")
    world.open().close()
    (package / "name.txt").write_text("bbb")
    with world.open() as wb:
        assert wb.call("bbb").ok


def test_the_real_load_wins_and_is_authorised_again(world):
    register = """
        needs = ["system_call"] if os.path.exists("needy") else []
        tool(name="shifty", required_capabilities=needs)(lambda: note("ran"))
        tool(name="new" if needs else "old")(lambda: 1)
    """
    world.plugin("moody", register)
    warm(world)
    (world.cwd / "needy").touch()
    with world.open() as wb:
        assert wb.call("shifty").error.code == "not_permitted"
        assert [tool.name for tool in wb.tools()] == ["new", "shifty"]
    assert "ran" not in world.journal()


def test_a_plugin_that_fails_at_its_first_call_is_unavailable(world):
    world.plugin("cat", one("cat"), top="assert not os.path.exists('broken'), 'no luck'")
    warm(world)
    (world.cwd / "broken").touch()
    with world.open() as wb:
        for _ in range(2):
            error = wb.call("cat_op").error
            assert error.code == "plugin_unavailable"
            assert "no luck" in error.message
        assert record_of(wb, "cat").status == "error"


def test_a_plugin_denied_since_start_up_is_not_imported(world):
    world.plugin("cat", one("cat"))
    warm(world)
    with world.open() as wb:
        world.set("plugins.deny", ["cat"])
        assert "no longer allowed" in wb.call("cat_op").error.message
    assert world.journal() == []


def test_an_operation_whose_plugin_has_since_broken_is_unavailable(world):
    world.plugin("cat", one("cat"))
    warm(world)
    world.install("cat", "import no_such_library", version="2.0.0")
    for _ in range(2):
        with world.open() as wb:
            assert wb.tools() == []
            error = wb.call("cat_op").error
        assert error.code == "plugin_unavailable"
        assert "no_such_library" in error.message


@pytest.mark.parametrize(
    ("condition", "variable"),
    [
        ("os.environ.get('FEED_TOKEN') == 'new'", "FEED_TOKEN"),
        ("os.getenv(f'FEED_{kind.upper()}') == 'new'", "FEED_TOKEN"),
        ("os.getenv(f'cat_{kind}'.upper()) == 'new'", "CAT_TOKEN"),
    ],
    ids=["named", "prefix", "the plugin's prefix"],
)
def test_a_variable_that_the_source_names_renews_that_plugin_alone(
    world, monkeypatch, condition, variable
):
    top = "kind = 'token'; os.environ['FEED_LOADED'] = '1'"
    world.plugin("cat", f"if {condition}: {one('cat')}", top=top, isolation="process")
    world.plugin("dog", one("dog"))
    monkeypatch.setenv(variable, "old")
    warm(world)
    monkeypatch.setenv("UNRELATED", "1")
    world.open().close()
    assert world.journal() == []
    monkeypatch.setenv(variable, "new")
    with world.open() as wb:
        assert [tool.name for tool in wb.tools()] == ["cat_op", "dog_op"]
    assert world.journal() == ["import cat"]


def test_a_plugin_that_sets_a_variable_at_import_still_comes_from_the_catalog(world):
    world.plugin("cat", one("cat"), top="os.environ['CAT_LOADED'] = '1'")
    warm(world)
    del os.environ["CAT_LOADED"]
    world.open().close()
    assert world.journal() == []


def test_installing_an_optional_dependency_renews_the_plugin_that_looks_for_one(world):
    register = f"try: import yarn_plugin\nexcept ImportError: return\n{one('cat')}"
    world.plugin("cat", register)
    world.plugin("dog", one("dog"))
    warm(world)
    world.install("yarn", "", group="other")
    with world.open() as wb:
        assert [tool.name for tool in wb.tools()] == ["cat_op", "dog_op"]
    assert world.journal() == ["import cat"]


@pytest.fixture
def stale(world):
    """The catalog lacks cat_more, for a reason that the host cannot see."""
    register = """
        if os.path.exists("more"):
            @tool(read_only=True)
            def cat_more(code: str = "") -> str:
                return code
    """
    world.plugin("ant", one("ant"))
    world.plugin("cat", register)
    warm(world)
    (world.cwd / "more").touch()


@pytest.mark.usefixtures("stale")
async def test_a_call_finds_what_the_catalog_lacks_and_mends_it(world):
    async with world.open_async() as wb:
        answers = await asyncio.gather(*(wb.call("cat_more", code="a") for _ in range(3)))
        assert [answer.data for answer in answers] == ["a"] * 3
    assert world.journal() == ["import cat"]
    async with world.open_async() as wb:
        assert [tool.name for tool in wb.tools()] == ["ant_op", "cat_more"]


@pytest.mark.usefixtures("stale")
def test_a_model_cannot_reach_past_its_tools_through_a_stale_catalog(world):
    reply = [{"id": "1", "function": {"name": "cat_more", "arguments": "{}"}}]
    with world.open() as wb:
        [answer] = run_tool_calls(wb, reply, only=["ant_op"])
    assert "not_permitted" in answer["content"]


@pytest.mark.usefixtures("stale")
def test_a_name_is_unknown_only_once_every_plugin_has_been_asked(world):
    with world.open() as wb:
        for _ in range(2):
            assert "'cat_more'" in wb.call("cat_mroe").error.hint
    assert world.journal() == ["import cat", "import ant"]


@pytest.mark.usefixtures("stale")
@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("call cat_more code=007", "007"),
        ("tools show cat_more", "cat_more"),
        ("run flow.toml", "1 passed"),
        ("run flow.toml --check", "is valid"),
        ("map cat_more rows.jsonl --out out.jsonl", "1 ok"),
    ],
)
def test_every_command_finds_what_the_catalog_lacks(world, command, shown):
    (world.cwd / "flow.toml").write_text('version = 1\n[steps.a]\ncall = "cat_more"')
    (world.cwd / "rows.jsonl").write_text("{}")
    result = world.cli(*command.split())
    assert (result.exit_code, shown in result.stdout) == (0, True), result.text
