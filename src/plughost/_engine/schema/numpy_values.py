"""NumPy's values and types as Python's own. NumPy is never imported: whoever has one did that."""

import sys
from datetime import date, datetime, timedelta
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

_FINER_THAN_PYTHON = ("ns", "ps", "fs", "as")
_PYTHON_TYPES: dict[str, Any] = {
    "bool_": bool,
    "timedelta64": timedelta,  # before integer, of which it is a subclass
    "datetime64": datetime | date,
    "integer": int,
    "floating": float,
    "number": float,
    "str_": str,
}


def is_numpy(value: Any) -> bool:
    # While NumPy is being imported, on another thread, it has neither name yet.
    numpy = sys.modules.get("numpy")
    return isinstance(value, (getattr(numpy, "generic", ()), getattr(numpy, "ndarray", ())))


def python_value(value: Any) -> Any:
    """A NumPy value as numbers and lists; or `value` itself, if that would alter it."""
    numpy, kind = sys.modules["numpy"], value.dtype.kind
    if kind == "V" or value.dtype.char in "gG":  # a record has names, and a long double more digits
        return value
    if kind not in "mM":
        return value.tolist()
    exact = value
    if numpy.datetime_data(value.dtype)[0] in _FINER_THAN_PYTHON:
        exact = value.astype(f"{kind}8[us]")
    # NumPy gives a bare count for a time that Python cannot hold.
    is_count = any(type(item) is int for item in numpy.ravel(exact).tolist())
    is_rounded = not numpy.array_equal(exact, value, equal_nan=True)
    return value if is_count or is_rounded else exact.tolist()


def python_type(annotation: Any) -> Any:
    """The type of what `python_value` makes of a result that has this annotation."""
    if (numpy := sys.modules.get("numpy")) is None:
        return annotation
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if getattr(origin, "__module__", "").partition(".")[0] == "numpy":
        if not isinstance(origin, type):  # an alias, such as NDArray
            return python_type(getattr(origin, "__value__", Any))
        if issubclass(origin, numpy.ndarray):
            return list[Any]  # its type does not say how deep it is
        kinds = (
            one for name, one in _PYTHON_TYPES.items() if issubclass(origin, getattr(numpy, name))
        )
        return next(kinds, annotation)
    plain = tuple(map(python_type, arguments[:1] if origin is Annotated else arguments))
    if all(new is old for new, old in zip(plain, arguments, strict=False)):
        return annotation
    return (Union if origin is UnionType else origin)[(*plain, *arguments[len(plain) :])]
