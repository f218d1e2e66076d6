"""A Python file in a plugin directory, and the plugin classes that it defines."""

import hashlib
import inspect
import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from plughost.classes._base import BasePlugin
from plughost.contract._paths import expand_home


def files_in(directory: Path) -> list[Path]:
    """Return the `.py` files directly in it, except those that start with `_` or a dot."""
    return sorted(path for path in directory.glob("[!_.]*.py") if path.is_file())


def absolute_path(file: str | Path) -> Path:
    """Return the path as `files_in` would. A link is not followed, since its target may change."""
    path = expand_home(file)
    return path.parent.resolve() / path.name


def plugin_classes(path: Path, prefix: str) -> list[type[BasePlugin]]:
    """Run the file again, and return the plugin classes that it defines rather than imports."""
    name = f"{_package_for(path.parent, prefix)}.{path.stem.replace('.', '_')}"
    module = module_from_spec(spec_from_file_location(name, path) or ModuleSpec(name, None))
    previous, sys.modules[name] = sys.modules.get(name), module
    try:
        # Compile the source here, since a .pyc would hide an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        sys.modules.pop(name)
        sys.modules.update({name: previous} if previous else {})
        raise
    defined = (v for v in vars(module).values() if inspect.isclass(v) and v.__module__ == name)
    plugins = [kind for kind in dict.fromkeys(defined) if issubclass(kind, BasePlugin)]
    return [kind for kind in plugins if not _is_a_base(kind, plugins)]


def _is_a_base(kind: type[BasePlugin], others: list[type[BasePlugin]]) -> bool:
    """A base lacks both `METADATA` and `execute`, or lacks one of them and has a subclass."""
    lacks = [not hasattr(kind, "METADATA"), inspect.isabstract(kind)]
    has_subclass = any(other is not kind and issubclass(other, kind) for other in others)
    return all(lacks) or (any(lacks) and has_subclass)


def _package_for(directory: Path, prefix: str) -> str:
    """Each directory is a package, so file names may repeat, and relative imports work."""
    name = f"{prefix}_{hashlib.sha256(os.fsencode(directory)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(directory)]
        sys.modules[name] = module_from_spec(spec)
    return name
