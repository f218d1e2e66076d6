"""Checking a call's arguments against a function's signature."""

import operator
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any

from pydantic_core import ValidationError

from plughost._engine.calling.call import Call
from plughost._engine.calling.shape import Fault, TooDeep, misfits
from plughost._engine.wording import sentences
from plughost.contract.errors import ErrorCode, PluginValidationError

if TYPE_CHECKING:
    from plughost._engine.registry.signature import Inputs

MOST_FAULTS = 10


def argument_checker(inputs: "Inputs") -> Callable[[dict[str, Any], Call], dict[str, Any]]:
    validate = inputs.adapter.validator.validate_python
    schema = inputs.schema

    def check(arguments: dict[str, Any], call: Call) -> dict[str, Any]:
        try:
            faults = list(islice(misfits(arguments, [schema], schema), MOST_FAULTS))
        except TooDeep as error:
            raise too_large(f"The arguments are {error}.") from None
        try:
            # Never strict, even if a model asks for it: JSON has no dates, enums or tuples.
            checked: dict[str, Any] = validate(arguments, strict=False)
        except ValidationError as error:
            if not faults and (exact := _with_large_integers(arguments)) is not arguments:
                return check(exact, call)
            faults += validation_faults(error)
        if faults:
            raise invalid_arguments(call.name, faults)
        return checked

    def check_scalars(arguments: dict[str, Any], call: Call) -> dict[str, Any]:
        # Scalars of exactly the right types leave nothing for the walk to find.
        try:
            return validate(arguments, strict=True)  # type: ignore[no-any-return]
        except ValidationError:
            return check(arguments, call)

    return check_scalars if inputs.only_scalars else check


def _with_large_integers(value: Any) -> Any:
    """To JSON Schema 1e20 is an integer, but not to pydantic. `value` itself if it has none."""
    if isinstance(value, float) and abs(value) >= 2**63:
        return int(Decimal(repr(value)))
    if not isinstance(value, dict | list):
        return value
    members = list(value.values()) if isinstance(value, dict) else value
    exact = [_with_large_integers(member) for member in members]
    if all(map(operator.is_, exact, members)):
        return value
    return dict(zip(value, exact, strict=True)) if isinstance(value, dict) else exact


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
