import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_names(module: str, origins: Mapping[str, str]) -> Callable[[str], Any]:
    """A `__getattr__` for `module`. `origins` has the names that each other module gives it."""

    def get(name: str) -> Any:
        for origin, names in origins.items():
            if name in names.split():
                value = getattr(import_module(f"plughost.{origin}"), name)
                setattr(sys.modules[module], name, value)
                return value
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return get
