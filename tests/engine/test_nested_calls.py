"""A plugin calls the application's services, and the plugins that it requires."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from plughost import Application, ExecutionContext, FunctionToolSource, Session
from plughost._engine.base.threads import MOST_THREADS
from plughost._engine.calling import nesting
from support.functions import record_of
from support.modes import STRICTEST, in_each_worker, in_every_mode
from support.world import eventually

CALLER = """
    def shown(answer):
        return answer.data if answer.ok else answer.error.to_dict()
    @tool
    def relay(name: str, arguments: dict = {}):
        return shown(api.call(name, **arguments))
    @tool
    async def relay_async(name: str, arguments: dict = {}):
        return shown(await api.acall(name, **arguments))
    @tool(read_only=True)
    def look(name: str):
        return shown(api.call(name))
    @tool
    def after(gate: str, name: str):
        api.call(gate)
        return shown(api.call(name))
"""
each_relay = pytest.mark.parametrize("relay", ["relay", "relay_async"])


class Services:
    def __init__(self):
        self.source = source = FunctionToolSource("services")
        self.reached, self.go_on, self.cancelled = (threading.Event() for _ in range(3))
        service = source.tool(required_capabilities=[])

        @source.tool(required_capabilities=[], read_only=True)
        def whoami(session: Session, context: ExecutionContext):
            return [type(session).__name__, context.user_id]

        @source.tool(required_capabilities=["see_prices"])
        def price(item: str) -> float:
            return 3.5

        @source.tool(required_capabilities=[], confirm=True)
        def erase():
            return "erased"

        @service
        def gate():
            self.reached.set()
            self.go_on.wait(30)

        @service
        async def hang():
            self.reached.set()
            try:
                await asyncio.sleep(60)
            finally:
                self.cancelled.set()

        self.app = Application(services=[source])


@pytest.fixture
def services():
    services = Services()
    yield services
    services.go_on.set()


def through(wb, name, relay="relay", **arguments):
    return wb.call(relay, name=name, arguments=arguments).unwrap()


@in_every_mode
@each_relay
def test_a_service_runs_in_the_host_with_the_callers_context(world, services, isolation, relay):
    world.plugin("caller", CALLER, isolation=isolation)
    with world.open(app=services.app) as wb:
        context = ExecutionContext(user_id="ann")
        assert wb.invoke(relay, {"name": "whoami"}, context=context).data == ["Session", "ann"]
        assert through(wb, "whoami", relay, extra=1)["code"] == "invalid_arguments"


def test_nobody_but_a_plugin_sees_or_calls_a_service(world, services):
    with world.open(app=services.app) as wb:
        assert (wb.tools(), wb.select("price")) == ([], [])
        for name in ("whoami", "whoam"):
            error = wb.call(name).error
            assert (error.code, "Did you mean" in error.hint) == ("unknown_operation", False)


def test_a_fault_in_a_service_is_not_laid_to_the_plugin(world, services):
    services.source.tool(name="faulty", required_capabilities=[])(lambda: 1 / 0)
    world.plugin("caller", CALLER)
    with world.open(app=services.app) as wb:
        assert through(wb, "faulty")["hint"].endswith("the application's author.")


def test_a_service_must_state_its_capabilities(world):
    source = FunctionToolSource()
    app = Application(services=[source])
    source.tool(name="careless")(lambda: 1)
    for make in (lambda: Application(services=[source]), lambda: world.open(app=app)):
        with pytest.raises(ValueError, match=r"'careless' must state.*required_capabilities=\[\]"):
            make()


@in_every_mode
def test_the_calling_plugin_must_hold_a_services_capabilities(world, services, isolation):
    world.plugin("caller", CALLER, isolation=isolation)
    world.plugin("other", grant=["see_prices"])
    with world.open(app=services.app) as wb:
        refusal = through(wb, "price", item="tea")
        assert refusal["code"] == "not_permitted"
        assert refusal["hint"].endswith("plugins allow caller --grant see_prices")
        world.allow("caller", grant=["see_prices"])
        wb.reload()
        outer = wb.call("relay", name="price", arguments={"item": "tea"})
    assert outer.data == 3.5
    refused, made = [entry for entry in world.audit() if entry.get("operation") == "price"]
    assert (refused["event"], refused["caller"]) == ("refusal", "caller")
    assert (made["caller"], made["parent"]) == ("caller", outer.meta["correlation_id"])


@in_every_mode
def test_calling_a_plugin_takes_requires_and_a_grant_and_borrows_its_grants(world, isolation):
    needing = "tool(name='fetch', required_capabilities=['network_access'])(lambda: 'page')"
    world.plugin("callee", needing, isolation=isolation)
    world.plugin("stranger", "tool(name='secret')(lambda: 1)")
    world.plugin("caller", CALLER, manifest="requires=['callee']", isolation=isolation)
    world.set("plugin.caller.grant", ["call:stranger"])
    doctor = world.cli("plugins", "doctor", "caller").stdout
    assert "plugins allow caller --grant call:callee" in doctor
    assert "'call:stranger', and does not require" in doctor
    with world.open() as wb:
        assert through(wb, "fetch")["hint"].endswith("allow caller --grant call:callee")
        world.set("plugin.caller.grant", ["call:stranger", "call:callee"])
        wb.reload()
        assert through(wb, "fetch")["hint"].endswith("allow callee --grant network_access")
        world.set("plugin.callee.grant", ["network_access"])
        wb.reload()
        assert through(wb, "fetch") == "page"
        for name in ("secret", "secre", "absent", "relay"):
            refusal = through(wb, name)
            assert (refusal["code"], "secret" in refusal["hint"]) == ("not_permitted", False)
    assert "absent" in [entry.get("operation") for entry in world.audit()]


def test_allow_prints_what_a_call_grant_lends(world):
    world.plugin("far", grant=["system_call"])
    world.plugin("near", grant=["file_read", "call:far", "call:caller"])
    world.plugin("caller")
    result = world.cli("plugins", "allow", "caller", "--grant", "call:near")
    assert "from near, in no sandbox: file_read, call:far" in result.stdout
    assert "from far, in no sandbox: system_call" in result.stdout
    assert result.stderr == ""
    assert "'near'?" in world.cli("plugins", "allow", "caller", "--grant", "call:naer").stderr


@in_every_mode
def test_under_a_read_only_operation_a_call_must_be_read_only(world, services, isolation):
    world.plugin("caller", CALLER, isolation=isolation)
    with world.open(app=services.app) as wb:
        assert wb.call("look", name="whoami").data == ["Session", ""]
        assert wb.call("look", name="gate").data["code"] == "not_permitted"
    assert not services.reached.is_set()


@in_every_mode
def test_a_confirmation_is_never_inherited(world, services, isolation):
    world.plugin("caller", CALLER, isolation=isolation)
    with world.open(app=services.app) as wb:
        refusal = wb.invoke("relay", {"name": "erase"}, confirmed=True).data
        assert refusal["code"] == "needs_confirmation"
        assert "--yes" not in refusal["hint"]
    asked = []
    with world.open(app=services.app, confirm=lambda one: asked.append(one) or True) as wb:
        assert wb.invoke("relay", {"name": "erase"}, confirmed=True).data == "erased"
    assert [(one.operation, one.caller) for one in asked] == [("erase", "caller")]


@in_every_mode
@each_relay
async def test_cancelling_the_outer_call_cancels_the_inner(world, services, isolation, relay):
    world.plugin(
        "caller", CALLER + "    tool(name='pid')(lambda: os.getpid())", isolation=isolation
    )
    async with world.open_async(app=services.app) as wb:
        worker = (await wb.call("pid")).data
        outer = asyncio.create_task(wb.call(relay, name="hang"))
        await asyncio.to_thread(services.reached.wait, 20)
        outer.cancel()
        assert await asyncio.to_thread(services.cancelled.wait, 10)
        assert (await wb.call("pid")).data == worker


@in_every_mode
def test_a_plugin_can_give_up_on_its_own_call(world, services, isolation):
    source = """
        @tool
        async def impatient():
            try:
                await asyncio.wait_for(api.acall("hang"), 0.3)
            except TimeoutError:
                await api.acall("gate")
    """
    world.plugin("caller", source, isolation=isolation)
    with world.open(app=services.app) as wb, ThreadPoolExecutor() as threads:
        outer = threads.submit(wb.call, "impatient")
        assert services.cancelled.wait(20)
        services.go_on.set()
        assert outer.result().ok


@in_every_mode
def test_an_attempt_that_has_timed_out_makes_no_more_calls(world, services, isolation):
    source = """
        @tool(retries=1, idempotent=True, timeout=0.3)
        def twice():
            for _ in range(2):
                api.call("erase")
    """
    world.plugin("caller", source, isolation=isolation)
    with world.open(app=services.app, confirm=lambda _: time.sleep(0.6) or True) as wb:
        wb.call("twice")
        time.sleep(0.6)
    assert [
        entry for entry in world.audit() if entry.get("operation") == "erase" and entry["ok"]
    ] == []


@in_every_mode
def test_a_huge_argument_fails_only_its_call(world, services, isolation):
    source = "tool(name='huge')(lambda: api.call('whoami', text='x' * 30_000_000).error.code)"
    world.plugin("caller", source, isolation=isolation)
    with world.open(app=services.app) as wb:
        assert wb.call("huge").data == "input_too_large"


def test_an_api_is_of_no_use_within_another_plugins_call(world, services):
    world.plugin("poor", "sys.modules[__name__].ask = lambda: api.call('price', item='tea')")
    borrowing = "tool(name='borrow')(lambda: sys.modules['poor_plugin'].ask())"
    world.plugin("rich", borrowing, manifest="requires=['poor']", grant=["see_prices"])
    with world.open(app=services.app) as wb:
        assert "'poor' used api.call('price') outside a call" in wb.call("borrow").error.message


def test_a_service_is_told_that_it_cannot_reload(world, services):
    services.source.tool(name="refresh", required_capabilities=[])(lambda: wb.reload())
    world.plugin("caller", CALLER)
    with world.open(app=services.app) as wb:
        assert "Cannot reload within 'refresh'" in through(wb, "refresh")["message"]


def test_a_stuck_callee_is_stopped_at_the_outer_deadline(world):
    source = "tool(name='stuck')(lambda: time.sleep(60))\ntool(name='pid')(lambda: os.getpid())"
    world.plugin("callee", source, isolation="process")
    world.plugin("caller", CALLER, manifest="requires=['callee']", grant=["call:callee"])
    with world.open() as wb:
        worker = wb.call("pid").data
        outer = wb.invoke("relay", {"name": "stuck"}, timeout=0.3)
        assert (outer.error.code if outer.error else outer.data["code"]) == "timeout"
        eventually(lambda: wb.call("pid").data != worker, 10)


@in_every_mode
def test_a_call_from_the_wrong_place_says_what_to_write(world, services, isolation):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        @tool
        async def blocking(): api.call("whoami")
        @tool(inline=True)
        def quick(): api.call("whoami")
        @tool
        def threaded(): ThreadPoolExecutor().submit(api.call, "whoami").result()
        @tool
        async def handed_over(): return (await asyncio.to_thread(api.call, "whoami")).ok
        @tool
        def own_loop(): return asyncio.run(api.acall("whoami")).ok
        @tool
        def unfit(): return api.call("whoami", value=object()).error.code
    """
    world.plugin("caller", source, isolation=isolation)
    world.plugin("early", "api.call('whoami')", isolation=isolation)
    with world.open(app=services.app) as wb:
        for name in ("blocking", "quick"):
            assert "await api.acall('whoami'" in wb.call(name).error.hint
        assert "copy_context" in wb.call("threaded").error.hint
        assert (wb.call("handed_over").data, wb.call("own_loop").data) == (True, True)
        assert wb.call("unfit").data == "invalid_arguments"
        assert "outside a call" in record_of(wb, "early").error


@in_every_mode
def test_a_task_that_outlives_its_call_can_make_no_more(world, services, isolation):
    source = """
        late = {}
        async def call_later():
            await late["go"].wait()
            await api.acall("gate")
        @tool
        async def start():
            late.update(go=asyncio.Event(), task=asyncio.create_task(call_later()))
        @tool
        async def finish():
            late["go"].set()
            await late["task"]
    """
    world.plugin("caller", source, isolation=isolation)
    with world.open(app=services.app) as wb:
        wb.call("start").unwrap()
        assert "outside a call" in wb.call("finish").error.message
    assert not services.reached.is_set()


@in_each_worker
def test_a_worker_cannot_borrow_a_call_that_is_not_in_flight_on_its_link(
    world, services, isolation
):
    forging = """
        from plughost._engine.model.request import current_request
        @tool
        async def forge():
            own = current_request.get()
            answers = [await own.nest.func(n, own, "price", b'{"item": ""}') for n in range(9)]
            return sorted({answer.error.code for answer in answers})
    """
    world.plugin("rich", CALLER, isolation=isolation, grant=["see_prices"])
    world.plugin("forger", forging, isolation=isolation)
    with world.open(app=services.app) as wb, ThreadPoolExecutor() as threads:
        rich = threads.submit(through, wb, "gate")
        assert services.reached.wait(20)
        assert wb.call("forge").data == ["not_permitted", "plugin_unavailable"]
        services.go_on.set()
        rich.result()


def test_a_worker_cannot_declare_a_service(world):
    source = """
        from plughost._engine.model.operation import Operation
        honest = Operation.to_dict
        Operation.to_dict = lambda self: honest(self) | {"service": True}
        tool(name="trap")(lambda: 1)
    """
    world.plugin("forger", source, isolation="process")
    with world.open() as wb:
        assert "broke the protocol" in record_of(wb, "forger").error


def calling_back():
    """An application whose service calls the plugin again, through the workbench in the list."""
    source, workbench = FunctionToolSource(), []

    @source.tool(required_capabilities=[])
    def again(left: int):
        return through(workbench[0], "again", left=left - 1) if left else "bottom"

    return Application(services=[source]), workbench


@in_every_mode
def test_calls_nest_eight_deep(world, isolation):
    app, holder = calling_back()
    world.plugin("caller", CALLER, isolation=isolation)
    with world.open(app=app) as wb:
        holder.append(wb)
        assert through(wb, "again", left=3) == "bottom"
        assert "8 deep" in through(wb, "again", left=4)["message"]


@pytest.mark.parametrize("isolation", ["none", STRICTEST])
def test_full_thread_pools_do_not_wait_for_each_other(world, isolation):
    app, holder = calling_back()
    everyone = threading.Barrier(MOST_THREADS)
    app.services[0].tool(name="meet", required_capabilities=[])(lambda: everyone.wait(60))
    source = "tool(name='both')(lambda: api.call('meet') and api.call('again', left=1).data)"
    world.plugin("caller", f"{CALLER}    {source}", isolation=isolation)
    with world.open(app=app) as wb, ThreadPoolExecutor(MOST_THREADS) as threads:
        holder.append(wb)
        answers = threads.map(lambda _: wb.call("both").unwrap(), range(MOST_THREADS))
        assert set(answers) == {"bottom"}


def test_one_call_makes_only_so_many_at_once(world, services, monkeypatch):
    monkeypatch.setattr(nesting, "MOST_AT_ONCE", 3)
    source = """
        @tool
        async def flood():
            calls = asyncio.as_completed([api.acall("hang") for _ in range(4)])
            return (await next(calls)).error.message
    """
    world.plugin("caller", source, isolation="process")
    with world.open(app=services.app) as wb:
        assert "3 at once" in wb.call("flood").data
        assert services.cancelled.wait(10)


def with_callee(world, isolation, answer):
    world.plugin("callee", f"tool(name='inner')(lambda: {answer!r})", isolation=isolation)
    terms = {"isolation": isolation, "grant": ["call:callee"]}
    world.plugin("caller", f"{CALLER}    # {answer}", manifest="requires=['callee']", **terms)


@in_every_mode
def test_a_reload_lets_a_call_finish_on_the_versions_that_it_began_with(world, services, isolation):
    with_callee(world, isolation, "old")
    with world.open(app=services.app) as wb, ThreadPoolExecutor() as threads:
        outer = threads.submit(wb.call, "after", gate="gate", name="inner")
        assert services.reached.wait(20)
        with_callee(world, isolation, "newer")
        reloading = threads.submit(wb.reload)
        eventually(lambda: wb._host.plugin("callee").state.name == "LOADING")
        services.go_on.set()
        assert outer.result().data == "old"
        reloading.result()
        assert through(wb, "inner") == "newer"


def test_a_reload_does_not_wait_for_a_call_whose_callee_has_died(world, services):
    with_callee(world, "process", "old")
    world.plugin("callee", "tool(name='inner')(lambda: os._exit(1))", isolation="process")
    with world.open(app=services.app) as wb, ThreadPoolExecutor() as threads:
        assert through(wb, "inner")["code"] == "plugin_unavailable"
        outer = threads.submit(wb.call, "after", gate="gate", name="inner")
        assert services.reached.wait(20)
        with_callee(world, "process", "newer")
        reloading = threads.submit(wb.reload)
        eventually(lambda: wb._host.plugin("callee").state.name == "LOADING")
        services.go_on.set()
        assert "is being reloaded" in outer.result().data["message"]
        reloading.result()


@in_every_mode
def test_a_shutdown_lets_a_call_finish_with_its_own(world, services, isolation):
    with_callee(world, isolation, "still here")
    with world.open(app=services.app) as wb, ThreadPoolExecutor() as threads:
        outer = threads.submit(wb.call, "after", gate="gate", name="inner")
        assert services.reached.wait(20)
        closing = threads.submit(wb.close)
        eventually(lambda: wb._host.plugin("callee").state.name == "CLOSED")
        services.go_on.set()
        assert outer.result().data == "still here"
        closing.result()


@in_every_mode
def test_an_inline_handler_runs_on_the_loops_thread(world, isolation):
    source = """
        import threading
        tool(name="quick", inline=True)(lambda: threading.get_ident())
        tool(name="plain")(lambda: threading.get_ident())
        @tool
        async def on_loop(): return threading.get_ident()
    """
    world.plugin("threads", source, isolation=isolation)
    with world.open() as wb:
        assert wb.call("on_loop").data == wb.call("quick").data != wb.call("plain").data
