"""Where a plugin's code lies, and whether it has changed."""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes
from importlib.util import cache_from_source
from pathlib import Path

from plughost._engine.discovery.scan import Candidate

_IMPORTABLE = tuple(all_suffixes())
_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}


def find_module(name: str, search_path: list[str]) -> ModuleSpec | None:
    """Find a top-level module without running it."""
    return PathFinder.find_spec(name, search_path)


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


def source_roots(candidate: Candidate) -> list[Path]:
    """The plugin's top-level module or package, and the rest of an editable install."""
    folders = editable_folders(candidate)
    spec = find_module(candidate.package, [*candidate.search_path, *map(str, folders)])
    if spec is None and candidate.editable:
        spec = _from_import_hooks(candidate.package)
    if spec is None:
        return folders
    locations = spec.submodule_search_locations or filter(None, [spec.origin])
    return [*map(Path, locations), *folders]


def source_files(roots: Iterable[Path]) -> Iterator[str]:
    for root in roots:
        if root.is_file():
            yield str(root)
            continue
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = [s for s in subfolders if s.isidentifier() and s not in _NOT_SOURCE]
            yield from (os.path.join(folder, name) for name in names if name.endswith(_IMPORTABLE))


def file_stamp(path: str | Path) -> tuple[int, ...]:
    """Differs after any edit, even one that keeps the size and restores the modification time."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def fingerprint(candidate: Candidate) -> str:
    """Changes when the plugin is upgraded, reinstalled or edited."""
    stamps = [(file, file_stamp(file)) for file in sorted(source_files(source_roots(candidate)))]
    return hashlib.sha256(
        ascii((candidate.distribution, candidate.version, stamps)).encode()
    ).hexdigest()


def forget_stale_bytecode(candidate: Candidate) -> None:
    """Python trusts a .pyc if size and whole second match, and so would miss a quick edit."""
    for file in source_files(source_roots(candidate)):
        with suppress(OSError):
            if os.stat(cached := cache_from_source(file)).st_mtime_ns < os.stat(file).st_mtime_ns:
                os.unlink(cached)


def _from_import_hooks(name: str) -> ModuleSpec | None:
    # setuptools maps a flat editable project through a finder of its own. `find_spec` in
    # importlib.util would answer from sys.modules, which may be out of date.
    specs = (finder.find_spec(name, None) for finder in sys.meta_path)
    return next(filter(None, specs), None)
