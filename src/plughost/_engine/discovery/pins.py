"""A digest of a plugin's files that is the same wherever the same wheels are installed.

A new pin of a private environment covers all of it. Any other covers the distribution's own files.
"""

import json
import os
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from importlib_metadata import distributions

from plughost._engine.base.files import write_atomically
from plughost._engine.base.packages import (
    IMPORTABLE,
    find_module,
    is_installers_note,
    normalized,
    recorded_files,
)
from plughost._engine.base.wording import listed
from plughost._engine.discovery.inventory import Inventories, hash_file, take_inventory
from plughost._engine.discovery.scan import offered_by
from plughost._engine.model.candidate import Candidate, Snapshot
from plughost.contract._errors import PluginError

_MOST_NAMED_IN_A_PACKAGE = 10


def take_snapshot(candidate: Candidate, folder: Path, taken: Inventories | None = None) -> Snapshot:
    """For a new pin. `folder` is that of the pins."""
    if not candidate.environment:
        return own_snapshot(candidate)
    taken = {} if taken is None else taken
    if candidate.environment not in taken:
        taken[candidate.environment] = take_inventory(candidate.environment, folder)
    everything, intrusions = taken[candidate.environment]
    files = _own_files(candidate)
    modules = [file.split("/") for file in files if file.endswith(IMPORTABLE)]
    intrusions = intrusions | dict(_shadows(modules, candidate.root, candidate.search_path))
    own = {file: everything[file] for file in files if file in everything}
    return Snapshot(candidate.version, candidate.root, own, intrusions, everything)


def snapshot_for(
    candidate: Candidate,
    digest: str,
    folder: Path,
    taken: Inventories | None = None,
    matches: Callable[[Snapshot], bool] | None = None,
) -> Snapshot:
    """One that covers as much as this pin does. `matches` says whether one has its digest."""
    if not candidate.environment:
        return own_snapshot(candidate)
    if details := read_details(folder, digest):
        is_whole = "" in details["files"]
        return take_snapshot(candidate, folder, taken) if is_whole else own_snapshot(candidate)
    own = own_snapshot(candidate)  # pinned on another machine, so only the digest can tell
    is_own = matches(own) if matches else digest_of(own.covered) == digest
    return own if is_own else take_snapshot(candidate, folder, taken)


def pin(candidate: Candidate, snapshot: Snapshot, folder: Path) -> str:
    """Return the digest, and keep its file list in `folder` so that changes can be named."""
    if obstacle := obstacle_to_pinning(candidate, snapshot):
        raise obstacle
    digest = digest_of(snapshot.covered)
    write_atomically(details_file(folder, digest), json.dumps(details_of(snapshot)).encode())
    return digest


def details_of(snapshot: Snapshot) -> dict[str, Any]:
    version = 1 if snapshot.environment is None else 2
    return {"format": version, "version": snapshot.version, "files": snapshot.covered}


def read_details(folder: Path, digest: str) -> dict[str, Any] | None:
    """None if it was pinned on another machine."""
    try:
        details = dict(json.loads(details_file(folder, digest).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return details if "version" in details and isinstance(details.get("files"), dict) else None


def changes_since_pin(snapshot: Snapshot, digest: str, folder: Path) -> list[str]:
    """How the files differ from the pin. Empty only if they match it."""
    if digest_of(snapshot.covered) == digest:
        return [*snapshot.intrusions.values()]
    details = read_details(folder, digest)
    if details is None or digest_of(details["files"]) != digest:
        return [f"the files of version {snapshot.version} have another digest"]
    return changed_files(details["version"], details["files"], snapshot)


def changed_files(version: str | None, pinned: dict[str, str], snapshot: Snapshot) -> list[str]:
    covered = snapshot.covered
    changes = (
        [f"version {version} is now {snapshot.version}"] if version != snapshot.version else []
    )
    if snapshot.environment is not None:
        changes += _changed_dependencies(pinned, snapshot)
    files = sorted(f for f in pinned.keys() | covered.keys() if pinned.get(f) != covered.get(f))
    if changes:
        files = [file for file in files if ".dist-info/" not in file]
    for top, group in groupby(files, lambda file: file.partition("/")[0]):
        inside = list(group)
        if snapshot.environment is not None and len(inside) > _MOST_NAMED_IN_A_PACKAGE:
            changes.append(f"{len(inside)} files in {top} differ")
            continue
        for file in inside:
            verb = "added" if file not in pinned else "edited" if file in covered else "removed"
            changes.append(f"{file} was {verb}")
    return [*changes, *snapshot.intrusions.values()]


def obstacle_to_pinning(candidate: Candidate, snapshot: Snapshot) -> PluginError | None:
    stem = candidate.module.replace(".", "/")
    own = {f"{stem}{init}{suffix}" for init in ("", "/__init__") for suffix in IMPORTABLE}
    cure = "Install it again from a wheel (pip install without -e)."
    if candidate.editable:
        reason = "it is an editable install, whose source files are not recorded and may change"
    elif not candidate.server and not own & snapshot.hashes.keys():
        reason = f"the module {candidate.module!r} is not among its recorded files"
    elif snapshot.intrusions:
        reason = listed(snapshot.intrusions.values())
        cure = f"Delete or move {listed(snapshot.intrusions)}, which reinstalling would leave."
    else:
        return None
    return PluginError(f"{candidate.name!r} cannot be pinned: {reason}.", cure)


def details_file(folder: Path, digest: str) -> Path:
    return folder / f"{digest.removeprefix('sha256:')}.json"


def digest_of(hashes: dict[str, str]) -> str:
    import hashlib

    listing = "".join(f"{file}\0{sha}\n" for file, sha in sorted(hashes.items()))
    return f"sha256:{hashlib.sha256(listing.encode(errors='replace')).hexdigest()}"


def own_snapshot(candidate: Candidate) -> Snapshot:
    root, files = candidate.root, _own_files(candidate)
    hashes = {file: sha for file in files if (sha := hash_file(root / file))}
    modules = [file.split("/") for file in files if file.endswith(IMPORTABLE)]
    added = _unrecorded_modules(root, modules)
    intrusions = {str(root / file): f"{file} was added" for file in added}
    intrusions.update(_shadows(modules, root, candidate.search_path))
    return Snapshot(candidate.version, root, hashes, intrusions)


def _own_files(candidate: Candidate) -> list[str]:
    recorded = recorded_files(candidate.metadata)
    return [file for file in recorded if _is_portable(file) or _is_binary(candidate, file)]


def _changed_dependencies(pinned: dict[str, str], snapshot: Snapshot) -> Iterator[str]:
    before, now = _versions_in(pinned), _versions_in(snapshot.covered)
    for name in sorted((before.keys() | now.keys()) - _versions_in(snapshot.hashes).keys()):
        if name not in before or name not in now:
            verb = "added" if name in now else "removed"
            yield f"the dependency {name} {now.get(name) or before[name]} was {verb}"
        elif before[name] != now[name]:
            yield f"the dependency {name} {before[name]} is now {now[name]}"


def _versions_in(files: dict[str, str]) -> dict[str, str]:
    tops = {file.partition("/")[0] for file in files}
    stems = (top.removesuffix(".dist-info") for top in tops if top.endswith(".dist-info"))
    return {normalized(name): version for name, _, version in (s.rpartition("-") for s in stems)}


def _is_portable(file: str) -> bool:
    # Scripts embed the interpreter's path. They lie in ../bin, or in bin under `--target`.
    parts = file.split("/")
    return not (parts[0] in ("", "..", "bin") or "__pycache__" in parts or is_installers_note(file))


def _is_binary(candidate: Candidate, file: str) -> bool:
    """Whether it is a server's compiled program, and not a script that an installer wrote."""
    if not (candidate.server and file.startswith("bin/")):
        return False
    scripts = offered_by(candidate.metadata, "console_scripts", candidate.environment)
    return file.removeprefix("bin/").removesuffix(".exe") not in (one.name for one in scripts)


def _unrecorded_modules(root: Path, modules: list[list[str]]) -> list[str]:
    # __pycache__ needs no check: a pinned plugin is always compiled from its verified source.
    found = set()
    for package in {parts[0] for parts in modules if len(parts) > 1}:
        for folder, subfolders, names in os.walk(root / package):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            prefix = Path(folder).relative_to(root).as_posix()
            found |= {f"{prefix}/{name}" for name in names if name.endswith(IMPORTABLE)}
    found -= {"/".join(parts) for parts in modules}
    packages = tuple("/".join([*p[:-1], ""]) for p in modules if p[-1].startswith("__init__."))
    if shared := {file for file in found if not file.startswith(packages)}:
        # A namespace package also holds the modules of other distributions.
        for other in distributions(path=[str(root)]):
            found -= shared & recorded_files(other).keys()
    return sorted(found)


def _shadows(
    modules: list[list[str]], root: Path, search_path: list[str]
) -> Iterator[tuple[str, str]]:
    """Modules that Python would import in place of these."""
    own = {root.joinpath(*parts).resolve() for parts in modules}
    for name in sorted({parts[0].partition(".")[0] for parts in modules}):
        spec = find_module(name, search_path) if name.isidentifier() else None
        if spec and spec.origin is None:
            inner = [parts[1:] for parts in modules if parts[0] == name]
            yield from _shadows(inner, root / name, list(spec.submodule_search_locations or ()))
        elif spec and spec.origin and Path(spec.origin).resolve() not in own:
            yield spec.origin, f"{spec.origin} would be imported in place of its module {name!r}"
