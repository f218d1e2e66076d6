"""Where a plugin's code lies, and whether it has changed."""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import cache_from_source
from pathlib import Path

from plughost._engine.base.files import file_stamp
from plughost._engine.base.packages import IMPORTABLE, find_module, recorded_files
from plughost._engine.model.candidate import Candidate

_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}


def editable_folders(candidate: Candidate) -> list[Path]:
    """The source folders that an editable install adds to `sys.path`."""
    folders = []
    for pth in candidate.pth_files if candidate.editable else ():
        try:
            lines = (candidate.root / pth).read_text(encoding="utf-8-sig").splitlines()
        except (OSError, ValueError):
            continue
        folders += [candidate.root / line for line in lines if os.path.isdir(line)]
    return folders


def own_package(candidate: Candidate) -> tuple[str, list[Path]]:
    """The outermost module around the entry point that is this plugin's alone, and its place.

    A namespace package, or a package of the application's, also holds the code of others.
    """
    search_path = [*candidate.search_path, *map(str, editable_folders(candidate))]
    parts = candidate.module.split(".")
    for depth, part in enumerate(parts, start=1):
        spec = find_module(part, search_path)
        if spec is None and depth == 1 and candidate.editable:
            spec = _from_import_hooks(part)
        if spec is None:
            break
        search_path = list(spec.submodule_search_locations or ())
        if depth == len(parts) or (spec.origin and not _is_anothers(candidate, parts[:depth])):
            places = search_path or filter(None, [spec.origin])
            return ".".join(parts[:depth]), [Path(place) for place in places]
    return candidate.module, []


def source_roots(candidate: Candidate) -> list[Path]:
    """The plugin's own module or package, and the rest of an editable install."""
    return [*own_package(candidate)[1], *editable_folders(candidate)]


def source_files(roots: Iterable[Path], suffixes: tuple[str, ...] = IMPORTABLE) -> Iterator[str]:
    for root in roots:
        if root.is_file():
            yield str(root)
            continue
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = [s for s in subfolders if s.isidentifier() and s not in _NOT_SOURCE]
            yield from (os.path.join(folder, name) for name in names if name.endswith(suffixes))


def fingerprint(candidate: Candidate) -> str:
    """Changes when the plugin is upgraded, reinstalled or edited."""
    files = source_files(source_roots(candidate))
    return _stamped(files, candidate.distribution, candidate.version)


def data_fingerprint(candidate: Candidate) -> str:
    """Changes with any file in an editable plugin's package, since `register` may read one.

    It is apart from `fingerprint`, or a plugin that writes there would be reloaded for ever.
    """
    return _stamped(source_files(own_package(candidate)[1], ("",))) if candidate.editable else ""


def _stamped(files: Iterable[str], *facts: str) -> str:
    stamps = [(file, file_stamp(file)) for file in sorted(files)]
    return hashlib.sha256(ascii((facts, stamps)).encode()).hexdigest()


def forget_stale_bytecode(candidate: Candidate) -> None:
    """Python trusts a .pyc if size and whole second match, and so would miss a quick edit."""
    for file in source_files(source_roots(candidate)):
        with suppress(OSError):
            if os.stat(cached := cache_from_source(file)).st_mtime_ns < os.stat(file).st_mtime_ns:
                os.unlink(cached)


def _is_anothers(candidate: Candidate, package: list[str]) -> bool:
    stem = "/".join(package)
    inside = [file for file in recorded_files(candidate.metadata) if file.startswith(f"{stem}/")]
    return bool(inside) and not any(file.startswith(f"{stem}/__init__.") for file in inside)


def _from_import_hooks(name: str) -> ModuleSpec | None:
    # setuptools maps a flat editable project through a finder of its own. `find_spec` in
    # importlib.util would answer from sys.modules, which may be out of date.
    specs = (finder.find_spec(name, None) for finder in sys.meta_path)
    return next(filter(None, specs), None)
