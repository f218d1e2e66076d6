"""What is wrong with a value, and where in it."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic_core import ValidationError

from plughost._engine.base.wording import clipped, did_you_mean, listed, sentences
from plughost.contract._errors import ErrorCode, PluginValidationError

MAX_NESTING = 64

MOST_FAULTS = 10

Location = tuple[str | int, ...]


class Fault(NamedTuple):
    path: Location
    problem: str
    advice: str = ""

    @property
    def field(self) -> str:
        return clipped(".".join(map(str, self.path)), 200)


class TooDeep(Exception):
    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_NESTING} levels deep")


def unknown_key(path: Location, known: list[str]) -> Fault:
    names = f"The names here are {listed(known, most=20)}." if known else "It takes none."
    return Fault(path, "is not a known name", did_you_mean(str(path[-1]), known) or names)


def validation_faults(error: ValidationError) -> list[Fault]:
    """pydantic's findings, without the values: they end up in logs."""
    details = error.errors(include_input=False, include_context=False, include_url=False)
    return [Fault(detail["loc"], _reworded(detail["msg"])) for detail in details[:MOST_FAULTS]]


def problems_by_field(faults: Iterable[Fault]) -> dict[str, str]:
    problems: dict[str, str] = {}
    for fault in faults:
        problems.setdefault(fault.field, fault.problem)
    return problems


def summary(faults: Iterable[Fault], whole: str) -> str:
    problems = problems_by_field(faults).items()
    return "; ".join(f"{repr(field) if field else whole} {problem}" for field, problem in problems)


def invalid_arguments(operation: str, faults: list[Fault]) -> PluginValidationError:
    advice = sentences(*dict.fromkeys(fault.advice for fault in faults))
    return PluginValidationError(
        f"Invalid arguments for {operation!r}: {summary(faults, 'the input')}.",
        advice or "Correct them to fit the operation's input schema, and call again.",
        fields=problems_by_field(faults),
    )


def too_large(message: str, hint: str = "Send less, or flatter, data.") -> PluginValidationError:
    return PluginValidationError(message, hint, code=ErrorCode.INPUT_TOO_LARGE)


def _reworded(message: str) -> str:
    if message == "Field required":
        return "is required"
    if message.startswith("Input should"):
        return message.replace("Input should", "must", 1)
    return f"is not valid: {message.removeprefix('Value error, ').rstrip('.')}"
