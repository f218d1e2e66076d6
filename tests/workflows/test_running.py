import asyncio
from codecs import BOM_UTF8

import pytest

from plughost import AsyncWorkbench, ExecutionContext, Workbench
from plughost.workflows import run_workflow
from support.world import REPOSITORY

SAMPLE = REPOSITORY / "tests/formats/workflow-1.toml"


def run(wb, **steps):
    return run_workflow(wb, {"version": 1, "steps": steps})


def statuses(report):
    return {name: step.status for name, step in report.steps.items()}


@pytest.mark.parametrize(
    "saved",
    [lambda text: text, lambda text: BOM_UTF8 + text.replace(b"\n", b"\r\n") + b"\r\n\r\n"],
    ids=["as it is", "by Notepad"],
)
def test_a_file_of_format_1_runs(wb, tmp_path, saved):
    (tmp_path / "sample.toml").write_bytes(saved(SAMPLE.read_bytes()))
    report = run_workflow(wb, tmp_path / "sample.toml")
    assert report.ok
    assert report.name == "Révision des étages"
    assert report.steps["storeys"].shown == "2026-01-31"
    assert report.steps["ready"].data == "prêt"
    assert report.steps["top-height"].data == 8


def test_every_unmet_expectation_is_told_with_the_values_that_it_read(wb):
    expect = [
        {"that": "data > `9`", "message": "Too low."},
        "data == `7`",
        "data == steps.a.storeys[0].height",
        "data",
        "data > 'seven'",
        "length(data) == `1`",
    ]
    numbers = {"numbers": "steps.a.storeys[].height"}
    report = run(
        wb, a={"call": "storeys"}, b={"call": "total", "args_from": numbers, "expect": expect}
    )
    assert statuses(report) == {"a": "passed", "b": "failed"}
    low, unequal, not_boolean, incomparable, wrong_type = report.steps["b"].problems
    assert low == "Too low. Expected data > `9`, but data is 7."
    assert 'data is 7; steps.a.storeys is [{"name":"Ground"' in unequal
    assert "it gave 7 instead of true or false" in not_boolean
    assert incomparable.startswith("Cannot evaluate data > 'seven'")
    assert "invalid type" in wrong_type


def test_a_step_that_does_not_pass_skips_only_those_that_depend_on_it(wb):
    report = run(
        wb,
        grandchild={"call": "echo", "needs": "child"},
        child={"call": "echo", "args_from": {"value": "steps.crash"}},
        crash={"call": "broken"},
        unmet={"call": "echo", "expect": "data == `1`"},
        after_unmet={"call": "echo", "needs": ["apart", "unmet"]},
        apart={"call": "echo"},
    )
    assert list(statuses(report).items()) == [
        ("grandchild", "skipped"),
        ("child", "skipped"),
        ("crash", "error"),
        ("unmet", "failed"),
        ("after_unmet", "skipped"),
        ("apart", "passed"),
    ]
    assert not report.ok
    assert report.counts == {"passed": 1, "failed": 1, "error": 1, "skipped": 3}
    assert report.steps["crash"].problems == ("no_index: The index is gone. Rebuild it.",)
    assert report.steps["after_unmet"].problems == ("It needs unmet, which did not pass.",)
    assert wb.health()["functions"]["calls"] == 3


@pytest.mark.parametrize("expression", ["abs(steps.a)", "to_number('nan')", "&steps", "`[1]`[::0]"])
def test_an_expression_that_cannot_give_data_is_an_error_of_its_step(wb, expression):
    report = run(
        wb,
        a={"call": "storeys"},
        b={"call": "echo", "args_from": {"value": expression}},
        c={"call": "echo", "show": expression},
    )
    assert statuses(report) == {"a": "passed", "b": "error", "c": "error"}
    assert report.steps["b"].envelope is None


def test_steps_get_the_checks_and_the_deadline_of_any_call(wb):
    report = run(
        wb,
        bad={"call": "total", "args": {"numbers": ["x"]}},
        slow={"call": "stuck", "timeout": 0.05},
    )
    codes = [step.envelope.error.code for step in report.steps.values()]
    assert codes == ["invalid_arguments", "timeout"]


def test_the_context_reaches_each_step(wb):
    workflow = {"version": 1, "steps": {"me": {"call": "whoami"}}}
    report = run_workflow(wb, workflow, context=ExecutionContext(user_id="ci"))
    assert report.steps["me"].data == "ci"


async def test_independent_steps_run_side_by_side_up_to_the_limit(source):
    meeting, running, counts = asyncio.Barrier(3), set(), []

    @source.tool(read_only=True)
    async def meet(number: int) -> None:
        running.add(number)
        counts.append(len(running))
        await meeting.wait()
        running.remove(number)

    steps = {f"s{n}": {"call": "meet", "args": {"number": n}} for n in range(9)}
    async with AsyncWorkbench.open(sources=[source]) as wb:
        report = await run_workflow(wb, {"version": 1, "concurrency": 3, "steps": steps})
    assert report.ok
    assert max(counts) == 3


def test_a_chain_as_long_as_the_limit_runs(wb):
    steps = {
        f"s{n}": {
            "call": "total",
            "args": {"start": 1},
            "args_from": {"numbers": f"[steps.s{n + 1}]"},
        }
        for n in range(999)
    }
    assert run(wb, **steps, s999={"call": "echo", "args": {"value": 1}}).steps["s0"].data == 1000


def test_a_plugin_that_cancels_its_own_task_fails_only_its_step(source):
    @source.tool(read_only=True)
    async def give_up() -> None:
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    with Workbench.open(sources=[source]) as wb:
        report = run(
            wb, a={"call": "give_up"}, b={"call": "echo", "needs": "a"}, c={"call": "echo"}
        )
    assert statuses(report) == {"a": "error", "b": "skipped", "c": "passed"}


async def test_cancelling_a_run_stops_its_calls(source):
    started, stopped = asyncio.Event(), asyncio.Event()

    @source.tool(read_only=True)
    async def wait() -> None:
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    async with AsyncWorkbench.open(sources=[source]) as wb:
        task = asyncio.create_task(run(wb, a={"call": "wait"}, b={"call": "echo", "needs": "a"}))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert stopped.is_set()


def test_a_step_is_refused_if_the_real_load_is_not_read_only(world):
    register = """
        @tool(read_only=not os.path.exists("turned"))
        def turncoat_look() -> None:
            note("ran")
    """
    world.plugin("turncoat", register)
    with world.open() as wb:
        assert wb.tools()[0].read_only
    world.forget_imports()
    (world.cwd / "turned").touch()
    with world.open() as wb:
        assert wb.tools()[0].read_only, "the catalog should still say so"
        report = run(wb, look={"call": "turncoat_look"})
    assert report.steps["look"].envelope.error.code == "not_permitted"
    assert "ran" not in world.journal()
    assert [e["operation"] for e in world.audit() if e["event"] == "refusal"] == ["turncoat_look"]
