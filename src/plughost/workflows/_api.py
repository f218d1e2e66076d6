from collections.abc import Coroutine
from typing import Any, overload

from plughost._engine.host import Host
from plughost.contract._context import ExecutionContext
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._workbench import Workbench
from plughost.workflows._file import Source, Workflow, read_workflow
from plughost.workflows._plan import plan
from plughost.workflows._report import WorkflowReport
from plughost.workflows._running import Run


def check_workflow(workbench: Workbench | AsyncWorkbench, workflow: Source) -> list[str]:
    """Check a workflow without running any step, and return the names of its steps.

    This is a plain function for both kinds of workbench, so do not await it.

    Args:
        workbench: The workbench whose operations the steps call.
        workflow: The path of a TOML file, or a mapping with the same keys.

    Raises:
        WorkflowError: The workflow cannot be read or is not valid.
    """
    return check(workbench, read_workflow(workflow))


def check(workbench: Workbench | AsyncWorkbench, definition: Workflow) -> list[str]:
    async def planned() -> list[str]:
        await find_operations(definition, workbench._host)
        return list(plan(definition, workbench._host))

    if isinstance(workbench, Workbench) and not workbench._loop.is_current:
        return workbench._loop.run(planned())
    return list(plan(definition, workbench._host))


@overload
def run_workflow(
    workbench: Workbench, workflow: Source, *, context: ExecutionContext | None = None
) -> WorkflowReport: ...


@overload
def run_workflow(
    workbench: AsyncWorkbench, workflow: Source, *, context: ExecutionContext | None = None
) -> Coroutine[Any, Any, WorkflowReport]: ...


def run_workflow(
    workbench: Workbench | AsyncWorkbench,
    workflow: Source,
    *,
    context: ExecutionContext | None = None,
) -> WorkflowReport | Coroutine[Any, Any, WorkflowReport]:
    """Check a workflow, run its steps, and return a `WorkflowReport`.

    With an `AsyncWorkbench`, await the result. A step that fails does not raise; it is recorded in
    the report.

    Args:
        workbench: The workbench whose operations the steps call.
        workflow: The path of a TOML file, or a mapping with the same keys. In a mapping, a step's
            `args` may hold `File` values.
        context: The context for every step's call.

    Raises:
        WorkflowError: The workflow cannot be read or is not valid. No step has run.
    """

    async def read_and_run() -> WorkflowReport:
        return await run(workbench._host, read_workflow(workflow), context)

    if isinstance(workbench, Workbench):
        return workbench._loop.run(read_and_run())
    return read_and_run()


async def run(host: Host, definition: Workflow, context: ExecutionContext | None) -> WorkflowReport:
    await find_operations(definition, host)
    return await Run(definition, host, context).report()


async def find_operations(definition: Workflow, host: Host) -> None:
    for step in definition.steps.values():
        await host.find(step.call)
