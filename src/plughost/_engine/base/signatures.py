import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format


def read_signature(function: Callable[..., Any]) -> inspect.Signature:
    """On every Python, a type that is imported only for checking is no error here."""
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)
