"""A Python file in a plugin directory, and the plugin classes that it defines."""

import hashlib
import inspect
import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from plughost.classes.base import BasePlugin


def files_in(directory: Path) -> list[Path]:
    """Its own `.py` files, leaving out names that start with `_` or a dot."""
    return sorted(path for path in directory.glob("[!_.]*.py") if path.is_file())


def plugin_classes(path: Path, prefix: str) -> list[type[BasePlugin]]:
    """Run the file afresh. A class that it merely imports belongs to another file."""
    name = f"{_package_for(path.parent, prefix)}.{path.stem.replace('.', '_')}"
    module = module_from_spec(spec_from_file_location(name, path) or ModuleSpec(name, None))
    previous, sys.modules[name] = sys.modules.get(name), module
    try:
        # Compiled here, since a .pyc would hide an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        sys.modules.pop(name)
        sys.modules.update({name: previous} if previous else {})
        raise
    defined = (v for v in vars(module).values() if inspect.isclass(v) and v.__module__ == name)
    plugins = [kind for kind in dict.fromkeys(defined) if issubclass(kind, BasePlugin)]
    return [
        kind for kind in plugins if not inspect.isabstract(kind) and not _is_a_base(kind, plugins)
    ]


def _is_a_base(kind: type[BasePlugin], others: list[type[BasePlugin]]) -> bool:
    """Without `METADATA` or subclasses, it is a mistake, which creating it will report."""
    has_subclass = any(other is not kind and issubclass(other, kind) for other in others)
    return has_subclass and not hasattr(kind, "METADATA")


def _package_for(directory: Path, prefix: str) -> str:
    """Each directory is a package, so file names may repeat, and relative imports work."""
    name = f"{prefix}_{hashlib.sha256(os.fsencode(directory)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(directory)]
        sys.modules[name] = module_from_spec(spec)
    return name
