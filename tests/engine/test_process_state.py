"""Plugins that count on their thread, or that change what belongs to the whole process."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from plughost import Application, FunctionToolSource, Session, Workbench
from support.functions import record_of, serving
from support.modes import in_each_worker, in_every_mode

SETS_HANDLER = """
    from signal import SIGTERM, getsignal, signal
    def on_term(number, frame): ...
    def set_handler(api=None): signal(SIGTERM, on_term)
"""
ASK = "tool(name='is_set')(lambda: getsignal(SIGTERM) is on_term)"
IN_A_PROCESS = "plughost plugins allow keen --isolation process"


@pytest.fixture(autouse=True)
def _signals_put_back():
    handler, function = signal.getsignal(signal.SIGTERM), signal.signal
    yield
    assert signal.signal is function
    signal.signal(signal.SIGTERM, handler)


def keen(world, when="import", **settings):
    top = {"import": "set_handler()", "startup": "startup = set_handler"}.get(when, "")
    register = f"{'set_handler()' if when == 'register' else ''}\n{ASK}"
    world.plugin("keen", register, top=f"{SETS_HANDLER}    {top}", **settings)


@in_every_mode
@pytest.mark.parametrize("when", ["import", "register", "startup"])
def test_a_plugin_may_set_a_signal_handler_while_it_loads(world, isolation, when):
    keen(world, when, isolation=isolation)
    with world.open() as wb:
        assert wb.call("is_set").unwrap() is True
    assert world.journal() in (["import keen"], [])


async def test_also_at_its_first_call_on_the_main_threads_loop(world):
    keen(world)
    world.open().close()
    world.forget_imports()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    async with world.open_async() as wb:
        assert (await wb.call("is_set")).unwrap() is True
    assert world.journal() == ["import keen"]


@pytest.mark.parametrize("handler", ["lambda *_: note('heard')", "signal.SIG_IGN"])
def test_a_plugin_cannot_keep_a_command_from_stopping(world, handler):
    top = f"import signal\nsignal.signal(signal.SIGTERM, {handler})\n"
    top += "from plughost._engine.base.signals import signal_this_process as signal_self"
    register = "tool(name='wait')(lambda: (signal_self(signal.SIGTERM), time.sleep(60)))"
    world.plugin("keen", register, top=top)
    assert world.cli("call", "wait").exit_code == 143
    assert ("heard" in world.journal()) is ("heard" in handler)


@pytest.mark.parametrize("before", [signal.default_int_handler, signal.SIG_DFL, signal.SIG_IGN])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_handler_that_is_put_back_leaves_no_trace(world, before, depth):
    top = f"""
        from signal import SIGTERM, signal
        for replaced in [signal(SIGTERM, own) for own in (print, max)[:{depth}]][::-1]:
            signal(SIGTERM, replaced)
    """
    world.plugin("keen", top=top)
    signal.signal(signal.SIGTERM, before)
    with world.open() as wb:
        assert record_of(wb, "keen").status == "loaded"
    assert signal.getsignal(signal.SIGTERM) is before


def test_without_the_main_thread_the_hint_is_a_process_of_its_own(world):
    keen(world)
    with ThreadPoolExecutor() as elsewhere:
        with elsewhere.submit(world.open).result() as wb:
            assert record_of(wb, "keen").hint.endswith(IN_A_PROCESS)
        world.allow("keen", isolation="process")
        with elsewhere.submit(world.open).result() as wb:
            assert wb.call("is_set").unwrap() is True


@in_each_worker
def test_a_worker_imports_as_a_script_would(world, isolation):
    top = """
        import threading
        on_main = threading.current_thread() is threading.main_thread()
        slept = asyncio.run(asyncio.sleep(0, "slept"))
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        asyncio.get_event_loop().close()
    """
    world.plugin(
        "script", "tool(name='how')(lambda: [on_main, slept])", top=top, isolation=isolation
    )
    with world.open() as wb:
        assert wb.call("how").unwrap() == [True, "slept"]


def test_an_import_that_wants_its_threads_event_loop_is_sent_to_a_process(world):
    world.plugin("keen", top="asyncio.get_event_loop()")
    with world.open() as wb:
        assert record_of(wb, "keen").hint.endswith(IN_A_PROCESS)


def test_a_handler_that_sets_one_is_told_where_it_may():
    def alarm():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    with serving(alarm) as wb:
        assert "at the top of the plugin's module" in wb.call("alarm").error.hint


@in_every_mode
def test_a_kept_sqlite_connection_fails_with_the_cure(world, isolation):
    register = """
        import sqlite3
        global kept
        kept = sqlite3.connect(":memory:")
        @tool
        def ask():
            try:
                kept.execute("select 1")
            except sqlite3.Error as error:
                raise LookupError("as an ORM would") from error
    """
    top = "async def shutdown(api): kept.close()"
    world.plugin("books", register, top=top, isolation=isolation)
    with world.open() as wb:
        hint = wb.call("ask").error.hint
    assert "different threads" in hint
    assert hint.endswith("check_same_thread=False, and hold a threading.Lock while using it.")


def test_so_does_one_from_open_session(tmp_path):
    source, connection = FunctionToolSource(), sqlite3.connect(":memory:")

    @source.tool
    def ask(session: Session):
        session.execute("select 1")

    app = Application("books", open_session=lambda path: connection, sources=[source])
    with Workbench.open(app=app, home=tmp_path) as wb:
        assert "open_session" in wb.call("ask").error.hint
    connection.close()


@pytest.fixture
def wanderer(world):
    register = "tool(name='echo', read_only=True)(lambda text='': text)"
    world.plugin("away", register, top="os.chdir(os.path.dirname(__file__))")


@pytest.mark.usefixtures("wanderer")
@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("call echo --args @in.jsonl", None),
        ("map echo in.jsonl --out out.jsonl", "out.jsonl"),
        ("run flow.toml --junit out/report.xml", "out/report.xml"),
        ("tools stubs --out client.py", "client.py"),
    ],
)
def test_the_users_paths_are_fixed_before_a_plugin_changes_folder(world, command, written):
    (world.cwd / "in.jsonl").write_text('{"text": "hello"}')
    (world.cwd / "flow.toml").write_text('version = 1\n[steps.a]\ncall = "echo"')
    result = world.cli(*command.split())
    assert result.exit_code == 0, result.text
    assert (world.cwd / written).is_file() if written else result.stdout == "hello\n"
    assert "plughost plugins allow away --isolation process" in result.stderr


@pytest.mark.usefixtures("wanderer")
def test_a_worker_starts_in_the_users_folder(world):
    world.plugin("boxed", "tool(name='where')(lambda: os.getcwd())", isolation="process")
    with world.open() as wb:
        assert wb.call("where").data == str(world.cwd)
