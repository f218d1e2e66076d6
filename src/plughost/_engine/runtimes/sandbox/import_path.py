"""Where on the import path a file would be taken for code."""

import os
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path

from plughost._engine.base.packages import MODULE_PARTS

_MOST_FOLDERS_SEARCHED = 1000


def is_module(path: Path) -> bool:
    return path.name.endswith(MODULE_PARTS) or os.path.exists(path / "__init__.py")


def is_library(path: Path) -> bool:
    """Whether it is all code, unlike a project's folder that is on the import path."""
    return path.name in ("site-packages", "dist-packages") or is_module(path)


def code_reached_by(path: Path, libraries: Iterable[Path], projects: list[Path]) -> Path | None:
    """The code that one who can write to `path` could change, add to or stand in for."""
    for library in libraries:
        if path.is_relative_to(library) or library.is_relative_to(path):
            return library
    for project in projects:
        if project.is_relative_to(path):
            return project
        if path.is_relative_to(project):
            top = project / path.relative_to(project).parts[0]
            if _is_imported(top, projects):
                return top
    return None


def _is_imported(top: Path, projects: list[Path]) -> bool:
    """A new folder with a name of its own, such as `out`, is imported by nobody."""
    if top.name == "__pycache__" or is_module(top):
        return True
    if not top.name.isidentifier():
        return False
    if top.name in sys.stdlib_module_names or top.name in sys.modules or _holds_modules(top):
        return True
    # With an __init__.py, it would take the place of a module that has the same name.
    if found := PathFinder.find_spec(top.name, [*map(str, projects), *sys.path]):
        places = [found.origin] if found.origin else found.submodule_search_locations or []
        return any(Path(os.path.realpath(place)) != top for place in places)
    others = (one for one in sys.meta_path if one is not PathFinder and hasattr(one, "find_spec"))
    return any(finder.find_spec(top.name, None) for finder in others)


def _holds_modules(folder: Path) -> bool:
    for _, folders, files in islice(os.walk(folder), _MOST_FOLDERS_SEARCHED):
        folders[:] = filter(str.isidentifier, folders)
        if any(name.endswith(".py") and name[:-3].isidentifier() for name in files):
            return True
    return False
