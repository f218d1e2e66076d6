"""An application's values, as expressions in a plugin's source."""

import dataclasses
import math
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, NewType, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from plughost.authoring._code import Brackets, Code, Imports, Unwritable, around, is_name, quoted
from plughost.contract._file import File
from plughost.contract._file_names import media_type_of


def literal(value: Any, kind: Any, imports: Imports) -> Code:
    """Return `value` as source. `kind` is its declared type, which alone reveals a `NewType`."""
    kind = _narrowed(kind)
    if isinstance(kind, NewType) and value is not None:
        return Brackets(f"{imports.of(kind)}(", [literal(value, kind.__supertype__, imports)], ")")
    if isinstance(value, Enum) and is_name(value.name):
        return f"{imports.of(type(value))}.{value.name}"
    if isinstance(value, File):
        return _file(value, imports)
    if isinstance(value, BaseModel):
        return _model(value, imports)
    if dataclasses.is_dataclass(value):
        return _instance(value, [f.name for f in dataclasses.fields(value) if f.init], imports)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return _instance(value, list(value._fields), imports)
    if type(value) in (list, tuple, set, frozenset, dict):
        return _container(value, kind, imports)
    return _scalar(value, imports)


def _narrowed(kind: Any) -> Any:
    origin, arguments = get_origin(kind), [one for one in get_args(kind) if one is not NoneType]
    is_optional = origin in (Union, UnionType) and len(arguments) == 1
    return _narrowed(arguments[0]) if origin is Annotated or is_optional else kind


def _container(value: Any, kind: Any, imports: Imports) -> Code:
    first, *_, last = (get_args(kind) or (None,)) * 2
    if isinstance(value, dict):
        pairs = ((literal(key, first, imports), member) for key, member in value.items())
        return Brackets("{", [around(f"{k}: ", literal(v, last, imports)) for k, v in pairs], "}")
    places = get_args(kind) if isinstance(value, tuple) else ()
    kinds = places if len(places) == len(value) and last is not ... else [first] * len(value)
    items = [literal(item, one, imports) for item, one in zip(value, kinds, strict=True)]
    if isinstance(value, list):
        return Brackets("[", items, "]")
    if isinstance(value, tuple):
        return Brackets("(", items, ")", is_tuple=True)
    members = Brackets("{", sorted(items, key=str), "}")
    if items and isinstance(value, set):
        return members
    return Brackets(f"{type(value).__name__}(", [members] if items else [], ")")


def _file(file: File, imports: Imports) -> Code:
    items = [_scalar(file.data, imports), f"name={quoted(file.name)}"]
    if file.media_type != media_type_of(file.name):
        items.append(f"media_type={quoted(file.media_type)}")
    return Brackets(f"{imports.of(File)}(", items, ")")


def _model(value: BaseModel, imports: Imports) -> Code:
    model = type(value)
    name = imports.of(model.__pydantic_generic_metadata__["origin"] or model)
    fields = model.model_fields
    # A type checker and pydantic do not always agree on the keyword for an alias.
    if not any(field.validation_alias or not is_name(key) for key, field in fields.items()):
        with suppress(Unwritable):
            return _call(name, value, {key: f.annotation for key, f in fields.items()}, imports)
    given = value.model_dump(
        mode="json", by_alias=True, exclude_unset=True, exclude={*model.model_computed_fields}
    )
    return Brackets(f"{name}.model_validate(", [literal(given, None, imports)], ")")


def _instance(value: Any, fields: list[str], imports: Imports) -> Code:
    kinds = {}
    with suppress(NameError):
        kinds = get_type_hints(type(value))
    return _call(imports.of(type(value)), value, {key: kinds.get(key) for key in fields}, imports)


def _call(name: str, value: Any, kinds: dict[str, Any], imports: Imports) -> Code:
    items = [around(f"{k}=", literal(getattr(value, k), one, imports)) for k, one in kinds.items()]
    return Brackets(f"{name}(", items, ")")


def _scalar(value: Any, imports: Imports) -> str:
    if type(value) is str:
        return quoted(value)
    if type(value) is bytes:
        return repr(value) if b'"' in value else f'b"{repr(value)[2:-1]}"'
    if type(value) is float:
        return repr(value) if math.isfinite(value) else f'float("{value}")'
    if type(value) in (NoneType, bool, int):
        return repr(value)
    if isinstance(value, Decimal) and str(value).isdigit():
        return f"{imports.of(Decimal)}({value})"
    if isinstance(value, Path):
        return f"{imports.of(Path)}({quoted(value.as_posix())})"
    if isinstance(value, date | time):
        return f"{imports.of(type(value))}.fromisoformat({quoted(value.isoformat())})"
    if isinstance(value, timedelta):
        return f"{imports.of(timedelta)}(seconds={value.total_seconds()!r})"
    # A decimal, a UUID, an address or a URL is made from its own text. A secret's text is a mask.
    with suppress(TypeError, ValueError):
        if type(value)(str(value)) == value:
            return f"{imports.of(type(value))}({quoted(str(value))})"
    raise Unwritable
