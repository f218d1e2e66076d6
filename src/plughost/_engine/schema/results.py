"""A handler's result, checked and turned into JSON. It is refused sooner than altered."""

import dataclasses
import math
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from pydantic_core import PydanticSerializationError, ValidationError, from_json, to_json

from plughost._engine.base.failures import as_failure, host_error, shown
from plughost._engine.base.faults import (
    MAX_NESTING,
    Fault,
    Location,
    TooDeep,
    in_words,
    validation_faults,
)
from plughost._engine.base.json_input import why_unreadable
from plughost._engine.base.secrets import Secrets
from plughost._engine.schema.misfits import Misfits
from plughost._engine.schema.validators import Validators
from plughost.contract._errors import ErrorCode, PluginError

if TYPE_CHECKING:
    from plughost._engine.schema.signature import Outputs

_TEXT = frozenset({str})
_PLAIN = frozenset({str, int, bool, type(None)})
# pydantic writes NaN as null unless a model says otherwise, so any of these calls for a look.
_maybe_not_finite = re.compile(rb"null|NaN|Infinity").search


def output_encoder(outputs: "Outputs | None") -> Callable[[Any], bytes]:
    if outputs is None:
        return encode_untyped

    model, validators = outputs.model, Validators(outputs.adapter)
    serialize = outputs.adapter.serializer.to_json
    field_count = len(getattr(model, "__pydantic_fields__", ())) or None
    exact_types = _plain_field_types(model) if hasattr(model, "model_dump") else None

    def encode(result: Any) -> bytes:
        # Plain fields of exactly their declared types leave nothing for the checks below to find.
        if (
            type(result) is model
            and exact_types
            and [*map(type, result.__dict__.values())] == exact_types
        ):
            try:
                return serialize(result, by_alias=True)
            except PydanticSerializationError:
                pass
        # An instance of the model was validated when it was made, unless it lacks fields.
        if type(result) is not model or len(getattr(result, "__dict__", ())) != field_count:
            result = conforming(result)
        try:
            text = serialize(result, by_alias=True, warnings="error")
        except PydanticSerializationError as error:
            _require_json(result)
            raise _invalid([_serialization_fault(error)]) from None
        if _maybe_not_finite(text):
            _require_json(result)
        return text

    def conforming(result: Any) -> Any:
        _require_json(result)
        if isinstance(model, type) and field_count and isinstance(result, model):
            result = dict(_members(result))
        if (misfits := Misfits(result, outputs.accepted)).faults:
            raise _invalid(misfits.faults)
        validator = validators.failing_fast if misfits.is_large else validators.thorough
        # Strict, because "5" for a number would be altered. As JSON, a date may be a string.
        try:
            return validator.validate_python(result, strict=True)
        except ValidationError:
            pass
        try:
            return validator.validate_json(encode_untyped(result), strict=True)
        except ValidationError as error:
            raise _invalid(validation_faults(error)) from None

    return encode


def _plain_field_types(model: Any) -> list[type] | None:
    """The types of a model's fields, if all are plain and the model adds nothing to them."""
    fields, added = model.__pydantic_fields__.values(), model.__pydantic_decorators__
    if added.computed_fields or added.field_serializers or added.model_serializers:
        return None
    if model.model_config.get("extra") == "allow":
        return None
    types = [field.annotation for field in fields]
    serializes = any(hasattr(item, "when_used") for field in fields for item in field.metadata)
    return types if all(kind in (str, int, bool) for kind in types) and not serializes else None


def encode_untyped(result: Any) -> bytes:
    _require_json(result)
    try:
        return to_json(result, fallback=os.fspath)
    except PydanticSerializationError as error:
        raise _invalid([_serialization_fault(error)]) from None


def _require_json(result: Any) -> None:
    try:
        fault = first_fault(result)
    except TooDeep as error:
        fault = Fault((), f"is {error}, or contains itself")
    if fault:
        raise _invalid([fault])


def first_fault(value: Any, path: Location = ()) -> Fault | None:
    """The first thing in `value` that JSON cannot hold as it is."""
    if isinstance(value, dict):
        members: Any = value.items()
        if not _TEXT.issuperset(map(type, value)) and _has_colliding_keys(value):
            return Fault(path, "has keys that would be the same in JSON")
    elif isinstance(value, list | tuple | set | frozenset | deque):
        members = enumerate(value)
    elif hasattr(value, "__pydantic_serializer__") and not isinstance(value, type):
        members = _dumped(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        members = _members(value)
    else:
        return _leaf_fault(value, path)
    if len(path) >= MAX_NESTING:
        raise TooDeep
    for key, member in members:
        if type(member) not in _PLAIN and (fault := first_fault(member, (*path, key))):
            return fault
    return None


def _has_colliding_keys(value: dict[Any, Any]) -> bool:
    with suppress(PydanticSerializationError, TypeError):  # a key with no JSON form fails later
        return len(from_json(to_json(dict.fromkeys(value)))) < len(value)
    return False


def _leaf_fault(value: Any, path: Location) -> Fault | None:
    if isinstance(value, Enum):
        return first_fault(value.value, path)
    if isinstance(value, float | Decimal):
        finite = value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)
        return None if finite else Fault(path, "is NaN or infinity, which JSON cannot hold")
    if isinstance(value, PurePath):
        return None
    if not isinstance(value, Iterator):  # pydantic would drain it, and it may never end
        try:
            to_json(value)
        except PydanticSerializationError:
            pass
        else:
            return None
    return Fault(path, f"is of type {type(value).__name__}, which JSON cannot hold")


def _dumped(model: Any) -> Any:
    """A model's members after its own serializers, which may well make JSON of an odd type."""
    serializer = model.__pydantic_serializer__
    try:
        dumped = serializer.to_python(model, warnings=False)
    except (PydanticSerializationError, ValueError):
        return _members(model)
    members = dumped.items() if isinstance(dumped, dict) else [("root", dumped)]
    try:
        serializer.to_json(model, warnings=False)
    except PydanticSerializationError:
        return members
    return [(name, _numbers_in(member)) for name, member in members]


def _numbers_in(value: Any) -> Any:
    """`value` with every leaf but its floats blanked, since they are known to serialize."""
    if isinstance(value, dict):
        return {key: _numbers_in(member) for key, member in value.items()}
    if isinstance(value, list | tuple | set | frozenset | deque):
        return [_numbers_in(item) for item in value]
    return value if isinstance(value, float) else None


def _members(instance: Any) -> list[tuple[str, Any]]:
    if dataclasses.is_dataclass(instance):
        return [(f.name, getattr(instance, f.name)) for f in dataclasses.fields(instance)]
    fields = type(instance).__pydantic_fields__
    return [(getattr(fields.get(name), "alias", None) or name, value) for name, value in instance]


def _serialization_fault(error: PydanticSerializationError) -> Fault:
    # Only the field and the type are taken, since pydantic's text goes on to quote the value.
    field = re.search(r"field_name='([^']*)'", str(error))
    expected = re.search(r"Expected `([^`]*)`", str(error))
    problem = (
        f"must be of type {expected[1]}" if expected else f"cannot be written as JSON ({error})"
    )
    return Fault((field[1],) if field else (), problem)


def limited(output: bytes, limit: float) -> bytes:
    if len(output) > limit:
        raise oversized(output, limit)
    return output


def oversized(output: bytes, limit: float) -> PluginError:
    return host_error(
        ErrorCode.OUTPUT_TOO_LARGE,
        f"The result is {len(output)} bytes of JSON, which is over the limit of {limit}.",
        "Ask for less, or raise limits.output_bytes in the settings.",
    )


def unreadable(error: ValueError) -> PluginError:
    """For a result that was written as JSON, and cannot be read back."""
    return _invalid([Fault((), why_unreadable(error))])


def _invalid(faults: list[Fault]) -> PluginError:
    return host_error(
        ErrorCode.INVALID_OUTPUT,
        f"The plugin's result is invalid: {in_words(faults, 'the result')}.",
        "Report this to the plugin's author.",
        record="The plugin's result is invalid.",  # its keys may come from the arguments
    )


def for_caller(
    name: str, failure: PluginError, secrets: Secrets, most_bytes: int
) -> tuple[PluginError, bytes]:
    """A failure that is fit to show, and its data as JSON if it has any."""
    try:
        output = b"" if failure.data is None else limited(encode_untyped(failure.data), most_bytes)
    except Exception as unfit:
        failure, output = as_failure(name, unfit), b""
    return shown(failure, secrets), output
