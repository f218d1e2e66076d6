"""A sync caller runs the call path on its own thread where it can, with every guard in place."""

import asyncio
import contextvars
import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from plughost import (
    Application,
    AsyncWorkbench,
    ExecutionContext,
    FunctionToolSource,
    Workbench,
    extension_point,
)
from support.functions import serving
from support.modes import in_each_worker, in_every_mode
from support.systems import needs_posix
from support.world import eventually

borrows = needs_posix("an event loop that can be borrowed")

REGISTER = """
    @tool(read_only=True)
    def echo(value: int, seconds: float = 0):
        time.sleep(seconds)
        return value
    @tool(read_only=True, inline=True)
    def echo_inline(value: int, seconds: float = 0): return value
    @tool(read_only=True)
    async def echo_async(value: int, seconds: float = 0):
        await asyncio.sleep(seconds)
        return value
    @tool
    def pid(): return os.getpid()
    @tool
    def step(context: ExecutionContext): context.report_progress(1, 2, "half")
"""


def thread_name():
    return threading.current_thread().name


def on_another_thread(function):
    """The main thread may have signal handlers, as that of a test run does."""
    with ThreadPoolExecutor(1, "caller") as threads:
        return threads.submit(function).result()


@borrows
def test_an_inline_handler_runs_on_the_callers_thread():
    with serving(thread_name, inline=True) as wb:
        eventually(lambda: on_another_thread(lambda: wb.call("thread_name").data) == "caller_0")


def test_any_other_sync_handler_never_does():
    with serving(thread_name) as wb:
        names = on_another_thread(lambda: {wb.call("thread_name").data for _ in range(50)})
    assert all(name.startswith("plugin ") for name in names)


def test_async_code_and_hooks_stay_on_the_event_loop():
    seen = []

    async def plain():
        return thread_name()

    @functools.wraps(plain)
    def decorated():
        return plain()

    source = FunctionToolSource()
    source.tool(plain)
    source.tool(name="decorated")(decorated)
    source.tool(name="decorated_inline", inline=True)(decorated)
    source.tool(name="inline", inline=True)(thread_name)
    with Workbench.open(sources=[source]) as wb:
        names = {wb.call(name).unwrap() for name in ("plain", "decorated", "decorated_inline") * 9}
        wb.on("plugin.executed", lambda **_: seen.append(thread_name()))
        assert on_another_thread(lambda: wb.call("inline")).ok
    assert names == {*seen} == {"plughost loop"}


def test_what_an_inline_handler_returns_to_be_awaited_has_a_deadline():
    def hang():
        return asyncio.sleep(600)

    with serving(hang, inline=True) as wb:
        assert wb.invoke("hang", timeout=0.05).error.code == "timeout"


def test_a_task_that_an_inline_handler_starts_does_not_wait_for_the_next_call():
    ran = threading.Event()

    def schedule(delay: float):
        asyncio.get_running_loop().call_later(delay, ran.set)

    with serving(schedule, inline=True) as wb:
        for delay in (0, 0.02):
            ran.clear()
            time.sleep(0.05)
            on_another_thread(functools.partial(wb.call, "schedule", delay=delay))
            assert ran.wait(10)


def test_an_inline_handler_never_overlaps_the_loop_or_another():
    inside = []

    def alone():
        inside.append(None)
        time.sleep(0.0002)
        others = len(inside) - 1
        inside.pop()
        return others

    async def alone_async():
        return alone()

    with serving(alone, alone_async, inline=True) as wb, ThreadPoolExecutor(4) as threads:
        answers = threads.map(wb.call, ["alone", "alone", "alone", "alone_async"] * 200)
        assert {answer.unwrap() for answer in answers} == {0}


def test_an_inline_handler_cannot_call_its_own_workbench():
    def again():
        return wb.call("again").ok

    with serving(again, inline=True) as wb:
        errors = on_another_thread(lambda: {wb.call("again").error.message for _ in range(20)})
    assert all("would wait for itself" in message for message in errors)


def test_a_caller_that_never_pauses_does_not_starve_the_loop():
    ticks = []

    async def tick():
        while True:
            ticks.append(await asyncio.sleep(0.001))

    def begin():
        ticks.append(asyncio.get_running_loop().create_task(tick()))

    def call_until_it_has_ticked():
        deadline = time.monotonic() + 60
        while len(ticks) < 20 and time.monotonic() < deadline:
            wb.call("thread_name")

    with serving(begin, thread_name, inline=True) as wb:
        wb.call("begin").unwrap()
        on_another_thread(call_until_it_has_ticked)
    assert len(ticks) >= 20


def test_a_handler_sees_the_callers_context_and_leaves_it_alone():
    tenant = contextvars.ContextVar("tenant")

    def swap():
        return tenant.set("theirs").old_value

    for inline in (False, True):
        tenant.set("ours")
        with serving(swap, inline=inline) as wb:
            assert (wb.call("swap").data, tenant.get()) == ("ours", "ours")


@in_every_mode
def test_many_threads_each_get_their_own_answers(world, isolation):
    world.plugin("echoes", REGISTER, isolation=isolation)
    names = ("echo", "echo_inline", "echo", "echo_async")
    # Some end just as their caller stops waiting for them by itself.
    pauses = (0, 0, 0, 0, 0, 0.004, 0.005)

    def call(value):
        return wb.call(names[value % 4], value=value, seconds=pauses[value % 7]).unwrap()

    with world.open() as wb:
        for count in (1, 5):
            with ThreadPoolExecutor(count) as threads:
                assert list(threads.map(call, range(700))) == list(range(700))
        health = wb.health()["echoes"]
    assert (health["calls"], health["in_flight"], health["crashes"]) == (1400, 0, 0)


@in_every_mode
def test_a_sync_handler_is_timed_out(world, isolation):
    world.plugin("echoes", REGISTER, isolation=isolation)
    with world.open() as wb:
        assert wb.call("echo", value=1).ok
        late = on_another_thread(
            lambda: wb.invoke("echo", {"value": 1, "seconds": 60}, timeout=0.1)
        )
        assert late.error.code == "timeout"
        assert wb.call("echo", value=2).data == 2


@in_each_worker
def test_progress_comes_before_the_answer(world, isolation):
    world.plugin("echoes", REGISTER, isolation=isolation)

    def steps_seen():
        steps = []
        wb.invoke("step", context=ExecutionContext(on_progress=lambda *step: steps.append(step)))
        return len(steps)

    with world.open() as wb:
        assert on_another_thread(lambda: {steps_seen() for _ in range(100)}) == {1}


@needs_posix("signals that a timer sends")
@pytest.mark.parametrize("name", ["echo", "echo_inline"])
def test_a_programs_signal_handler_is_never_taken_for_the_plugin(world, name):
    world.plugin("echoes", REGISTER)
    result = world.python(f"""
        import plughost, signal, sys
        signal.signal(signal.SIGALRM, lambda *_: (wb.reload(), sys.exit(7)))
        exits = 0
        with plughost.Workbench.open() as wb:
            while exits < 20:
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.003)
                    while True:
                        wb.call({name!r}, value=1).unwrap()
                except SystemExit:
                    exits += 1
        print(exits)
    """)
    assert result.stdout == "20\n", result.stderr


@needs_posix("signals that a process sends itself")
@in_every_mode
def test_ctrl_c_at_any_moment_costs_only_its_call(world, isolation):
    world.plugin("echoes", REGISTER, top="def shutdown(api): note('shutdown')", isolation=isolation)
    result = world.python("""
        import os, plughost, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with plughost.Workbench.open() as wb:
            before = wb.call("pid").data
            for turn in range(300):
                try:
                    press = threading.Timer(0.002, os.kill, [os.getpid(), signal.SIGINT])
                    press.start()
                    while True:
                        wb.call(["echo", "echo_inline"][turn % 2], value=1)
                except KeyboardInterrupt:
                    press.join()
                assert wb.invoke("echo_async", {"value": turn}, timeout=20).unwrap() == turn
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
            print(wb.call("pid").data == before, wb.health()["echoes"]["in_flight"])
    """)
    assert result.stdout == "True 0\n", result.stderr
    assert world.journal().count("shutdown") == (isolation != "sandbox")


@borrows
def test_a_second_ctrl_c_ends_an_inline_handler(world):
    result = world.python("""
        import plughost, signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        source = plughost.FunctionToolSource()

        @source.tool(inline=True)
        def hang():
            for _ in range(2):
                print("pressed")
                signal.raise_signal(signal.SIGINT)
            time.sleep(100)

        with plughost.Workbench.open(sources=[source]) as wb:
            time.sleep(1)
            wb.call("hang")
    """)
    assert result.stdout == "pressed\npressed\n"
    assert result.stderr.endswith("KeyboardInterrupt\n")


@in_each_worker
def test_no_caller_sees_the_context_of_an_earlier_one(world, isolation):
    world.plugin("echoes", REGISTER, isolation=isolation)
    user, seen = contextvars.ContextVar("user", default=None), []

    def call_as_two_users():
        user.set("first")
        for _ in range(20):
            wb.call("echo", value=1)
        user.set("second")
        wb.invoke("step", context=ExecutionContext(on_progress=lambda *_: seen.append(user.get())))

    with world.open() as wb:
        on_another_thread(call_as_two_users)
    assert seen in ([None], ["second"])


@pytest.mark.parametrize("inline", [False, True])
async def test_a_decorated_async_implementation_cannot_cancel_its_caller(inline):
    @extension_point
    def answer() -> int: ...

    async def cancel():
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    sources = [FunctionToolSource("rude"), FunctionToolSource("kind")]
    sources[0].implements(answer, inline=inline)(lambda: cancel())
    sources[1].implements(answer, inline=inline)(lambda: 1)
    options = {"app": Application(extension_points=[answer]), "sources": sources}
    async with AsyncWorkbench.open(**options) as wb:
        assert [one.value for one in await wb.extensions(answer).all()] == [None, 1]
    with Workbench.open(**options) as wb:
        assert [one.value for one in await asyncio.to_thread(wb.extensions(answer).all)] == [
            None,
            1,
        ]


def test_quick_rows_keep_their_order_and_slow_ones_still_overlap():
    runs, together = [], threading.Barrier(8, timeout=60)

    def row(number: int):
        runs.append(number)
        if 5000 <= number < 5008:
            together.wait()
        if number == 7000:
            time.sleep(3)
        return number

    with serving(row, read_only=True) as wb:
        rows = [{"number": number} for number in range(9000)]
        answers = wb.map("row", rows, timeout=2)
    assert answers.pop(7000).error.code == "timeout"
    assert [answer.unwrap() for answer in answers] == [*range(7000), *range(7001, 9000)]
    assert sorted(runs) == list(range(9000))


@pytest.mark.parametrize("kind", ["sync", "inline", "async"])
def test_no_context_variable_passes_to_the_next_row_or_implementation(kind):
    seen = contextvars.ContextVar("seen", default=0)

    @extension_point
    def count() -> int: ...

    def plain():
        seen.set(seen.get() + 1)
        return seen.get()

    async def waiting():
        await asyncio.sleep(0)
        return plain()

    handler, inline = waiting if kind == "async" else plain, kind == "inline"
    sources = [FunctionToolSource(name) for name in ("one", "two")]
    sources[0].tool(name="row", inline=inline, read_only=True)(handler)
    for source in sources:
        source.implements(count, inline=inline)(handler)
    with Workbench.open(app=Application(extension_points=[count]), sources=sources) as wb:
        answers = wb.map("row", [{}] * 100)
        assert {answer.unwrap() for answer in [*answers, *wb.extensions(count).all()]} == {1}
