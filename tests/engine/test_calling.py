import asyncio
import os
import subprocess
import sys
import threading

import pytest

from plughost import (
    Application,
    AsyncWorkbench,
    Capability,
    ExecutionContext,
    FunctionToolSource,
    PluginAPI,
    PluginError,
)
from support.functions import serving
from support.processes import CTRL_C, in_own_terminal, send
from support.world import eventually


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


class OddFields(PluginError):
    def __init__(self):
        super().__init__("odd")
        self.fields = ["a"]


FAULTS = [
    OddFields(),
    ValueError("boom"),
    SystemExit(2),
    asyncio.CancelledError(),
    KeyboardInterrupt(),
    TimeoutError("its own"),
    StopIteration(),
    GeneratorExit(),
    Unprintable(),
    OSError("\udcff"),
]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: type(fault).__name__)
def test_whatever_a_handler_raises_is_a_plugin_error(fault):
    def blocking():
        raise fault

    async def at_once():
        raise fault

    async def later():
        await asyncio.sleep(0)
        raise fault

    with serving(blocking, at_once, later) as wb:
        for name in ("blocking", "at_once", "later"):
            error = wb.call(name).error
            assert error.code == "plugin_error"
            assert error.message.encode()


def test_a_failure_names_the_exception_and_the_plugins_line(world):
    world.plugin("parser", "@tool\ndef parse():\n    import json\n    return json.loads('{')")
    lines = (world.site / "parser_plugin/__init__.py").read_text().splitlines()
    with world.open() as wb:
        message = wb.call("parse").error.message
    assert "JSONDecodeError: Expecting property name" in message
    assert f"parser_plugin{os.sep}__init__.py:{len(lines)})" in message


def test_a_handler_that_cancels_its_own_task_or_exits_in_another_spares_the_host():
    async def cancels_itself():
        asyncio.current_task().cancel()
        await asyncio.sleep(1)

    async def exits_elsewhere():
        async def leave():
            sys.exit(1)

        await asyncio.create_task(leave())

    with serving(cancels_itself, exits_elsewhere) as wb:
        for name in ("cancels_itself", "exits_elsewhere", "cancels_itself"):
            assert wb.call(name).error.code == "plugin_error"


@pytest.mark.parametrize("swallows", [False, True])
async def test_the_callers_own_cancellation_still_works(world, swallows):
    source, started = FunctionToolSource(), asyncio.Event()

    @source.tool
    async def wait():
        started.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            if not swallows:
                raise

    async with AsyncWorkbench.open(sources=[source]) as wb:
        call = asyncio.create_task(wb.call("wait"))
        await started.wait()
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
    assert [entry["code"] for entry in world.audit()] == ["outcome_unknown"]


async def test_a_timeout_holds_against_a_handler_that_will_not_stop():
    source, released = FunctionToolSource(), asyncio.Event()

    @source.tool
    async def stubborn():
        while not released.is_set():
            try:  # noqa: SIM105
                await released.wait()
            except asyncio.CancelledError:
                pass

    async with AsyncWorkbench.open(sources=[source]) as wb:
        assert (await wb.invoke("stubborn", timeout=0.05)).error.code == "timeout"
        assert asyncio.current_task().cancelling() == 0
        released.set()


async def test_a_handlers_own_timeouts_and_task_groups_work():
    source = FunctionToolSource()

    @source.tool
    async def patient():
        try:
            async with asyncio.timeout(0.01), asyncio.TaskGroup() as group:
                group.create_task(asyncio.sleep(60))
        except TimeoutError:
            return "gave up"

    async with AsyncWorkbench.open(sources=[source]) as wb:
        assert (await wb.call("patient")).data == "gave up"


async def test_calls_share_one_timer_and_make_no_tasks(monkeypatch):
    source, made = FunctionToolSource(), []

    @source.tool(read_only=True)
    async def pause():
        await asyncio.sleep(0)

    async with AsyncWorkbench.open(sources=[source]) as wb:
        loop = asyncio.get_running_loop()
        with monkeypatch.context() as patch:
            for method in ("call_at", "create_task"):
                real = getattr(loop, method)
                patch.setattr(loop, method, lambda *a, _f=real, **k: made.append(_f) or _f(*a, **k))
            for _ in range(100):
                assert (await wb.call("pause")).ok
    assert len(made) <= 1


async def test_blocked_sync_handlers_hold_up_no_other_call():
    source, release = FunctionToolSource(), threading.Event()
    source.tool(name="block")(lambda: release.wait())
    source.tool(name="quick")(lambda: 1)
    async with AsyncWorkbench.open(sources=[source]) as wb:
        results = await asyncio.gather(*(wb.invoke("block", timeout=0.2) for _ in range(100)))
        assert {result.error.code for result in results} == {"timeout"}
        assert (await wb.call("quick")).data == 1
    release.set()


@pytest.mark.parametrize(
    "handler",
    ["def block(): time.sleep(600)", "async def block(): await asyncio.to_thread(time.sleep, 600)"],
)
def test_the_process_exits_though_a_handler_is_blocked(world, handler):
    world.plugin("stuck", f"@tool(timeout=0.1)\n{handler}")
    result = world.python("""
        from plughost import Workbench
        with Workbench.open() as wb:
            print(wb.call("block").error.code)
    """)
    assert result.text == "timeout\n"


@pytest.mark.parametrize(
    "program",
    [
        "with Workbench.open() as wb: wb.call('wait')",
        "async def main():\n async with AsyncWorkbench.open() as wb: await wb.call('wait')\n"
        "asyncio.run(main())",
    ],
)
def test_ctrl_c_interrupts_a_call_and_cleans_up(world, program):
    register = "@tool\nasync def wait(): note('waiting'); await asyncio.sleep(600)"
    world.plugin("slow", register, top="def shutdown(api): note('cleaned')")
    command = [sys.executable, "-c", f"import asyncio; from plughost import *\n{program}"]
    with in_own_terminal(command, stderr=subprocess.PIPE) as run:
        eventually(lambda: "waiting" in world.journal())
        send(run, CTRL_C)
        assert b"KeyboardInterrupt" in run.communicate(timeout=60)[1]
    assert world.journal()[-1] == "cleaned"


@pytest.mark.parametrize(
    ("call", "plugin", "own", "project", "expected"),
    [
        (None, None, None, None, 0.04),
        (None, None, 0.03, None, 0.03),
        (None, 0.05, 0.03, None, 0.05),
        (0.06, 0.05, 0.03, None, 0.06),
        (0.06, 0.05, 0.03, 0.02, 0.02),
    ],
)
def test_which_timeout_applies(world, call, plugin, own, project, expected):
    async def wait():
        await asyncio.sleep(60)

    world.set("limits.timeout", 0.04)
    if plugin:
        world.set("plugin.functions.timeout", plugin)
    if project:
        (world.cwd / "plughost.toml").write_text(f"limits.timeout = {project}")
    with serving(wait, timeout=own) as wb:
        assert f"within {expected} s" in wb.invoke("wait", timeout=call).error.message


def test_a_capability_needs_the_users_grant(world):
    register = """
        @tool(required_capabilities=[Capability.MODEL_READ])
        def read(): return 1
        @tool(required_capabilities=["network_access", "acme:billing"])
        def send(): note("sent")
    """
    world.plugin("mailer", register, grant=["acme:billing"])
    with world.open() as wb:
        assert [tool.name for tool in wb.tools(permitted_only=True)] == ["read"]
        error = wb.call("send").error
    assert error.code == "not_permitted"
    assert error.hint.endswith("plughost plugins allow mailer --grant network_access")
    assert "sent" not in world.journal()

    world.allow("mailer", grant=["acme:billing", "network_access"])
    with world.open() as wb:
        assert wb.call("send").ok


@pytest.mark.parametrize(
    ("options", "read_only"),
    [
        ({}, False),
        ({"read_only": True}, True),
        ({"required_capabilities": [Capability.DOCUMENT_READ, Capability.FILE_READ]}, True),
        ({"required_capabilities": [Capability.FILE_READ, Capability.LLM_CALL]}, False),
        ({"required_capabilities": [Capability.FILE_READ], "read_only": False}, False),
    ],
)
def test_an_operation_has_side_effects_unless_it_shows_otherwise(options, read_only):
    with serving(lambda: 1, name="op", **options) as wb:
        assert wb.tools()[0].read_only is read_only


def tampering(request):
    request.arguments["paths"].append("/")
    return True


async def agreeing(request):
    return (request.operation, request.arguments) == ("delete", {"paths": ["a"]})


@pytest.mark.parametrize(
    ("callback", "confirmed", "runs"),
    [
        (None, False, False),
        (None, True, True),
        (agreeing, False, True),
        (tampering, False, True),
        (lambda request: False, False, False),
        (lambda request: "no", False, False),
        (lambda request: 1 / 0, False, False),
    ],
)
def test_confirmation(callback, confirmed, runs):
    deleted = []

    def delete(paths: list[str]):
        deleted.extend(paths)

    with serving(delete, confirm=True, confirm_with=callback) as wb:
        assert wb.call("delete", paths=3).error.code == "invalid_arguments"
        result = wb.invoke("delete", {"paths": ["a"]}, confirmed=confirmed)
    assert deleted == (["a"] if runs else [])
    assert result.ok if runs else result.error.code == "needs_confirmation"


def test_results_are_cached_for_each_user_and_failures_are_not():
    calls = []

    def look_up(key: str):
        calls.append(key)
        return [key] if key != "bad" else PluginAPI.failure("absent", "No such key.")

    with serving(look_up, read_only=True, cache_ttl=60) as wb:
        for user, key in [("a", "x"), ("a", "x"), ("b", "x"), ("a", "bad"), ("a", "bad")]:
            wb.invoke("look_up", {"key": key}, context=ExecutionContext(user_id=user))
    assert calls == ["x", "x", "bad", "bad"]


def test_an_idempotent_operation_is_retried():
    outcomes = [0, 1]
    with serving(lambda: 1 / outcomes.pop(0), name="flaky", idempotent=True, retries=2) as wb:
        assert wb.call("flaky").data == 1


def test_a_callers_mistakes_do_not_count_against_a_plugins_health():
    with serving(lambda: 1, name="one") as wb:
        wb.call("one", surplus=1)
        assert wb.health()["functions"]["label"] == "untested"
        wb.call("one")
        health = wb.health()["functions"]
    assert (health["label"], health["calls"], health["failures"]) == ("excellent", 2, 1)


def test_a_refusal_explains_an_applications_own_capability(world):
    world.plugin("biller", "tool(name='bill', required_capabilities=['billing'])(lambda: 1)")
    with world.open(app=Application(capabilities={"billing": "charge customers"})) as wb:
        assert "needs billing (charge customers)" in wb.call("bill").error.message


def test_hooks_watch_in_order_and_change_nothing(caplog):
    seen = []

    def spoil(plugin, result):
        result.clear()
        sys.exit("hook")

    async def watch(plugin, **details):
        seen.append((plugin.name, *details))

    with serving(lambda n: [1 / n], name="invert") as wb:
        wb.on("plugin.executed", watch)
        wb.on("plugin.executed", spoil, priority=100)
        wb.on("plugin.failed", watch)
        assert wb.call("invert", n=2).data == [0.5]
        wb.call("invert", n=0)
        wb.off("plugin.failed", watch)
        wb.call("invert", n=0)
        health = wb.health()["functions"]
    assert seen == [("invert", "result"), ("invert", "error")]
    assert "hook failed" in caplog.text
    assert (health["calls"], health["failures"], health["label"]) == (3, 2, "critical")
