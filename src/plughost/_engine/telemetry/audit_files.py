"""The files of the audit log, and reading them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FORMAT = 1
ROTATE_BYTES = 8 * 1024 * 1024
OLD_FILES = 5


def generations(path: Path) -> list[Path]:
    """`audit.jsonl`, `audit.jsonl.1`, …: newest first."""
    return [path, *(path.with_name(f"{path.name}.{n}") for n in range(1, OLD_FILES + 1))]


def read_entries(path: Path, *, newest_first: bool = False) -> Iterator[dict[str, Any]]:
    """Every entry that is kept. A line cut short by a full disk is passed over."""
    step = 1 if newest_first else -1
    for file in generations(path)[::step]:
        try:
            lines = file.read_bytes().splitlines()
        except FileNotFoundError:
            continue
        for line in lines[::-step]:
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                continue
            if isinstance(entry, dict):
                yield entry
