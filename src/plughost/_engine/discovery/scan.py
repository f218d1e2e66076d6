"""Entry points, read from metadata alone."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from importlib_metadata import distributions

from plughost._engine.base.packages import normalized
from plughost._engine.model.candidate import Candidate

if TYPE_CHECKING:
    from importlib_metadata import IDistribution


def scan(
    group: str, environments: Iterable[tuple[str, Path]] = (), object_groups: Collection[str] = ()
) -> list[Candidate]:
    """The entry points in these groups: of the given private environments, then of this Python."""
    found: dict[str, list[Candidate]] = {}
    for distribution, environment in _distributions(environments):
        if candidates := offered_by(distribution, group, environment, object_groups):
            # A distribution seen twice counts once, and as on import the first one wins.
            found.setdefault(normalized(candidates[0].distribution), candidates)
    everything = (candidate for candidates in found.values() for candidate in candidates)
    return sorted(
        everything, key=lambda one: (one.name, normalized(one.distribution), one.object_group or "")
    )


def offered_by(
    distribution: "IDistribution",
    group: str,
    environment: Path | None,
    object_groups: Collection[str] = (),
) -> list[Candidate]:
    groups = {group: None} | {one: one for one in object_groups}
    try:
        text = distribution.read_text("entry_points.txt") or ""
        if not any(one in text for one in groups):
            return []
        wanted = (one for one in distribution.entry_points if one.group in groups)
        entries = dict.fromkeys((one.name, one.value, groups[one.group]) for one in wanted)
        origin = name_and_version(distribution)
    except Exception as error:  # one broken distribution must not hide the others
        import logging

        logging.getLogger(__name__).debug(
            "Skipped a distribution with unreadable metadata: %r", error
        )
        return []
    return [
        Candidate(name, target, *origin, distribution, environment, object_group)
        for name, target, object_group in entries
    ]


def packages_in(environment: Path) -> dict[str, "IDistribution"]:
    """The distributions in a private environment, by their normalized names."""
    found = {}
    for distribution in distributions(path=[str(environment)]):
        with suppress(KeyError, OSError, ValueError):
            found[normalized(name_and_version(distribution)[0])] = distribution
    return dict(sorted(found.items()))


def versions_in(environment: Path) -> dict[str, str]:
    return {name: name_and_version(one)[1] for name, one in packages_in(environment).items()}


def _distributions(
    environments: Iterable[tuple[str, Path]],
) -> Iterator[tuple["IDistribution", Path | None]]:
    for name, folder in environments:
        yield from ((own, folder) for own in distributions(name=name, path=[str(folder)]))
    yield from ((distribution, None) for distribution in distributions())


def name_and_version(distribution: "IDistribution") -> tuple[str, str]:
    # `Distribution.metadata` parses the whole README as a mail message, which would be most
    # of the cost of a scan.
    text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    headers = dict(re.findall(r"(?m)^(Name|Version):[ \t]*(\S+)", text.partition("\n\n")[0]))
    return headers["Name"], headers.get("Version", "0")
