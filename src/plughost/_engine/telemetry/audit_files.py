"""The files of the audit log: rotating them, and reading them."""

import json
import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from plughost._engine.base.files import locked, open_shared

FORMAT = 1
ROTATE_BYTES = 8 * 1024 * 1024
OLD_FILES = 5


def generations(path: Path) -> list[Path]:
    """Return the files, newest first. The lowest and highest numbers exist only in a rotation."""
    return [path, *(path.with_name(f"{path.name}.{n}") for n in range(OLD_FILES + 2))]


def rotate_if_full(path: Path) -> None:
    """No rename replaces a file, and the oldest goes last, so one that fails loses nothing."""
    if not _is_full(path):
        return
    _, set_aside, *old = generations(path)
    with locked(path):
        while set_aside.exists() or _is_full(path):
            if not set_aside.exists():
                os.replace(path, set_aside)
            # An earlier rotation may have been cut short, so only the files before the gap move.
            gap = next((n for n, file in enumerate(old) if not file.exists()), OLD_FILES)
            for older, newer in pairwise(reversed([set_aside, *old[: gap + 1]])):
                os.replace(newer, older)
            old[-1].unlink(missing_ok=True)


def _is_full(path: Path) -> bool:
    try:
        return path.stat().st_size >= ROTATE_BYTES
    except FileNotFoundError:
        return False


def read_entries(
    path: Path, *, newest_first: bool = False, containing: str = ""
) -> Iterator[dict[str, Any]]:
    """Every entry that is kept. A line cut short by a full disk is passed over."""
    step = 1 if newest_first else -1
    # Lines are compared as they are written, since parsing all would take seconds.
    sought = json.dumps(containing, ensure_ascii=False)[1:-1].encode(errors="replace").lower()
    for file in generations(path)[::step]:
        try:
            with open(open_shared(file), "rb") as stream:
                content = stream.read()
        except FileNotFoundError:
            continue
        lines = content.splitlines() if not sought or sought in content.lower() else []
        for line in lines[::-step]:
            if sought and sought not in line.lower():
                continue
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                continue
            if isinstance(entry, dict):
                yield entry
