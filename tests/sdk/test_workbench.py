import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from plughost import AsyncWorkbench, FunctionToolSource, Workbench
from support.functions import serving
from support.modes import in_every_mode
from support.systems import needs_fork


def test_importing_the_package_loads_no_third_party_module(world):
    result = world.python("""
        import sys
        before = set(sys.modules)
        import plughost
        new = {name.partition(".")[0] for name in sys.modules.keys() - before}
        print(sorted(new - sys.stdlib_module_names))
    """)
    assert result.text == "['plughost']\n"


def test_calls_from_many_threads_share_one_living_loop():
    async def where(n: int):
        await asyncio.sleep(0)
        return [n, id(asyncio.get_running_loop())]

    with serving(where) as wb, ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: wb.call("where", n=n).data, range(200)))
    assert [n for n, _ in results] == list(range(200))
    assert len({loop for _, loop in results}) == 1


async def test_the_sync_workbench_works_inside_a_running_loop():
    with serving(lambda: "hello", name="greet") as wb:
        assert wb.call("greet").data == "hello"


def test_a_handler_can_call_back_only_if_that_cannot_deadlock():
    def inner():
        return 1

    def from_a_thread():
        return wb.call("inner").data

    async def from_the_loop():
        return wb.call("inner").data

    with serving(inner, from_a_thread, from_the_loop) as wb:
        assert wb.call("from_a_thread").data == 1
        assert "wait for itself" in wb.call("from_the_loop").error.message


def test_a_closed_workbench_still_answers_with_an_envelope():
    with serving(lambda: 1, name="one") as wb:
        pass
    wb.close()
    assert wb.call("one").error.code == "plugin_unavailable"


def test_the_session_holds_the_open_document(world):
    register = """
        @tool
        def document():
            session = api.core.session
            session.require_loaded()
            return [session.name, session.path.read_text(), session.dirty]
    """
    world.plugin("reader", register)
    (world.cwd / "a.txt").write_text("A")
    with world.open("a.txt") as with_one, world.open() as with_none:
        result = with_one.call("document")
        assert (result.data, result.meta["session"]) == (["a.txt", "A", False], "a.txt")
        assert "--open" in with_none.call("document").error.hint
    with pytest.raises(FileNotFoundError, match=r"absent\.txt"):
        Workbench.open("absent.txt")


def test_home_overrules_the_environment(world, tmp_path):
    world.plugin("here")
    with world.open(home=tmp_path / "other") as wb:
        assert [record.status for record in wb.plugins()] == ["disabled"]


async def test_open_can_be_awaited():
    source = FunctionToolSource()
    source.tool(name="one")(lambda: 1)
    wb = await AsyncWorkbench.open(sources=[source])
    assert (await wb.call("one")).data == 1
    await wb.close()


def test_sources_merge_and_hold_only_what_they_are_granted():
    first, second, trusted = (
        FunctionToolSource(),
        FunctionToolSource(),
        FunctionToolSource("own", grant=["llm_call"]),
    )
    for source, name in ((first, "a"), (second, "b"), (trusted, "c")):
        source.tool(name, required_capabilities=["llm_call"])(lambda: 1)
    with Workbench.open(sources=[first, second, trusted]) as wb:
        assert {tool.name: tool.permitted for tool in wb.tools()} == {
            "a": False,
            "b": False,
            "c": True,
        }
    second.tool("a")(lambda: 2)
    with pytest.raises(ValueError, match="Two sources"):
        Workbench.open(sources=[first, second])


def test_changing_a_listed_schema_changes_no_check():
    def take(points: list[dict[str, int]]): ...

    with serving(take) as wb:
        wb.tools()[0].input_schema["properties"].clear()
        assert wb.call("take", points=[]).ok


@needs_fork
def test_after_a_fork_it_refuses_and_does_not_hang(world):
    result = world.python("""
        import os, plughost, warnings
        warnings.simplefilter("ignore")
        wb = plughost.Workbench.open()
        os.wait() if os.fork() else wb.call("anything")
    """)
    assert "does not survive a fork" in result.stderr


async def test_a_workbench_that_was_never_started_says_so():
    assert "async with" in (await AsyncWorkbench.open().call("anything")).error.hint


def test_common_slips_get_the_right_way_in_their_message(caplog):
    for slip, advice in (
        (lambda: Workbench("tower.ifc"), r"Workbench\.open"),
        (lambda: Workbench.open(app="acme"), r"Application\('acme'\)"),
        (lambda: Workbench.open(sources=FunctionToolSource()), "is a list"),
    ):
        with pytest.raises(TypeError, match=advice):
            slip()
    with Workbench.open() as wb:
        with pytest.raises(TypeError, match="for each row"):
            wb.map("op", {"a": 1})
        assert wb.call(None).error.code == "unknown_operation"
        wb.on("plugin.execute", print)
    assert "Did you mean 'plugin.executed'?" in caplog.text


@in_every_mode
@needs_fork
def test_a_forked_child_can_open_a_workbench_of_its_own(world, isolation):
    world.plugin("any", "tool('installed')(lambda: 1)", isolation=isolation)
    result = world.python("""
        import multiprocessing
        from plughost import FunctionToolSource, Workbench

        source = FunctionToolSource()
        source.tool("own")(lambda: 2)

        def use():
            with Workbench.open(sources=[source]) as wb:
                return wb.call("installed").data + wb.call("own").data

        use()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(use).get(60))
    """)
    assert result.stdout == "3\n", result.text
