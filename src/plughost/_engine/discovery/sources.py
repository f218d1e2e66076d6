"""Where a plugin's code lies, and whether it has changed."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import cache_from_source
from pathlib import Path

from plughost._engine.base.files import file_stamp
from plughost._engine.base.packages import IMPORTABLE, find_module, recorded_files
from plughost._engine.discovery.editables import (
    editable_folders,
    is_inside,
    is_module,
    mapped_modules,
)
from plughost._engine.discovery.programs import script_at
from plughost._engine.model.candidate import Candidate

_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}


def own_package(candidate: Candidate) -> tuple[str, list[Path]]:
    """The outermost module around the entry point that is this plugin's alone, and its place.

    A namespace package, or a package of the application's, also holds the code of others.
    """
    if candidate.server:  # the host imports nothing of it
        return "", []
    search_path = [*candidate.search_path, *map(str, editable_folders(candidate))]
    mapped, parts = mapped_modules(candidate), candidate.module.split(".")
    for depth, part in enumerate(parts, start=1):
        name = ".".join(parts[:depth])
        if place := mapped.get(name):
            if depth == len(parts) or is_module(place):
                return name, [place]
            search_path = [str(place)]
            continue
        spec = find_module(part, search_path)
        search_path = list(spec.submodule_search_locations or ()) if spec else []
        if spec is None:
            if candidate.editable and not mapped and (place := _from_import_hooks(name)):
                return name, [place]
        elif depth == len(parts) or (
            spec.origin and not _is_anothers(candidate, name, spec.origin)
        ):
            return name, [Path(one) for one in search_path or filter(None, [spec.origin])]
    return candidate.module, []


def source_roots(candidate: Candidate) -> list[Path]:
    """The plugin's own module or package, and the rest of an editable install."""
    roots = [*own_package(candidate)[1], *editable_folders(candidate)]
    for place in mapped_modules(candidate).values():
        if not any(map(place.is_relative_to, roots)):
            roots.append(place)
    return roots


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


def server_fingerprint(candidate: Candidate, program: Sequence[str]) -> str:
    """Changes with a server's command, its package, its program or the script that this runs."""
    assert candidate.server is not None
    files = [str(candidate.root / file) for file in recorded_files(candidate.metadata)]
    script = script_at(program, Path()) if program else None
    files += [*program[:1], *([program[script]] if script else ())]
    return _stamped((file for file in files if "__pycache__" not in file), *candidate.server.words)


def data_fingerprint(candidate: Candidate) -> str:
    """Changes with any file in an editable plugin's package, since `register` may read one.

    It is apart from `fingerprint`, or a plugin that writes there would be reloaded for ever.
    """
    return _stamped(source_files(own_package(candidate)[1], ("",))) if candidate.editable else ""


def _stamped(files: Iterable[str], *facts: str) -> str:
    import hashlib

    stamps = [(file, file_stamp(file)) for file in sorted(files)]
    return hashlib.sha256(ascii((facts, stamps)).encode()).hexdigest()


def forget_stale_bytecode(candidate: Candidate) -> None:
    """Python trusts a .pyc if size and whole second match, and so would miss a quick edit."""
    for file in source_files(source_roots(candidate)):
        with suppress(OSError):
            if os.stat(cached := cache_from_source(file)).st_mtime_ns < os.stat(file).st_mtime_ns:
                os.unlink(cached)


def _is_anothers(candidate: Candidate, package: str, init: str) -> bool:
    if candidate.project:
        return is_inside(Path(init), candidate.root) or not is_inside(Path(init), candidate.project)
    stem = package.replace(".", "/")
    inside = [file for file in recorded_files(candidate.metadata) if file.startswith(f"{stem}/")]
    return bool(inside) and not any(file.startswith(f"{stem}/__init__.") for file in inside)


def _from_import_hooks(name: str) -> Path | None:
    """For a hook that keeps no list of its own, as that of meson-python."""
    # `find_spec` in importlib.util would answer from sys.modules, which may be out of date.
    hooks = (finder for finder in sys.meta_path if finder is not PathFinder)
    spec = next(filter(None, (finder.find_spec(name, None) for finder in hooks)), None)
    if spec is None or not os.path.isfile(origin := Path(spec.origin or "")):
        return None
    return origin.parent if origin.stem == "__init__" else origin
