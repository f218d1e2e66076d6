"""Installed distributions and their modules, read without running them."""

import csv
import json
import os
import pkgutil
import re
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib_metadata import IDistribution


IMPORTABLE = tuple(all_suffixes())
MODULE_PARTS = (*IMPORTABLE, ".dist-info", ".egg-info", ".libs", ".pth", ".zip")
_NO_ORIGIN = (ValueError, KeyError, TypeError, AttributeError)
_WRITTEN_BY_INSTALLERS = tuple(
    f".dist-info/{name}"
    for name in (
        "INSTALLER",
        "RECORD",
        "REQUESTED",
        "direct_url.json",
        "uv_build.json",
        "uv_cache.json",
    )
)


def normalized(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def recorded_files(distribution: "IDistribution") -> dict[str, str]:
    """Each path in RECORD, with the hash noted there. `Distribution.files` hides deleted files."""
    try:
        rows = list(csv.reader((distribution.read_text("RECORD") or "").splitlines()))
    except (OSError, ValueError, csv.Error):
        return {}
    return {row[0]: row[1] for row in rows if len(row) > 1}


def direct_url(distribution: "IDistribution") -> str | None:
    """Return the URL that it was installed from, as pip takes it. None stands for an index."""
    with suppress(*_NO_ORIGIN):
        origin = _origin(distribution)
        url: str = origin["url"]
        if vcs := origin.get("vcs_info"):
            revision = f"@{vcs['requested_revision']}" if "requested_revision" in vcs else ""
            url = f"{vcs['vcs']}+{url}{revision}"
        return url + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")
    return None


def editable_url(distribution: "IDistribution") -> str | None:
    """Return the URL of its project, if it is an editable install."""
    with suppress(*_NO_ORIGIN):
        origin = _origin(distribution)
        return str(origin["url"]) if origin["dir_info"]["editable"] else None
    return None


def _origin(distribution: "IDistribution") -> Any:
    return json.loads(distribution.read_text("direct_url.json") or "{}")


def is_installers_note(file: str) -> bool:
    """Whether it differs between two installations of one wheel."""
    return file.endswith(_WRITTEN_BY_INSTALLERS) and file.count("/") == 1


def find_module(name: str, search_path: list[str]) -> ModuleSpec | None:
    """Find a top-level module without running it."""
    return PathFinder.find_spec(name, search_path)


def load_target(target: str) -> Any:
    """Import what an entry point names."""
    name = "".join(target.partition("[")[0].split())
    try:
        # Without the colon, a module that fails to import would be taken for a missing attribute.
        return pkgutil.resolve_name(name if ":" in name else f"{name}:")
    except ModuleNotFoundError as error:
        if error.name != name or "." not in name:
            raise
        with suppress(AttributeError):  # `module.attribute` has always been taken too
            return pkgutil.resolve_name(name)
        raise


def absolute_entries(entries: Iterable[str]) -> list[str]:
    path = []
    for entry in entries:
        with suppress(FileNotFoundError):  # it is relative, and the working folder has been deleted
            path.append(os.path.abspath(entry))
    return path
