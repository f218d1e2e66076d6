"""Paths as a lock file holds them: from its own folder, or from the home folder, if they can be."""

import os
from dataclasses import dataclass
from pathlib import Path

from plughost.contract._paths import expand_home


@dataclass(frozen=True)
class Places:
    folder: Path
    """That of the lock file."""

    def portable(self, path: Path) -> str:
        starts = {".": self.folder, "~": expand_home("~")}
        # The deeper of the two, since a lock in / or in the home folder has everything below it.
        for mark, start in sorted(starts.items(), key=lambda one: -len(one[1].parts)):
            for spelling in (start, Path(os.path.realpath(start))):
                if (plain := Path(os.path.normpath(path))).is_relative_to(spelling):
                    return f"{mark}/{plain.relative_to(spelling).as_posix()}".removesuffix("/.")
        return path.as_posix()

    def local(self, text: str) -> Path:
        return Path(os.path.normpath(self.folder / expand_home(text)))
