import json
from dataclasses import dataclass
from typing import Any, Literal

from plughost.contract._envelope import Envelope

StepStatus = Literal["passed", "failed", "error", "skipped"]
"""A status says how a step ended. `StepResult` explains the four values."""


@dataclass(frozen=True)
class StepResult:
    """A step result holds the outcome of one step of a workflow."""

    name: str
    """The step's name."""
    operation: str
    """The operation that the step calls."""
    description: str
    """The step's description from the workflow."""
    status: StepStatus
    """`passed` if all went well, `failed` if an expectation did not hold, `error` if the call or
    another expression failed, and `skipped` if a step that it needs did not pass.
    """
    problems: tuple[str, ...] = ()
    """Why the step did not pass."""
    envelope: Envelope | None = None
    """The call's result, or `None` if no call was made."""
    shown: Any = None
    """The value of the step's `show` expression."""

    @property
    def ok(self) -> bool:
        """This is true if the step passed."""
        return self.status == "passed"

    @property
    def data(self) -> Any:
        """This is the data that the call returned, or `None` if no call was made."""
        return self.envelope.data if self.envelope else None

    @property
    def duration_ms(self) -> float:
        """This is how long the call took in milliseconds, or 0 if no call was made."""
        return float(self.envelope.meta["duration_ms"]) if self.envelope else 0.0

    @property
    def warnings(self) -> list[str]:
        """This lists the warnings that came with the call's result."""
        return list(self.envelope.meta["warnings"]) if self.envelope else []

    def to_dict(self) -> dict[str, Any]:
        """Return the step as JSON data, as it appears in `WorkflowReport.to_dict`."""
        return {
            "name": self.name,
            "operation": self.operation,
            "description": self.description,
            "status": self.status,
            "problems": list(self.problems),
            "shown": self.shown,
            "envelope": self.envelope.to_dict() if self.envelope else None,
        }


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
