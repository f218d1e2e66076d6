"""Entry points, read from metadata alone."""

import csv
import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import Distribution, distributions
from pathlib import Path

log = logging.getLogger(__name__)


def normalized(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


@dataclass(frozen=True)
class Candidate:
    """One entry point of one installed distribution."""

    name: str
    target: str
    distribution: str
    version: str
    metadata: Distribution = field(compare=False, repr=False)
    environment: Path | None = None

    @property
    def module(self) -> str:
        return self.target.partition(":")[0].strip()

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def root(self) -> Path:
        """The folder that the distribution is installed in."""
        return Path(str(self.metadata.locate_file(""))).absolute()

    @property
    def search_path(self) -> list[str]:
        """Where this plugin's modules are looked for."""
        return [str(self.environment)] if self.environment else sys.path

    @property
    def editable(self) -> bool:
        try:
            origin = json.loads(self.metadata.read_text("direct_url.json") or "{}")
            return bool(origin["dir_info"]["editable"])
        except (ValueError, KeyError, TypeError):
            return False

    @property
    def pth_files(self) -> list[str]:
        """Files that Python runs at start-up, before any allowlist."""
        return [f for f in recorded_files(self.metadata) if f.endswith(".pth") and "/" not in f]

    def is_from(self, distribution: str) -> bool:
        return normalized(self.distribution) == normalized(distribution)


def recorded_files(distribution: Distribution) -> dict[str, str]:
    """Each path in RECORD, with the hash noted there. `Distribution.files` hides deleted files."""
    try:
        rows = list(csv.reader((distribution.read_text("RECORD") or "").splitlines()))
    except (OSError, ValueError, csv.Error):
        return {}
    return {row[0]: row[1] for row in rows if len(row) > 1}


def scan(group: str, environments: Iterable[tuple[str, Path]] = ()) -> list[Candidate]:
    """The entry points in `group`: of the given private environments, then of this Python."""
    found: dict[str, list[Candidate]] = {}
    for distribution, environment in _distributions(environments):
        if candidates := offered_by(distribution, group, environment):
            # A distribution seen twice counts once, and as on import the first one wins.
            found.setdefault(normalized(candidates[0].distribution), candidates)
    everything = (candidate for candidates in found.values() for candidate in candidates)
    return sorted(everything, key=lambda found: (found.name, normalized(found.distribution)))


def offered_by(distribution: Distribution, group: str, environment: Path | None) -> list[Candidate]:
    try:
        if group not in (distribution.read_text("entry_points.txt") or ""):
            return []
        entries = {(e.name, e.value): None for e in distribution.entry_points if e.group == group}
        name, version = _name_and_version(distribution)
    except Exception as error:  # one broken distribution must not hide the others
        log.debug("Skipped a distribution with unreadable metadata: %r", error)
        return []
    return [Candidate(*entry, name, version, distribution, environment) for entry in entries]


def _distributions(
    environments: Iterable[tuple[str, Path]],
) -> Iterator[tuple[Distribution, Path | None]]:
    for name, folder in environments:
        yield from ((own, folder) for own in distributions(name=name, path=[str(folder)]))
    yield from ((distribution, None) for distribution in distributions())


def _name_and_version(distribution: Distribution) -> tuple[str, str]:
    # `Distribution.metadata` parses the whole README as a mail message, which would be most
    # of the cost of a scan.
    text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    headers = dict(re.findall(r"(?m)^(Name|Version):[ \t]*(\S+)", text.partition("\n\n")[0]))
    return headers["Name"], headers.get("Version", "0")
