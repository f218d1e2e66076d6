"""The list of private environments.

`envs/DISTRIBUTION.json` names the folder that is current, so one rename completes an upgrade.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from plughost._engine.base.files import write_atomically
from plughost._engine.base.packages import normalized


def pointer_file(environments: Path, distribution: str) -> Path:
    return environments / f"{normalized(distribution)}.json"


def point_to(folder: Path, distribution: str) -> None:
    pointer = {"format": 1, "distribution": distribution, "folder": folder.name}
    write_atomically(pointer_file(folder.parent, distribution), json.dumps(pointer).encode())


def private_environments(environments: Path) -> Iterator[tuple[str, Path]]:
    """Each privately installed distribution, with its folder."""
    for file in sorted(environments.glob("*.json")):
        try:
            pointer = json.loads(file.read_bytes())
            name, folder = str(pointer["distribution"]), environments / pointer["folder"]
        except (OSError, ValueError, KeyError, TypeError):
            continue  # its plugin is then reported as missing, and installing again mends it
        if folder.parent == environments and folder.name != "..":
            yield name, folder
