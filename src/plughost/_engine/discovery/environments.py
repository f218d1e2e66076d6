"""The list of private environments.

`envs/DISTRIBUTION.json` names the folder that is current, so one rename completes an install.

An upgrade must move a pin in the settings at the same moment. It first adds the next pointer as
`pending`, with the path of the new settings' draft. Renaming that draft into place then changes
the settings and every pending pointer at once, since a pending one counts when its draft is gone.
"""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plughost._engine.base.files import when_free, write_atomically
from plughost._engine.base.packages import normalized


@dataclass(frozen=True)
class Pointer:
    distribution: str
    folder: Path
    previous: Path | None = None
    """What a rollback returns to."""
    previous_pins: Mapping[str, str] = field(default_factory=dict)
    """The digest that each plugin had there."""


def pointer_file(environments: Path, distribution: str) -> Path:
    return environments / f"{normalized(distribution)}.json"


def pointer_of(environments: Path, distribution: str) -> Pointer | None:
    return _read(pointer_file(environments, distribution))[0]


def pointers(environments: Path) -> Iterator[Pointer]:
    found = (_read(file)[0] for file in sorted(environments.glob("*.json")))
    return filter(None, found)


def private_environments(environments: Path) -> Iterator[tuple[str, Path]]:
    """Each privately installed distribution, with its folder."""
    return ((pointer.distribution, pointer.folder) for pointer in pointers(environments))


def write_pointer(pointer: Pointer, *, pending_on: Path | None = None) -> None:
    """With `pending_on`, it counts only once that file is gone."""
    file = pointer_file(pointer.folder.parent, pointer.distribution)
    stored = _stored(pointer)
    if pending_on:
        present = _read(file)[0]
        pending = {"draft": str(pending_on), "pointer": stored}
        stored = {**(_stored(present) if present else {}), "pending": pending}
    write_atomically(file, json.dumps({"format": 2, **stored}).encode())


def settle_pointers(environments: Path) -> None:
    """Make each pending pointer final or drop it, so that no draft matters any more."""
    for file in environments.glob("*.json"):
        pointer, is_pending = _read(file)
        if is_pending and pointer:
            write_pointer(pointer)
        elif is_pending:
            file.unlink()


def _stored(pointer: Pointer) -> dict[str, Any]:
    return {
        "distribution": pointer.distribution,
        "folder": pointer.folder.name,
        "previous": pointer.previous and pointer.previous.name,
        "previous_pins": dict(pointer.previous_pins),
    }


def _read(file: Path) -> tuple[Pointer | None, bool]:
    """The pointer that counts, and whether the file has a pending one."""
    pending = None
    try:
        stored = json.loads(when_free(file.read_bytes))
        if (pending := stored.get("pending")) and not os.path.lexists(pending["draft"]):
            stored = pending["pointer"]
        previous = _beside(file, stored["previous"]) if stored.get("previous") else None
        pins = dict(stored.get("previous_pins", {}))
        pointer = Pointer(
            str(stored["distribution"]), _beside(file, stored["folder"]), previous, pins
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        pointer = None  # its plugin is then reported as missing, and installing again mends it
    return pointer, bool(pending)


def _beside(file: Path, name: str) -> Path:
    folder = file.parent / name
    if folder.parent != file.parent or folder.name == "..":
        raise ValueError(name)
    return folder
