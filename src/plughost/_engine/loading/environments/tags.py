"""Whether wheels are for this Python. A private environment outlives the one that made it."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from plughost._engine.base.identity import Identity
from plughost._engine.base.wording import listed
from plughost._engine.discovery.scan import packages_in
from plughost._engine.model.candidate import Candidate


def runs_here(tags: Iterable[str]) -> bool:
    """Each is as in `cp311-abi3-win_amd64`. With none, or a malformed one, it may well run."""
    from packaging.tags import parse_tag

    try:
        offered = {str(tag) for text in tags for tag in parse_tag(text)}
    except ValueError:
        return True
    return not offered or not offered.isdisjoint(_supported())


def _misfits(environment: Path, distribution: str) -> list[str]:
    """Its packages that were built for another Python or platform."""
    # It is slow to import, and every host imports this module.
    from plughost._engine.loading.environments.origins import read_origin, this_python

    def tags(wheel: str) -> list[str]:
        return [line[4:].strip() for line in wheel.splitlines() if line.startswith("Tag:")]

    # Some published wheels hold other tags than their names do.
    if read_origin(environment, distribution).python == this_python():
        return []
    packages = packages_in(environment).items()
    return [name for name, one in packages if not runs_here(tags(one.read_text("WHEEL") or ""))]


def misfit_advice(identity: Identity, candidate: Candidate) -> str | None:
    """It is no refusal, since many packages do without their compiled parts."""
    folder = candidate.environment
    if not (names := folder and _misfits(folder, candidate.distribution)):
        return None
    return (
        f"It has packages for another Python or platform: {listed(names)}. To install it for this "
        f"one, sync your lock file or run: {identity.command('plugins', 'upgrade', candidate.name)}"
    )


@cache
def _supported() -> frozenset[str]:
    from packaging.tags import sys_tags

    return frozenset(map(str, sys_tags()))
