"""`max_workers` and `idle_seconds`."""

import asyncio
import time
from itertools import pairwise

import pytest

from plughost import Application, FunctionToolSource
from support import plain_servers as plain
from support.modes import in_each_worker
from support.processes import is_gone
from support.systems import WINE
from support.world import eventually

HOOKS = """
    def startup(api): note("startup")
    def shutdown(api): note("shutdown")
"""
REGISTER = """
    def meet_in(name, count):
        (place := api.data_dir / name).mkdir(exist_ok=True)
        (place / str(os.getpid())).touch()
        return len(os.listdir(place)) >= count
    @tool(read_only=True)
    def meet(count: int, place: str = "here"):
        "It returns once so many processes are in it."
        while not meet_in(place, count): time.sleep(0.01)
        return os.getpid()
    @tool(read_only=True)
    def work(seconds: float = 0, crash: bool = False):
        if crash: os._exit(7)
        began = time.time()
        time.sleep(seconds)
        return [os.getpid(), began, time.time()]
    @tool(read_only=True)
    async def wait(seconds: float = 0):
        await asyncio.sleep(seconds)
        return os.getpid()
    @tool
    def hog(): return len(b"x" * 2_000_000_000)
    @tool
    def stuck():
        yield os.getpid()
        time.sleep(600)
    @tool
    def outer(): return api.call("back").unwrap()
"""


def pooled(world, isolation="process", top=HOOKS, **settings):
    world.plugin("pool", REGISTER, top=top, isolation=isolation, **{"max_workers": 2} | settings)


async def both(wb, place="here"):
    answers = await asyncio.gather(*(wb.call("meet", count=2, place=place) for _ in range(2)))
    return {answer.unwrap() for answer in answers}


async def until(condition):
    await asyncio.to_thread(eventually, condition)


def health(wb, *keys):
    return tuple(wb.health()["pool"][key] for key in keys)


@in_each_worker
async def test_workers_start_on_demand_and_each_runs_one_sync_call_at_a_time(world, isolation):
    pooled(world, isolation)
    async with world.open_async() as wb:
        assert len({(await wb.call("work")).data[0] for _ in range(5)}) == 1
        assert health(wb, "workers") == (1,)
        workers = await both(wb)
        answers = await asyncio.gather(*(wb.call("work", seconds=0.03) for _ in range(12)))
        assert health(wb, "workers", "crashes") == (2, 0)
    runs = sorted(answer.unwrap() for answer in answers)
    assert {run[0] for run in runs} == workers
    assert all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(runs))
    assert all(map(is_gone, workers))


async def test_each_worker_starts_up_and_cleans_up(world):
    pooled(world)
    async with world.open_async() as wb:
        await both(wb)
    assert sorted(world.journal()) == sorted(["import pool", "startup", "shutdown"] * 2)


@in_each_worker
@pytest.mark.parametrize(
    ("arguments", "code", "crashes"),
    [({"seconds": 600}, "timeout", 0), ({"crash": True}, "plugin_unavailable", 1)],
)
async def test_a_worker_that_ends_costs_only_its_own_call(
    world, isolation, arguments, code, crashes
):
    pooled(world, isolation)
    async with world.open_async() as wb:
        await both(wb)
        bad, *others = await asyncio.gather(
            wb.invoke("work", arguments, timeout=0.3),
            wb.call("wait", seconds=1),
            *(wb.call("work", seconds=0.1) for _ in range(6)),
        )
        assert bad.error.code == code
        assert all(other.ok for other in others)
        assert len(await both(wb, "again")) == 2
        assert health(wb, "crashes") == (crashes,)


async def test_calls_that_wait_outlive_the_last_worker(world, caplog):
    top = "def startup(api): assert not os.path.exists('only one'), 'the file is locked'"
    pooled(world, top=top)
    async with world.open_async() as wb:
        (world.cwd / "only one").touch()
        calls = [wb.invoke("work", {"seconds": 600}, timeout=4), wb.call("work"), wb.call("work")]
        calls = asyncio.gather(*calls)
        await until(lambda: "the file is locked" in str(world.audit()))
        assert "settings unset plugin.pool.max_workers" in caplog.text
        (world.cwd / "only one").unlink()
        assert [answer.ok for answer in await calls] == [False, True, True]
        assert health(wb, "calls", "crashes") == (3, 0)


async def test_a_call_that_times_out_while_it_waits_costs_no_worker(world):
    pooled(world)
    async with world.open_async() as wb:
        workers = await both(wb)
        busy = [wb.call("work", seconds=0.5) for _ in range(2)]
        *_, late = await asyncio.gather(*busy, wb.invoke("work", {"crash": True}, timeout=0.05))
        assert (late.error.code, late.error.hint[:15]) == ("timeout", "It was not run.")
        assert await both(wb, "again") == workers


async def test_a_worker_is_busy_until_a_call_that_was_given_up_has_ended(world):
    pooled(world)
    async with world.open_async() as wb:
        await both(wb)
        first = (await wb.call("work")).data[0]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(wb.call("work", seconds=1), 0.1)
        assert (await wb.call("work")).data[0] != first
        assert not is_gone(first)


async def test_async_calls_share_workers_and_leave_one_for_the_others(world):
    pooled(world)
    async with world.open_async() as wb:
        waits = [asyncio.create_task(wb.call("wait", seconds=600)) for _ in range(50)]
        await asyncio.sleep(0)
        assert (await wb.call("work")).ok
        assert health(wb, "in_flight") == (50,)
        for task in waits:
            task.cancel()
        await asyncio.wait(waits)


async def test_a_generator_that_is_stuck_takes_no_other_call_with_it(world):
    pooled(world)
    async with world.open_async() as wb:
        await both(wb)
        items = wb.stream("stuck", timeout=0.3)
        worker = (await anext(items)).data
        other = asyncio.create_task(wb.call("meet", count=2, place="later"))
        assert [item.error.code async for item in items] == ["timeout"]
        await until(lambda: is_gone(worker))
        assert (await wb.call("meet", count=2, place="later")).ok
        assert (await other).ok


async def test_a_call_back_into_a_full_pool_does_not_wait_for_itself(world):
    services, arrived = FunctionToolSource("app"), asyncio.Barrier(2)

    @services.tool(required_capabilities=[])
    async def back():
        await arrived.wait()
        return (await wb.call("work")).unwrap()[0]

    pooled(world)
    async with world.open_async(app=Application(services=[services])) as wb:
        answers = await asyncio.gather(wb.call("outer"), wb.call("outer"))
    assert len({answer.unwrap() for answer in answers}) == 2


async def test_memory_mb_is_for_each_worker(world):
    pooled(world, memory_mb=600 if WINE else 60)
    async with world.open_async() as wb:
        workers = await both(wb)
        hog, other = await asyncio.gather(wb.call("hog"), wb.call("work", seconds=1))
    assert "memory_mb" in hog.error.message
    assert other.unwrap()[0] in workers


async def test_a_pool_that_keeps_crashing_backs_off(world, monkeypatch):
    pooled(world, max_workers=3)
    async with world.open_async() as wb:
        monkeypatch.setattr(wb._host.plugin("pool").restarts, "_first", 60)
        answers = await asyncio.gather(*(wb.call("work", crash=True) for _ in range(30)))
        assert "backing off" in answers[-1].error.message
        assert health(wb, "crash_loop", "workers") == (True, 0)
    assert world.journal().count("import pool") <= 6


async def test_a_call_in_line_gets_a_worker_once_the_pause_has_ended(world):
    pooled(world)
    async with world.open_async() as wb:
        holding = asyncio.create_task(wb.call("meet", count=2))
        await asyncio.sleep(0)
        for _ in range(3):
            await wb.call("work", crash=True)
        assert health(wb, "crash_loop") == (True,)
        assert (await wb.call("meet", count=2)).ok
        assert (await holding).ok


async def test_a_call_that_has_waited_in_line_still_has_its_whole_time(world):
    pooled(world)
    async with world.open_async() as wb:
        workers = await both(wb)
        calls = [wb.invoke("work", {"seconds": 2}, timeout=3.5) for _ in range(4)]
        assert {answer.unwrap()[0] for answer in await asyncio.gather(*calls)} == workers


async def test_read_only_calls_that_were_given_up_make_way(world):
    pooled(world)
    async with world.open_async() as wb:
        await both(wb)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.2):
                await asyncio.gather(
                    *(wb.invoke("work", {"seconds": 600}, timeout=600) for _ in "ab")
                )
        assert (await wb.call("work")).ok
        assert health(wb, "crashes") == (0,)


@pytest.mark.parametrize("change", ["edit", "deny"])
async def test_no_worker_is_added_with_code_that_the_host_has_not_admitted(world, change):
    pooled(world)
    async with world.open_async() as wb:
        if change == "edit":
            world.install("pool", world.source("pool", REGISTER, top="note('edited')"))
        else:
            world.set("plugins.deny", ["pool"])
        answers = await asyncio.gather(*(wb.call("work", seconds=0.1) for _ in range(4)))
        await until(lambda: "goes on without another worker" in str(world.audit()))
    assert len({answer.unwrap()[0] for answer in answers}) == 1
    assert world.journal() == ["import pool", "startup", "shutdown"]


async def test_a_reload_lets_waiting_calls_finish_and_replaces_every_worker(world):
    pooled(world)
    async with world.open_async() as wb:
        old = await both(wb)
        calls = asyncio.gather(*(wb.call("work", seconds=0.2) for _ in range(6)))
        world.set("plugin.pool.max_workers", 3)
        await wb.reload()
        assert {answer.unwrap()[0] for answer in await calls} == old
        assert all(map(is_gone, old))
        three = await asyncio.gather(*(wb.call("meet", count=3, place="new") for _ in range(3)))
        assert len({answer.unwrap() for answer in three}) == 3


def test_map_uses_the_pool_and_no_row_times_out_in_line(world):
    pooled(world)
    with world.open() as wb:
        assert len({one.unwrap() for one in wb.map("meet", [{"count": 2}] * 2)}) == 2
    with world.open() as wb:  # from the catalog
        rows = [{"seconds": 0.6, "crash": number == 5} for number in range(16)]
        answers = wb.map("work", rows, timeout=3.5)
    assert [number for number, answer in enumerate(answers) if not answer.ok] == [5]


@in_each_worker
def test_an_idle_worker_cleans_up_and_its_restart_is_no_crash(world, isolation):
    pooled(world, isolation, max_workers=1, idle_seconds=0.2)
    with world.open() as wb:
        for _ in range(4):
            worker = wb.call("work", seconds=0.3).unwrap()[0]
            eventually(lambda: health(wb, "workers") == (0,))
            assert is_gone(worker)
        assert health(wb, "crashes", "failures", "crash_loop") == (0, 0, False)
        assert wb.tools()
    if isolation == "process":
        assert world.journal().count("shutdown") == world.journal().count("startup") >= 4


def test_no_call_is_lost_to_a_worker_that_is_being_stopped(world):
    pooled(world, top="def shutdown(api): time.sleep(0.03)", idle_seconds=0.02)
    with world.open() as wb:
        for pause in range(10, 40, 2):
            assert wb.call("work").ok
            time.sleep(pause / 1000)
    assert world.journal().count("import pool") > 1


async def test_a_pool_shrinks_while_one_worker_is_enough(world):
    pooled(world, idle_seconds=2)
    async with world.open_async() as wb:
        workers = await both(wb)
        deadline = time.monotonic() + 60
        while health(wb, "workers") == (2,) and time.monotonic() < deadline:
            kept = (await wb.call("work", seconds=0.05)).data[0]
        assert [worker for worker in workers if not is_gone(worker)] == [kept]


def test_an_idle_server_is_stopped_and_started_again(world):
    plain.add(world)
    world.set("plugin.plain.idle_seconds", 0.2)
    with world.open() as wb:
        first = wb.call("plain_about").unwrap()["pid"]
        eventually(lambda: is_gone(first))
        assert wb.call("plain_about").unwrap()["pid"] != first
        assert wb.health()["plain"]["crashes"] == 0


async def test_workers_can_be_counted_from_any_thread(world):
    pooled(world)
    plain.add(world)
    async with world.open_async() as wb:
        report = await asyncio.to_thread(wb.health)
    assert [report[name]["workers"] for name in ("pool", "plain")] == [1, 1]


def test_doctor_says_where_they_have_no_effect(world):
    pooled(world, "none", idle_seconds=5)
    plain.add(world)
    world.set("plugin.plain.max_workers", 2)
    said = " ".join(world.cli("plugins", "doctor").text.split())
    for key in ("max_workers", "idle_seconds"):
        assert f'{key} has no effect while its isolation is "none"' in said
    assert "max_workers has no effect on a server" in said


def test_a_pool_of_another_event_loop_is_replaced(world):
    pooled(world)
    result = world.python("""
        import asyncio, plughost
        wb = plughost.AsyncWorkbench.open()

        async def meet(place):
            await wb
            calls = [wb.call("meet", count=2, place=place) for _ in range(2)]
            return {answer.unwrap() for answer in await asyncio.gather(*calls)}

        print(len(asyncio.run(meet("one")) | asyncio.run(meet("two"))))
        asyncio.run(wb.close())
    """)
    assert result.stdout == "4\n", result.stderr
