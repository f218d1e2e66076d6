from dataclasses import dataclass
from typing import Any, get_args

from plughost.workflows._junit import junit_xml
from plughost.workflows._step_result import StepResult, StepStatus


@dataclass(frozen=True)
class WorkflowReport:
    """How a run ended. `steps` are by name, in the order of the file."""

    name: str
    steps: dict[str, StepResult]
    duration_ms: float

    @property
    def ok(self) -> bool:
        return all(step.ok for step in self.steps.values())

    @property
    def counts(self) -> dict[str, int]:
        """The number of steps with each status."""
        statuses = [step.status for step in self.steps.values()]
        return {status: statuses.count(status) for status in get_args(StepStatus)}

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "name": self.name,
            "counts": self.counts,
            "duration_ms": self.duration_ms,
            "steps": [step.to_dict() for step in self.steps.values()],
        }

    def to_junit(self) -> str:
        """JUnit XML, with a test case for each step. Save it as UTF-8."""
        return junit_xml(self.name, self.steps.values(), self.duration_ms)
