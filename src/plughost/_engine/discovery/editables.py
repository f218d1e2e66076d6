"""Where an editable install finds its source, read from what it installed and without running it.

A back end adds a folder to `sys.path`, which may be a tree of links, or it installs an import hook
that maps the names of modules to paths.
"""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from plughost._engine.base.packages import recorded_files
from plughost._engine.model.candidate import Candidate

# As `site` tries them, so that a worker finds what the host finds.
_PTH_ENCODINGS = ("utf-8-sig", "locale") if sys.version_info >= (3, 12, 4) else ("locale",)


def editable_folders(candidate: Candidate) -> list[Path]:
    """The source folders that it adds to `sys.path`."""
    pth_files = candidate.pth_files if candidate.editable else ()
    texts = (_text(candidate.root / pth, _PTH_ENCODINGS) for pth in pth_files)
    lines = (line for text in texts for line in text.splitlines())
    return [
        candidate.root / line for line in lines if line and os.path.isdir(candidate.root / line)
    ]


def mapped_modules(candidate: Candidate) -> dict[str, Path]:
    """The modules that its import hook finds in its project, each with its file or folder."""
    if (project := candidate.project) is None:
        return {}
    hooks = (f for f in recorded_files(candidate.metadata) if f.endswith(".py") and "/" not in f)
    pairs = (pair for hook in hooks for pair in _pairs_of_text(_text(candidate.root / hook)))
    places = {name: _module_at(Path(path)) for name, path in pairs if os.path.isabs(path)}
    return {
        name: place
        for name, place in places.items()
        if is_inside(place, project)
        # setuptools may take any folder for a namespace package, such as one of data or keys.
        if is_module(place) or name.partition(".")[0] == candidate.package
    }


def is_module(place: Path) -> bool:
    """A module's file or a package's folder, and not a namespace."""
    return place.is_file() or (place / "__init__.py").exists()


def is_inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _module_at(path: Path) -> Path:
    if path.stem == "__init__":
        return path.parent
    return path if path.exists() else path.with_name(f"{path.name}.py")


@lru_cache(maxsize=256)
def _pairs_of_text(source: str) -> list[tuple[str, str]]:
    """Those of a dict, as setuptools writes them; or of a call, as `editables` does."""

    def pairs(node: ast.AST) -> Iterator[tuple[ast.expr | None, ast.expr]]:
        if isinstance(node, ast.Dict):
            yield from zip(node.keys, node.values, strict=True)
        elif isinstance(node, ast.Call) and len(node.args) == 2:
            yield node.args[0], node.args[1]

    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return []
    return [
        (str(name.value), str(path.value))
        for node in ast.walk(tree)
        for name, path in pairs(node)
        if isinstance(name, ast.Constant) and isinstance(path, ast.Constant)
    ]


def _text(file: Path, encodings: tuple[str, ...] = ("utf-8-sig",)) -> str:
    for encoding in encodings:
        with suppress(OSError, ValueError):
            return file.read_text(encoding)
    return ""
