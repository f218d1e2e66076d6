import json
from dataclasses import dataclass
from typing import Any, Literal, get_args

from plughost.contract._envelope import Envelope

StepStatus = Literal["passed", "failed", "error", "skipped"]


@dataclass(frozen=True)
class StepResult:
    """How one step ended. `failed` is an unmet expectation; `error` is a call that failed."""

    name: str
    operation: str
    description: str
    status: StepStatus
    problems: tuple[str, ...] = ()
    envelope: Envelope | None = None
    """The call's answer, if the call was made."""
    shown: Any = None
    """The value of the step's `show` expression."""

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    @property
    def data(self) -> Any:
        return self.envelope.data if self.envelope else None

    @property
    def duration_ms(self) -> float:
        return float(self.envelope.meta["duration_ms"]) if self.envelope else 0.0

    @property
    def warnings(self) -> list[str]:
        return list(self.envelope.meta["warnings"]) if self.envelope else []

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "operation": self.operation,
            "description": self.description,
            "status": self.status,
            "problems": list(self.problems),
            "shown": self.shown,
            "envelope": self.envelope.to_dict() if self.envelope else None,
        }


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
        from plughost.workflows._junit import junit_xml

        return junit_xml(self)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
