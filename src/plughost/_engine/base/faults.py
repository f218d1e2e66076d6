"""What is wrong with a value, and where in it."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from plughost._engine.base.failures import host_error
from plughost._engine.base.wording import clipped, did_you_mean, listed, sentences
from plughost.contract._errors import ErrorCode, PluginError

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


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_NESTING} levels deep")


def unknown_key(path: Location, known: list[str]) -> Fault:
    names = f"The names here are {listed(known, most=20)}." if known else "It takes none."
    return Fault(path, "is not a known name", did_you_mean(str(path[-1]), known) or names)


def problems_by_field(faults: Iterable[Fault]) -> dict[str, str]:
    problems: dict[str, str] = {}
    for fault in faults:
        problems.setdefault(fault.field, fault.problem)
    return problems


def in_words(faults: Iterable[Fault], whole: str) -> str:
    problems = problems_by_field(faults).items()
    return "; ".join(f"{repr(field) if field else whole} {problem}" for field, problem in problems)


def invalid_arguments(
    operation: str, faults: list[Fault], parameters: Container[object] = ()
) -> PluginError:
    """The records name only the faulty `parameters`, since any other key is the caller's text."""
    advice = sentences(*dict.fromkeys(fault.advice for fault in faults))
    named = dict.fromkeys(key for fault in faults for key in fault.path[:1] if key in parameters)
    start = f"Invalid arguments for {operation!r}"
    return host_error(
        ErrorCode.INVALID_ARGUMENTS,
        f"{start}: {in_words(faults, 'the input')}.",
        advice or "Correct them to fit the operation's input schema, and call again.",
        record=f"{start}: {listed(map(repr, named))}." if named else f"{start}.",
        fields=problems_by_field(faults),
    )


def too_large(message: str, hint: str = "Send less, or flatter, data.") -> PluginError:
    return host_error(ErrorCode.INPUT_TOO_LARGE, message, hint)
