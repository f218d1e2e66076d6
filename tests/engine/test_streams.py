"""Handlers that are generators, which behave the same in every isolation mode."""

import asyncio
import contextvars
import functools
import gc
import itertools
import threading
import time
import tracemalloc
from collections.abc import AsyncIterable, Iterator
from contextlib import aclosing

import pytest

from plughost import Application, ExecutionContext, File, FunctionToolSource
from plughost._engine.model.files import files_in
from support.functions import serving
from support.modes import in_each_worker, in_every_mode
from support.world import eventually

of_both_kinds = pytest.mark.parametrize("kind", ["sync", "async"])

TOP = """
    import itertools, threading
    from collections.abc import AsyncIterator, Iterator
"""
STREAMS = """
    made, closed = [0], []

    def mark(name):
        closed.append(name)
        (api.data_dir / name).write_text("closed")

    @tool()
    def count_sync(to: int = -1, then: str = "", size: int = 0) -> Iterator[int | str]:
        try:
            for number in itertools.count() if to < 0 else range(to):
                made[0] += 1
                yield "x" * size or number
            if then == "raise":
                raise ValueError("the tape ran out")
            if then == "exit":
                os._exit(7)
            if then == "misfit":
                yield {}
            if then == "fail":
                yield api.failure("empty", "There is no more.")
            while then == "wait":
                time.sleep(0.01)
        finally:
            mark("sync")

    @tool()
    async def count_async(to: int = -1, then: str = "", size: int = 0) -> AsyncIterator[int | str]:
        try:
            for number in itertools.count() if to < 0 else range(to):
                made[0] += 1
                yield "x" * size or number
            if then == "raise":
                raise ValueError("the tape ran out")
            if then == "exit":
                os._exit(7)
            if then == "misfit":
                yield {}
            if then == "fail":
                yield api.failure("empty", "There is no more.")
            if then == "wait":
                await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.01)
            mark("async")

    @tool()
    def state() -> dict:
        return {"made": made[0], "closed": closed, "pid": os.getpid()}

    @tool()
    def threads() -> Iterator[int]:
        try:
            for _ in range(2000):
                yield threading.get_ident()
        finally:
            closed.append(threading.get_ident())

    @tool()
    def pages() -> Iterator[dict[str, File]]:
        for number in range(3):
            yield {"scan": File(bytes([number, 0, 255]), name=f"{number}.png")}

    @tool()
    def slow(pause: float) -> Iterator[int]:
        for number in range(6):
            time.sleep(pause)
            yield number

    @tool()
    def relay() -> Iterator[list]:
        yield api.call("letters").unwrap()
"""


@pytest.fixture
def installed(world, isolation):
    world.plugin("streams", STREAMS, top=TOP, isolation=isolation)
    world.set("limits.output_bytes", 200_000)
    return world


@pytest.fixture
def wb(installed):
    services = FunctionToolSource("services")

    @services.tool(required_capabilities=[])
    def letters() -> Iterator[str]:
        yield from "ab"

    with installed.open(app=Application(services=[services])) as workbench:
        yield workbench


def state(wb):
    return wb.call("state").unwrap()


def has_closed(world, kind):
    return any(world.home.rglob(kind))


def outcomes(envelopes):
    return [envelope.data if envelope.ok else envelope.error.code for envelope in envelopes]


def settled(wb):
    """How many items have been made, once the generator has stopped to wait."""
    last = -1
    while last != (last := state(wb)["made"]):
        time.sleep(0.15)
    return last


@in_every_mode
def test_items_come_one_by_one_or_as_a_list(wb):
    for name in ("count_sync", "count_async"):
        items = list(wb.stream(name, {"to": 3000}))
        assert outcomes(items) == [item.meta["item"] for item in items] == list(range(3000))
        assert len({item.meta["correlation_id"] for item in items}) == 1
        assert wb.call(name, to=3000).data == list(range(3000))
        assert (list(wb.stream(name, {"to": 0})), wb.call(name, to=0).data) == ([], [])
        assert outcomes(wb.stream(name, {"to": "many"})) == ["invalid_arguments"]

    [ordinary] = wb.stream("state")
    assert (ordinary.ok, "item" in ordinary.meta) == (True, False)
    assert outcomes(wb.stream("nothing")) == ["unknown_operation"]
    assert outcomes(wb.stream("relay")) == [["a", "b"]]

    scans = [File(bytes([number, 0, 255]), name=f"{number}.png") for number in range(3)]
    assert [file for item in wb.stream("pages") for file in files_in(item)] == scans
    assert files_in(wb.call("pages")) == scans


@in_every_mode
def test_a_failure_comes_after_the_items(wb):
    endings = {"raise": "plugin_error", "misfit": "invalid_output", "fail": "empty"}
    for name, (then, code) in itertools.product(("count_sync", "count_async"), endings.items()):
        assert outcomes(wb.stream(name, {"to": 700, "then": then})) == [*range(700), code]
        assert wb.call(name, to=2, then=then).error.code == code
    assert len(state(wb)["closed"]) == 12
    *_, last = wb.stream("count_sync", {"to": 1, "then": "raise"})
    assert "the tape ran out" in last.error.message
    assert "was item 2" in wb.call("count_sync", to=2, then="misfit").error.message


@in_each_worker
@of_both_kinds
def test_a_crash_comes_after_the_items_with_its_cause(wb, kind):
    *items, last = wb.stream(f"count_{kind}", {"to": 1500, "then": "exit"})
    assert outcomes(items) == list(range(1500))
    assert (last.error.code, "7" in last.error.message) == ("plugin_unavailable", True)
    assert outcomes(wb.stream(f"count_{kind}", {"to": 1})) == [0]


@in_every_mode
@of_both_kinds
def test_a_slow_reader_holds_the_producer_back_and_leaving_closes_it(wb, kind):
    for read, _ in enumerate(wb.stream(f"count_{kind}"), 1):
        if read in (1, 257, 3000):
            assert read <= settled(wb) <= read + 1000
        if read == 3000:
            break
    assert state(wb)["closed"] == [kind]


@in_every_mode
def test_large_items_are_held_back_by_their_size(wb):
    items = wb.stream("count_sync", {"size": 150_000})
    next(items)
    assert settled(wb) < 40


@in_every_mode
def test_the_limit_is_for_each_item_or_for_the_whole_list(wb):
    assert len(list(wb.stream("count_sync", {"to": 5, "size": 150_000}))) == 5
    assert outcomes(wb.stream("count_sync", {"size": 200_000})) == ["output_too_large"]
    for name in ("count_sync", "count_async"):
        endless = wb.call(name).error
        assert (endless.code, "limits.output_bytes" in endless.hint) == ("output_too_large", True)
    eventually(lambda: len(state(wb)["closed"]) == 4)


@in_every_mode
@of_both_kinds
def test_a_timeout_closes_the_generator_and_spares_its_worker(wb, kind):
    name, arguments, before = f"count_{kind}", {"to": 2, "then": "wait"}, state(wb)
    assert outcomes(wb.stream(name, arguments, timeout=0.5)) == [0, 1, "timeout"]
    eventually(lambda: state(wb)["closed"] == [kind])
    error = wb.invoke(name, arguments, timeout=0.3).error
    assert (error.code, "--stream" in error.hint) == ("timeout", True)
    eventually(lambda: state(wb)["closed"] == [kind, kind])
    assert state(wb)["pid"] == before["pid"]


@in_every_mode
def test_the_timeout_is_for_each_wait_and_not_for_the_reader(wb):
    state(wb)
    assert outcomes(wb.stream("slow", {"pause": 0.2}, timeout=0.8)) == list(range(6))
    assert wb.invoke("slow", {"pause": 0.2}, timeout=0.8).error.code == "timeout"

    items = wb.stream("count_sync", {"to": 2000}, timeout=0.5)
    next(items)
    time.sleep(0.8)
    assert outcomes(items) == list(range(1, 2000))


@in_every_mode
def test_a_sync_generator_has_one_thread_for_its_life(wb):
    threads = set(outcomes(itertools.islice(wb.stream("threads"), 1200)))
    assert [threads] == [set(eventually(lambda: state(wb)["closed"]))]


@in_every_mode
@of_both_kinds
async def test_cancelling_the_reader_closes_the_generator(installed, kind):
    async with installed.open_async() as wb:
        began = asyncio.Event()

        async def read():
            async for _ in wb.stream(f"count_{kind}", {"to": 1, "then": "wait"}):
                began.set()

        reader = asyncio.create_task(read())
        await began.wait()
        reader.cancel()
        with pytest.raises(asyncio.CancelledError):
            await reader
        assert (await wb.call("state")).data["closed"] == [kind]

        async with aclosing(wb.stream(f"count_{kind}")) as items:
            await anext(items)
        assert (await wb.call("state")).data["closed"] == [kind, kind]


@in_every_mode
@of_both_kinds
def test_a_forgotten_stream_does_not_block_shutdown(installed, kind):
    with installed.open() as wb:
        items = wb.stream(f"count_{kind}")
        next(items)
    assert has_closed(installed, kind)
    assert outcomes(items)[-1] == "plugin_unavailable"


@in_every_mode
@of_both_kinds
def test_a_forgotten_stream_does_not_block_a_reload(installed, wb, kind):
    items = wb.stream(f"count_{kind}")
    next(items)
    installed.plugin("streams", STREAMS + "    # edited", top=TOP)
    wb.reload()
    eventually(lambda: has_closed(installed, kind))
    *rest, last = items
    assert outcomes(rest) == list(range(1, len(rest) + 1))
    assert "was reloaded or stopped" in last.error.message
    assert outcomes(wb.stream(f"count_{kind}", {"to": 1})) == [0]


@in_every_mode
def test_a_program_may_end_in_the_middle_of_a_stream(installed):
    done = installed.python("""
        from plughost import Workbench
        wb = Workbench.open()
        items = wb.stream("count_sync")
        print(next(items).data)
    """)
    assert (done.exit_code, done.stdout.strip(), done.stderr) == (0, "0", "")
    assert has_closed(installed, "sync")


@in_every_mode
def test_a_clean_up_that_has_begun_is_not_cut_short(world, isolation):
    register = """
        from contextlib import asynccontextmanager

        @tool()
        def in_thread():
            try:
                yield 1
            finally:
                time.sleep(0.6)
                (api.data_dir / "in_thread").touch()

        async def inner():
            try:
                yield 1
            finally:
                await asyncio.sleep(0.6)
                (api.data_dir / "nested").touch()

        @tool()
        async def nested():
            async for item in inner():
                yield item

        @asynccontextmanager
        async def connection():
            yield
            await asyncio.sleep(0.6)
            (api.data_dir / "managed").touch()

        @tool()
        async def managed():
            async with connection():
                yield 1
    """
    world.plugin("careful", register, isolation=isolation)
    with world.open() as wb:
        for name in ("in_thread", "nested", "managed"):
            assert next(wb.stream(name)).ok
            eventually(lambda name=name: has_closed(world, name))


def test_a_generator_is_not_interrupted_within_a_library():
    lock, closed = threading.Lock(), threading.Event()
    library = {"__name__": "library", "lock": lock, "time": time}
    exec("def write(): lock.acquire(); time.sleep(0.5); lock.release()", library)

    def tail() -> Iterator[int]:
        try:
            yield 1
            while True:
                library["write"]()
                time.sleep(0.3)
        finally:
            closed.set()

    with serving(tail) as wb:
        assert next(wb.stream("tail")).ok
        assert closed.wait(20)
    assert not lock.locked()


def test_leaving_spares_a_worker_whose_next_item_is_slow(world, monkeypatch):
    monkeypatch.setattr("plughost._engine.runtimes.worker.link.CLOSING_SECONDS", 0.1)
    world.plugin("streams", STREAMS, top=TOP, isolation="process")
    with world.open() as wb:
        before = state(wb)["pid"]
        assert next(wb.stream("slow", {"pause": 1})).ok
        assert state(wb)["pid"] == before


def test_a_reload_lets_a_steady_reader_finish(world):
    world.plugin("streams", STREAMS, top=TOP)
    with world.open() as wb:
        reloading = threading.Thread(target=wb.reload)
        for item in wb.stream("count_sync", {"to": 600}):
            if item.unwrap() == 0:
                world.plugin("streams", STREAMS + "    # edited", top=TOP)
                reloading.start()
            time.sleep(0.003 if item.data < 256 else 0)
        reloading.join()
    assert item.data == 599


@in_every_mode
def test_a_clean_up_that_fails_is_logged(world, isolation, caplog):
    register = """
        @tool()
        def in_thread(key: str):
            try:
                while True: yield 1
            finally:
                raise OSError(key)

        @tool()
        async def on_loop(key: str):
            try:
                yield 1
                await asyncio.sleep(60)
            finally:
                raise OSError(key)
    """
    world.plugin("leaky", register, isolation=isolation)
    with world.open() as wb:
        for name in ("in_thread", "on_loop"):
            assert next(wb.stream(name, {"key": "hunter2"})).ok
        eventually(lambda: caplog.text.count("failed as it was closed: OSError") == 2)
    assert "hunter2" not in caplog.text


@in_every_mode
def test_a_generator_that_is_stuck_holds_up_neither_its_reader_nor_shutdown(world, isolation):
    register = """
        @tool()
        def stuck():
            yield 1
            time.sleep(600)
    """
    world.plugin("stuck", register, isolation=isolation)
    done = world.python("""
        import logging
        from plughost import Workbench
        logging.basicConfig()
        with Workbench.open() as wb:
            print([item.ok for item in wb.stream("stuck", timeout=1)], next(wb.stream("stuck")).ok)
    """)
    assert (done.exit_code, done.stdout.strip()) == (0, "[True, False] True")
    assert ("The generator 'stuck' did not end" in done.stderr) is (isolation != "none")


@in_every_mode
def test_a_stream_is_one_call_in_health_and_in_the_audit_log(world, isolation):
    register = """
        @tool(read_only=False)
        def export(to: int):
            yield from range(to)
    """
    world.plugin("exports", register, isolation=isolation)
    with world.open() as wb:
        assert len(list(wb.stream("export", {"to": 2000}))) == 2000
        for _ in wb.stream("export", {"to": 5000}):
            break
        health = wb.health()["exports"]
    assert (health["calls"], health["failures"]) == (2, 0)
    calls = [entry for entry in world.audit() if entry["event"] == "call"]
    assert [entry.get("code") for entry in calls] == [None, "outcome_unknown"]


def test_a_stream_is_not_cached_nor_retried_after_its_first_item():
    runs = []

    def flaky(fail_after: int) -> Iterator[int]:
        runs.append(fail_after)
        yield from range(fail_after if len(runs) == 1 else 2)
        if len(runs) == 1:
            raise ConnectionError("dropped")

    with serving(flaky, read_only=True, retries=2, cache_ttl=60) as wb:
        assert outcomes(wb.stream("flaky", {"fail_after": 0})) == [0, 1]
        assert outcomes(wb.stream("flaky", {"fail_after": 0})) == [0, 1]
        assert wb.call("flaky", fail_after=0).data == wb.call("flaky", fail_after=0).data == [0, 1]
        assert len(runs) == 5

        runs.clear()
        assert outcomes(wb.stream("flaky", {"fail_after": 1})) == [0, "plugin_error"]
        assert len(runs) == 1


def test_a_stream_needs_its_confirmation():
    def purge() -> Iterator[str]:
        yield "gone"

    with serving(purge, confirm=True) as wb:
        assert outcomes(wb.stream("purge")) == ["needs_confirmation"]
        assert outcomes(wb.stream("purge", confirmed=True)) == ["gone"]


def test_collecting_reports_the_count_unless_the_handler_reports_for_itself():
    def count(own: bool, context: ExecutionContext) -> Iterator[int]:
        for number in range(3):
            if own:
                context.report_progress(number, 3, "own")
            yield number
            time.sleep(0.02)

    with serving(count) as wb:
        for own, last in ((False, (3.0, None, "3 so far")), (True, (2, 3, "own"))):
            reports = []
            context = ExecutionContext(on_progress=lambda *one, to=reports: to.append(one))
            assert wb.invoke("count", {"own": own}, context=context).data == [0, 1, 2]
            assert reports[-1] == last


def test_memory_stays_flat():
    def count(to: int) -> Iterator[int]:
        yield from range(to)

    def peak(items):
        gc.collect()
        tracemalloc.start()
        try:
            assert sum(1 for _ in wb.stream("count", {"to": items})) == items
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with serving(count) as wb:
        peak(10)
        assert peak(20_000) < 2_000_000


def test_a_generator_keeps_its_context_variables():
    depth = contextvars.ContextVar("depth")

    async def nested():
        token = depth.set(1)
        try:
            for _ in range(2000):
                yield depth.get()
        finally:
            depth.reset(token)

    with serving(nested) as wb:
        assert set(outcomes(wb.stream("nested"))) == {1}


def test_what_counts_as_a_generator():
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    def listed(function):
        @functools.wraps(function)
        def wrapper():
            return list(function())

        return wrapper

    @logged
    def decorated():
        yield 1

    @listed
    def consumed():
        yield 1

    def returned() -> Iterator[int]:
        return iter([1])

    class Pages:
        async def __aiter__(self):
            yield 1

    def paged() -> AsyncIterable[int]:
        return Pages()

    with serving(decorated, returned, consumed, paged) as wb:
        for name in ("decorated", "returned", "consumed", "paged"):
            assert (outcomes(wb.stream(name)), wb.call(name).data) == ([1], [1])
        tool = next(tool for tool in wb.tools() if tool.name == "returned")
    assert (tool.streams, tool.output_schema["items"]) == (True, {"type": "integer"})


def test_a_list_is_taken_apart_only_where_an_iterator_was_promised():
    scans = [File(b"a"), File(b"b")]

    def promised() -> Iterator[File]:
        return scans

    def whole() -> list[File]:
        return scans

    with serving(promised, whole) as wb:
        assert [files_in(item) for item in wb.stream("promised")] == [[scans[0]], [scans[1]]]
        assert [files_in(item) for item in wb.stream("whole")] == [scans]


def test_data_model_is_an_items_type_only_where_the_handler_yields():
    def whole() -> Iterator[int]:
        return [1, 2]

    def pairs():
        yield [1, 2]

    with serving(whole, pairs, data_model=list[int]) as wb:
        assert (wb.call("whole").data, wb.call("pairs").data) == ([1, 2], [[1, 2]])


def test_an_inline_generator_runs_on_the_loop():
    def where() -> Iterator[str]:
        yield threading.current_thread().name

    async def loop() -> str:
        return threading.current_thread().name

    with serving(where, loop, inline=True) as wb:
        assert outcomes(wb.stream("where")) == [wb.call("loop").data]


def test_a_generator_must_be_annotated_as_one():
    def count() -> int:
        yield 1

    with pytest.raises(ValueError, match=r"must be Iterator\[…\]"):
        FunctionToolSource().tool()(count)


FORGER = """
    import gc
    from plughost._engine.runtimes.worker.messages import Item
    from plughost._engine.runtimes.worker.serving import Worker

    @tool()
    def forge(payload: str, times: int = 1):
        [worker] = [one for one in gc.get_objects() if type(one) is Worker]
        for _ in range(times):
            worker.send(max(worker._outlets), Item(payload.encode()))
        yield "honest"
"""


def test_a_worker_that_runs_too_far_ahead_is_ended(world):
    world.plugin("forger", FORGER, isolation="process")
    with world.open() as wb:
        items = wb.stream("forge", {"payload": "1", "times": 100_000})
        next(items)
        eventually(lambda: wb.health()["forger"]["crashes"])
        *rest, last = items
    assert len(rest) < 1000
    assert "an item that nobody asked for" in last.error.message


def test_a_forged_item_fails_its_call_and_no_other(world):
    world.plugin("forger", FORGER, isolation="process")
    forgeries = [
        "",
        "1,2",
        "1],[2",
        "null\0",
        'null\0[[[],"a","text/plain",9]]\0x',
        'null\0[[["key"],"a","text/plain",1]]\0x',
        '{"a":1}\0[[["a"],"a","text/plain",1]]\0x',
        'null\0[[[],"a","text/html\\r\\nX: y",1]]\0x',
        'null\0[[[],"a","text/plain",1],[["base64"],"a","text/plain",0]]\0x',
        "null\0{}\0x",
        "null\0[1]\0",
    ]
    with world.open() as wb:
        for payload in forgeries:
            assert outcomes(wb.stream("forge", {"payload": payload})) == ["invalid_output"], payload
        assert wb.call("forge", payload="1").data == [1, "honest"]
        assert wb.health()["forger"]["crashes"] == 0
