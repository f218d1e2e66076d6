import json
from dataclasses import dataclass
from typing import Any, Literal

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


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
