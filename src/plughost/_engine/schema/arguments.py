"""Checking a call's arguments against a function's signature."""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from pydantic_core import ValidationError

from plughost._engine.base.explaining import listed_errors
from plughost._engine.base.faults import (
    Fault,
    TooDeep,
    invalid_arguments,
    too_large,
)
from plughost._engine.base.validation import validation_faults
from plughost._engine.schema.misfits import Misfits
from plughost._engine.schema.signature import Inputs
from plughost._engine.schema.validators import Validators


def argument_checker(name: str, inputs: Inputs) -> Callable[..., dict[str, Any]]:
    """The result is a handler's `validate`."""
    validators, schema = Validators(inputs.adapter), inputs.schema
    validate = validators.thorough.validate_python

    def check(arguments: dict[str, Any], request: object) -> dict[str, Any]:
        try:
            misfits = Misfits(arguments, schema)
        except TooDeep as error:
            raise too_large(f"The arguments are {error}.") from None
        faults = misfits.faults
        if inputs.bound:
            faults += [
                Fault((key,), "is not a known name") for key in inputs.bound & arguments.keys()
            ]
        # Nothing makes pydantic stop at the first of a million unknown keys.
        if not (faults and misfits.is_large):
            validator = validators.failing_fast if misfits.is_large else validators.thorough
            try:
                # Never strict, even if a model asks for it: JSON has no dates, enums or tuples.
                checked: dict[str, Any] = validator.validate_python(arguments, strict=False)
            except ValidationError as error:
                overflowed = any(one["type"] == "int_parsing_size" for one in listed_errors(error))
                if (
                    overflowed
                    and not faults
                    and (exact := _with_large_integers(arguments)) is not arguments
                ):
                    return check(exact, request)
                faults += validation_faults(error, arguments, schema)
        if faults:
            raise invalid_arguments(name, faults, schema["properties"])
        return checked

    def check_scalars(arguments: dict[str, Any], request: object) -> dict[str, Any]:
        # Scalars of exactly the right types leave nothing for the walk to find.
        if len(arguments) <= most_keys:
            try:
                return validate(arguments, strict=True)  # type: ignore[no-any-return]
            except ValidationError:
                pass
        return check(arguments, request)

    most_keys = len(schema["properties"])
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
