from dataclasses import dataclass
from typing import Any, get_args

from plughost.workflows._junit import junit_xml
from plughost.workflows._step_result import StepResult, StepStatus


@dataclass(frozen=True)
class WorkflowReport:
    """A report holds the outcome of one run of a workflow."""

    name: str
    """The workflow's name."""
    steps: dict[str, StepResult]
    """The result of each step by name, in the order of the file."""
    duration_ms: float
    """How long the whole run took, in milliseconds."""

    @property
    def ok(self) -> bool:
        """This is true if every step passed."""
        return all(step.ok for step in self.steps.values())

    @property
    def counts(self) -> dict[str, int]:
        """This maps each of the four statuses to the number of steps that have it."""
        statuses = [step.status for step in self.steps.values()]
        return {status: statuses.count(status) for status in get_args(StepStatus)}

    def to_dict(self) -> dict[str, Any]:
        """Return the report as JSON data, in the form that `plughost run --json` prints."""
        return {
            "ok": self.ok,
            "name": self.name,
            "counts": self.counts,
            "duration_ms": self.duration_ms,
            "steps": [step.to_dict() for step in self.steps.values()],
        }

    def to_junit(self) -> str:
        """Return the report as JUnit XML, with a test case for each step. Save it as UTF-8."""
        return junit_xml(self.name, self.steps.values(), self.duration_ms)
