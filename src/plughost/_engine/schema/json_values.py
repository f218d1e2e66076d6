"""Whether JSON can hold a Python value as it is."""

import copy
import dataclasses
import io
import math
import os
import sys
from collections import deque
from collections.abc import AsyncIterator, Iterator
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from plughost._engine.base.faults import MAX_NESTING, Fault, Location, TooDeep
from plughost._engine.schema.numpy_values import is_numpy, python_value
from plughost.contract._file import File, written

_TEXT = frozenset({str})
_PLAIN = frozenset({str, int, bool, type(None)})
_SEND_NONE = (
    "To send a missing value, the plugin must return None and allow it in its return type, as in "
    "`x if math.isfinite(x) else None`, or with pandas "
    "`data.astype(object).where(data.notna(), None)`."
)
_CONVERT = "The plugin must turn it into plain data, as `tolist()` or `str()` do."
_YIELD = "The plugin must return a list, or give the handler `Iterator[…]` as its return type."
USE_FILE = "Bytes pass only as UTF-8 text. For any other content, use plughost.File(data, name=…)."
_SAVE = (
    "To return it as a file, the plugin must write it to an io.BytesIO, "
    "and return plughost.File(buffer.getvalue(), name=…)."
)
_WAYS_TO_SAVE = ("save", "savefig")  # as of an image, a workbook or a figure
_ADVICE_BY_TYPE = {
    "NAType": _SEND_NONE,
    "NaTType": _SEND_NONE,
    "DataFrame": 'The plugin can return its rows, as in `frame.to_dict("records")`.',
    "Series": "The plugin can return `series.to_list()` or `series.to_dict()`.",
}


class TooManyItems(Exception):
    """An array that is sure to be over the limit, and would be costly even to convert."""

    def __init__(self, count: int) -> None:
        self.count = count


def json_value(value: Any, most_bytes: float = math.inf) -> tuple[Any, Fault | None]:
    """`value`, with Python's values in place of NumPy's; and what JSON still cannot hold of it.

    Raises `TooDeep` and `TooManyItems`.
    """
    if (fault := _first_fault(value)) and "numpy" in sys.modules:
        value = _without_numpy(value, most_bytes, 0)
        fault = _first_fault(value)
    return value, fault


def as_json(value: Any) -> Any:
    """pydantic's `fallback`, for what `json_value` lets through and pydantic does not know."""
    return written(value) if isinstance(value, File) else os.fspath(value)


def file_as_json(value: Any) -> Any:
    """The `fallback` of a declared type, for a file where that type says `Any`."""
    if not isinstance(value, File):
        raise PydanticSerializationError(f"Unable to serialize unknown type: {type(value)}")
    return written(value)


def _without_numpy(value: Any, most_bytes: float, depth: int) -> Any:
    if type(value) in _PLAIN:
        return value
    if is_numpy(value):
        if value.size * len("0,") > most_bytes:
            raise TooManyItems(value.size)
        holds_objects, value = value.dtype.hasobject, python_value(value)
        if not holds_objects:
            return value
    if depth > MAX_NESTING:
        raise TooDeep

    def converted(member: Any) -> Any:
        return _without_numpy(member, most_bytes, depth + 1)

    if isinstance(value, dict):
        return {converted(key): converted(member) for key, member in value.items()}
    if isinstance(value, list | tuple | set | frozenset | deque):
        return (tuple if isinstance(value, tuple) else list)(map(converted, value))
    # An object without a fault may have a serializer of its own, which expects its arrays.
    if isinstance(value, type) or not _first_fault(value):
        return value
    if dataclasses.is_dataclass(value):
        value = copy.copy(value)
        for name, member in members_of(value):
            object.__setattr__(value, name, converted(member))
    elif hasattr(value, "model_copy"):
        value = value.model_copy(update={name: converted(member) for name, member in value})
    return value


def _first_fault(value: Any, path: Location = ()) -> Fault | None:
    """The first thing in `value` that JSON cannot hold as it is."""
    if isinstance(value, dict):
        members: Any = value.items()
        if not _TEXT.issuperset(map(type, value)) and (problem := _problem_with_keys(value)):
            return Fault(path, problem)
    elif isinstance(value, list | tuple | set | frozenset | deque):
        members = enumerate(value)
    elif hasattr(value, "__pydantic_serializer__") and not isinstance(value, type):
        members = _dumped(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        members = members_of(value)
    else:
        return _leaf_fault(value, path)
    if len(path) >= MAX_NESTING:
        raise TooDeep
    for key, member in members:
        if type(member) not in _PLAIN and (fault := _first_fault(member, (*path, key))):
            return fault
    return None


def _problem_with_keys(value: dict[Any, Any]) -> str | None:
    try:
        written = from_json(to_json(dict.fromkeys(value), fallback=os.fspath))
    except (PydanticSerializationError, TypeError):
        return "has a key that JSON cannot hold"
    return "has keys that would be the same in JSON" if len(written) < len(value) else None


def _leaf_fault(value: Any, path: Location) -> Fault | None:
    if isinstance(value, Enum):
        return _first_fault(value.value, path)
    if isinstance(value, float | Decimal):
        finite = value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)
        return (
            None
            if finite
            else Fault(path, "is NaN or infinity, which JSON cannot hold", _SEND_NONE)
        )
    if isinstance(value, PurePath | File):
        return None
    if not isinstance(value, Iterator):  # pydantic would drain it, and it may never end
        try:
            to_json(value)
        except PydanticSerializationError:
            pass
        else:
            return None
    kind = type(value).__name__
    advice = _YIELD if isinstance(value, Iterator | AsyncIterator) else _CONVERT
    if isinstance(value, bytes | bytearray | memoryview):
        advice = USE_FILE
    elif isinstance(value, io.IOBase) or any(hasattr(type(value), way) for way in _WAYS_TO_SAVE):
        advice = _SAVE
    return Fault(
        path, f"is of type {kind}, which JSON cannot hold", _ADVICE_BY_TYPE.get(kind, advice)
    )


def _dumped(model: Any) -> Any:
    """A model's members after its own serializers, which may well make JSON of an odd type."""
    serializer = model.__pydantic_serializer__
    try:
        dumped = serializer.to_python(model, warnings=False)
    except (PydanticSerializationError, ValueError):
        return members_of(model)
    members = dumped.items() if isinstance(dumped, dict) else [("root", dumped)]
    try:
        serializer.to_json(model, warnings=False, fallback=file_as_json)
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


def members_of(instance: Any) -> list[tuple[str, Any]]:
    if dataclasses.is_dataclass(instance):
        return [(f.name, getattr(instance, f.name)) for f in dataclasses.fields(instance)]
    fields = type(instance).__pydantic_fields__
    return [(getattr(fields.get(name), "alias", None) or name, value) for name, value in instance]
