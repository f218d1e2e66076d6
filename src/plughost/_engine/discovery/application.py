"""The application's own package, as it is installed here. Its plugins import it."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from importlib_metadata import distributions

from plughost._engine.base.identity import PACKAGE, Identity
from plughost._engine.base.packages import MODULE_PARTS, find_module, normalized, recorded_files
from plughost._engine.discovery.editables import editable_folders, mapped_modules
from plughost._engine.discovery.scan import scan
from plughost._engine.model.candidate import Candidate

if TYPE_CHECKING:
    from importlib_metadata import IDistribution
    from packaging.requirements import Requirement


def installed(name: str) -> "IDistribution | None":
    return next(iter(distributions(name=name)), None)


def application_names(identity: Identity) -> list[str]:
    """The distributions that may be the application, whether or not they are installed."""
    names = [identity.distribution or identity.name]
    if identity.distribution is None and not installed(identity.name):
        commands = (one for one in scan("console_scripts") if one.name == identity.name)
        names += [command.distribution for command in commands]
    return [name for name in map(normalized, names) if name != PACKAGE]


def requirements_of(
    names: Sequence[str],
    extras: Iterable[str] = (),
    find: Callable[[str], "IDistribution | None"] = installed,
) -> list["Requirement"]:
    """Return the direct and indirect requirements of these distributions on this platform."""
    from packaging.requirements import Requirement

    asked = [(normalized(name), extra) for extra in ("", *extras) for name in names]
    found = []
    for name, extra in asked:
        lines = distribution.requires if (distribution := find(name)) else None
        for needed in map(Requirement, lines or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                needed.marker = None
                found.append(needed)
                wanted = ((normalized(needed.name), one) for one in ("", *needed.extras))
                asked += [one for one in wanted if one not in asked]
    return list(dict.fromkeys(found))


def contents_of(names: Iterable[str]) -> list[Path]:
    """Their top-level modules and packages, with their metadata and bundled libraries."""
    found = (
        place for one in map(installed, dict.fromkeys(names)) if one for place in _contents(one)
    )
    return list(dict.fromkeys(found))


def _contents(distribution: "IDistribution") -> Iterator[Path]:
    package = Candidate("", "", distribution.name, "", distribution)
    for top in dict.fromkeys(file.partition("/")[0] for file in recorded_files(distribution)):
        is_package = top.isidentifier() and top not in ("__pycache__", "bin")
        if is_package or (top.endswith(MODULE_PARTS) and not top.endswith(".pth")):
            yield package.root / top
    yield from (place for name, place in mapped_modules(package).items() if place.stem == name)
    for folder in map(str, editable_folders(package)):
        for module in pkgutil.iter_modules([folder]):
            if (spec := find_module(module.name, [folder])) and spec.origin:
                yield Path(spec.origin).parent if module.ispkg else Path(spec.origin)
