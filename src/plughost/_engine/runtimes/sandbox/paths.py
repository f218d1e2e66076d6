"""Real paths, and what lies within them."""

import os
from collections.abc import Iterable
from pathlib import Path

_MOST_LINKS = 40


def is_within(path: str | Path, roots: Iterable[str | Path]) -> bool:
    """Whether it is one of the `roots` or lies below one. All must be real paths.

    `Path.is_relative_to` is too slow for the hundreds of pairs that each start compares.
    """
    text = f"{path}{os.sep}"
    return any(text.startswith(str(root).rstrip(os.sep) + os.sep) for root in roots)


def follow_links(path: Path) -> tuple[Path, list[Path]]:
    """The real path, and where each link on the way lies. Both come from one look at the disk."""
    real, links, rest = Path(), list[Path](), list(path.absolute().parts)
    while rest:
        # Python keeps a leading // apart from /, but to the kernel they are the same folder.
        step = Path(os.path.normpath(real / rest.pop(0).replace("//", "/")))
        try:
            target = step.readlink() if len(links) < _MOST_LINKS else None
        except (OSError, ValueError):
            target = None
        if target:
            links.append(step)
            rest[:0] = target.parts
        else:
            real = step
    return real, links
