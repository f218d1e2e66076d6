from collections.abc import Coroutine
from typing import Any, overload

from plughost.contract._context import ExecutionContext
from plughost.sdk._async_workbench import AsyncWorkbench
from plughost.sdk._workbench import Workbench
from plughost.workflows._file import Source, read_workflow
from plughost.workflows._plan import plan
from plughost.workflows._report import WorkflowReport
from plughost.workflows._running import Run


def check_workflow(workbench: Workbench | AsyncWorkbench, workflow: Source) -> list[str]:
    """Check a workflow without running it, and return its steps' names.

    Raises `WorkflowError`, which lists the problems.
    """
    definition = read_workflow(workflow)
    if isinstance(workbench, Workbench):
        return list(workbench._on_loop(lambda: plan(definition, workbench._host)))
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
    """Check a workflow, then run it. Await this if the workbench is async.

    `workflow` is a TOML file's path, or a mapping with the same keys. A fault in it raises
    `WorkflowError` before any step runs; a step that fails is in the report.
    """

    async def run(target: AsyncWorkbench) -> WorkflowReport:
        return await Run(read_workflow(workflow), target._host, context).report()

    if isinstance(workbench, Workbench):
        return workbench._loop.run(run(workbench._async))
    return run(workbench)
