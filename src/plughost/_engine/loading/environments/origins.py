"""What a private environment was made from. A note beside it keeps what its files do not tell."""

import json
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.requirements import Requirement

from plughost._engine.base.files import write_atomically
from plughost._engine.base.packages import direct_url, normalized
from plughost._engine.discovery.application import requirements_of
from plughost._engine.discovery.scan import packages_in

if TYPE_CHECKING:
    from importlib_metadata import IDistribution


def this_python() -> str:
    return (
        f"{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}-{sysconfig.get_platform()}"
    )


@dataclass(frozen=True)
class Origin:
    requirements: list[str]
    """The first is for its own distribution. None has a URL, which could hold a password."""
    wheels: dict[str, Any] | None = None
    """Its table in a lock file, once its files are known to come from those wheels."""
    digest: str | None = None
    """Of its files at that time."""
    python: str | None = field(default_factory=this_python)
    """The one that its wheels were chosen for."""


def note_file(environment: Path) -> Path:
    return environment.parent / "notes" / f"{environment.name}.json"


def write_origin(environment: Path, origin: Origin) -> None:
    write_atomically(note_file(environment), json.dumps({"format": 1, **asdict(origin)}).encode())


def read_origin(environment: Path, distribution: str) -> Origin:
    try:
        note = json.loads(note_file(environment).read_bytes())
        requirements = [str(Requirement(line)) for line in note["requirements"]]
        return Origin(
            requirements or [distribution], note["wheels"], note["digest"], note["python"]
        )
    except (OSError, ValueError, KeyError, TypeError):
        return Origin([_with_evident_extras(environment, normalized(distribution))], python=None)


def as_installed(requirement: str, environment: Path) -> str:
    """With the URL that its package was installed from, if there is one."""
    wanted = Requirement(requirement)
    package = packages_in(environment).get(normalized(wanted.name))
    url = package and direct_url(package)
    return f"{without_version(wanted)} @ {url}" if url else requirement


def without_version(requirement: Requirement) -> str:
    extras = ",".join(sorted(requirement.extras))
    return normalized(requirement.name) + (extras and f"[{extras}]")


def needed_by(requirements: Iterable[str], packages: dict[str, "IDistribution"]) -> set[str]:
    """Those of `packages` that the requirements lead to."""
    asked = [*map(Requirement, requirements)]
    needed = (
        more for one in asked for more in requirements_of([one.name], one.extras, packages.get)
    )
    return {normalized(one.name) for one in (*asked, *needed)}


def _with_evident_extras(environment: Path, name: str) -> str:
    """Version 1.0 kept no note. An extra was asked for if all that only it needs is there."""
    packages = packages_in(environment)
    offered = packages[name].metadata.get_all("Provides-Extra") if name in packages else None
    always = needed_by([name], packages)
    extras = [
        extra
        for extra in offered or ()
        if (more := needed_by([f"{name}[{extra}]"], packages) - always) and more <= packages.keys()
    ]
    return without_version(Requirement(f"{name}[{','.join(extras)}]"))
