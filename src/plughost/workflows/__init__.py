"""Read-only checks and queries, written as named steps in a TOML file."""

from plughost.workflows._api import check_workflow, run_workflow
from plughost.workflows._file import WorkflowError
from plughost.workflows._report import WorkflowReport
from plughost.workflows._step_result import StepResult, StepStatus

__all__ = [
    "StepResult",
    "StepStatus",
    "WorkflowError",
    "WorkflowReport",
    "check_workflow",
    "run_workflow",
]
