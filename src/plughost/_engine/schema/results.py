"""A handler's result, checked and turned into JSON. It is refused sooner than altered."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic_core import PydanticSerializationError, ValidationError, to_json

from plughost._engine.base.failures import as_failure, host_error, shown
from plughost._engine.base.faults import Fault, TooDeep, in_words
from plughost._engine.base.json_input import why_unreadable
from plughost._engine.base.json_schema import Schema
from plughost._engine.base.secrets import Secrets
from plughost._engine.base.validation import validation_faults
from plughost._engine.base.wording import sentences
from plughost._engine.schema.attachments import Attachment, joined, json_size, parted, without_marks
from plughost._engine.schema.json_values import (
    TooManyItems,
    as_json,
    file_as_json,
    json_value,
    members_of,
)
from plughost._engine.schema.misfits import Misfits
from plughost._engine.schema.validators import Validators
from plughost.contract._errors import ErrorCode, PluginError
from plughost.contract._file import File, set_aside

if TYPE_CHECKING:
    from plughost._engine.schema.signature import Outputs

_PLAIN = (str, int, bool)
# pydantic writes NaN as null unless a model says otherwise, so any of these calls for a look.
_maybe_not_finite = re.compile(rb"null|NaN|Infinity").search


def output_encoder(
    outputs: "Outputs | None", *, round_trip: bool = False
) -> Callable[[Any, float], bytes]:
    """With `round_trip`, the result is to be read back as its type, and has no computed fields."""
    if outputs is None:
        return encode_untyped

    model, validators = outputs.model, Validators(outputs.adapter)
    serialize = outputs.adapter.serializer.to_json
    serialize = partial(serialize, round_trip=True) if round_trip else serialize
    field_count = len(getattr(model, "__pydantic_fields__", ())) or None
    is_model = isinstance(model, type) and hasattr(model, "model_dump")  # not `Annotated[Model, …]`
    exact_types = _plain_field_types(model) if is_model else None

    def encode(result: Any, most_bytes: float) -> bytes:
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
            result = conforming(_require_json(result, most_bytes))
        try:
            text = serialize(result, by_alias=True, warnings="error", fallback=file_as_json)
        except PydanticSerializationError as error:
            if (plain := _require_json(result, most_bytes)) is not result:
                return encode(plain, most_bytes)
            raise invalid_output([_serialization_fault(error)]) from None
        if _maybe_not_finite(text):
            _require_json(result, most_bytes)
        return text

    def conforming(result: Any) -> Any:
        if isinstance(model, type) and field_count and isinstance(result, model):
            result = dict(members_of(result))
        return _conforming(result, outputs.accepted, validators)

    return encode


def output_decoder(outputs: "Outputs | None") -> Callable[[Any], Any]:
    """The result turns a plugin's JSON data into the declared type, or raises."""
    if outputs is None:
        return lambda data: data
    validators = Validators(outputs.adapter)
    return lambda data: _conforming(data, outputs.published, validators)


def plain_type(outputs: "Outputs | None") -> type | None:
    """The declared type, if a value of exactly that type leaves nothing to check."""
    return outputs.model if outputs and any(outputs.model is one for one in _PLAIN) else None


def _conforming(result: Any, schema: Schema, validators: Validators) -> Any:
    if (misfits := Misfits(result, schema)).faults:
        raise invalid_output(misfits.faults)
    validator = validators.failing_fast if misfits.is_large else validators.thorough
    # Strict, because "5" for a number would be altered. As JSON, a date may be a string.
    try:
        return validator.validate_python(result, strict=True)
    except ValidationError:
        pass
    try:
        return validator.validate_json(encode_untyped(result), strict=True)
    except ValidationError as error:
        raise invalid_output(validation_faults(error)) from None


def _plain_field_types(model: Any) -> list[type] | None:
    """The types of a model's fields, if all are plain and the model adds nothing to them."""
    fields, added = model.__pydantic_fields__.values(), model.__pydantic_decorators__
    if added.computed_fields or added.field_serializers or added.model_serializers:
        return None
    if model.model_config.get("extra") == "allow":
        return None
    types = [field.annotation for field in fields]
    serializes = any(hasattr(item, "when_used") for field in fields for item in field.metadata)
    return types if all(kind in _PLAIN for kind in types) and not serializes else None


def encode_untyped(result: Any, most_bytes: float = math.inf) -> bytes:
    """`most_bytes` only spares the work on a result that is sure to be too large."""
    try:
        return to_json(_require_json(result, most_bytes), fallback=as_json)
    except PydanticSerializationError as error:
        raise invalid_output([_serialization_fault(error)]) from None


def _require_json(result: Any, most_bytes: float) -> Any:
    try:
        result, fault = json_value(result, most_bytes)
    except TooDeep as error:
        fault = Fault((), f"is {error}, or contains itself")
    except TooManyItems as array:
        raise _too_large(f"holds an array of {array.count} items", most_bytes) from None
    if fault:
        raise invalid_output([fault])
    return result


def _serialization_fault(error: PydanticSerializationError) -> Fault:
    # Only the field and the type are taken, since pydantic's text goes on to quote the value.
    field = re.search(r"field_name='([^']*)'", str(error))
    expected = re.search(r"Expected `([^`]*)`", str(error))
    problem = (
        f"must be of type {expected[1]}" if expected else f"cannot be written as JSON ({error})"
    )
    return Fault((field[1],) if field else (), problem)


def written_output(encode: Callable[[Any, float], bytes], result: Any, limit: float) -> bytes:
    """The result's JSON and its files, within the limit."""
    files: list[File] = []
    token = set_aside.set(files)
    try:
        text = encode(result, limit)
    finally:
        set_aside.reset(token)
    if not files:
        return limited(text, limit)
    try:
        text, attachments = without_marks(text, files)
    except ValueError as error:
        raise unreadable(error) from None
    _size_within(text, attachments, limit)
    return joined(text, attachments)


def sized_parts(output: bytes, limit: float) -> tuple[bytes, list[Attachment], int]:
    """An output's JSON, its files, and its size as a caller gets it, which is within the limit."""
    try:
        text, attachments = parted(output)
    except ValueError as error:
        raise unreadable(error) from None
    return text, attachments, _size_within(text, attachments, limit)


def _size_within(text: bytes, attachments: list[Attachment], limit: float) -> int:
    size = len(text)
    for path, file in attachments:
        # The path goes into `meta`, where one long key could be repeated for each of many files.
        size += json_size(file) + sum(len(str(step)) + len(",") for step in path)
    if size > limit:
        raise _oversized(size, limit)
    return size


def limited(output: bytes, limit: float) -> bytes:
    if len(output) > limit:
        raise _oversized(len(output), limit)
    return output


def _oversized(size: int, limit: float) -> PluginError:
    return _too_large(f"is {size} bytes of JSON", limit)


def too_many_items(count: int, limit: float) -> PluginError:
    advice = "Ask for less, read it as a stream (`call --stream`, `wb.stream`), or raise"
    return _too_large(f"has grown to a list of {count} items", limit, advice)


def _too_large(size: str, limit: float, advice: str = "Ask for less, or raise") -> PluginError:
    return host_error(
        ErrorCode.OUTPUT_TOO_LARGE,
        f"The result {size}, which is over the limit of {limit} bytes.",
        f"{advice} limits.output_bytes in the settings.",
    )


def unreadable(error: ValueError) -> PluginError:
    """For a result that was written as JSON, and cannot be read back."""
    return invalid_output([Fault((), why_unreadable(error))])


def invalid_output(faults: list[Fault]) -> PluginError:
    return host_error(
        ErrorCode.INVALID_OUTPUT,
        f"The plugin's result is invalid: {in_words(faults, 'the result')}.",
        sentences(faults[0].advice, "Report this to the plugin's author."),
        record="The plugin's result is invalid.",  # its keys may come from the arguments
    )


def for_caller(
    name: str, failure: PluginError, secrets: Secrets, most_bytes: int
) -> tuple[PluginError, bytes]:
    """A failure that is fit to show, and the output for its data if it has any."""
    try:
        output = (
            b""
            if failure.data is None
            else written_output(encode_untyped, failure.data, most_bytes)
        )
    except Exception as unfit:
        failure, output = as_failure(name, unfit), b""
    return shown(failure, secrets), output
