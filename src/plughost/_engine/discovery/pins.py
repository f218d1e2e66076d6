"""A digest of a distribution's files that is the same wherever one wheel is installed."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from importlib_metadata import distributions

from plughost._engine.base.files import write_atomically
from plughost._engine.base.packages import IMPORTABLE, find_module, recorded_files
from plughost._engine.base.wording import listed
from plughost._engine.discovery.scan import offered_by
from plughost._engine.model.candidate import Candidate, Snapshot
from plughost.contract._errors import PluginError

_WRITTEN_BY_INSTALLERS = {
    "INSTALLER",
    "RECORD",
    "REQUESTED",
    "direct_url.json",
    "uv_build.json",
    "uv_cache.json",
}


def take_snapshot(candidate: Candidate) -> Snapshot:
    root = candidate.root
    recorded = recorded_files(candidate.metadata)
    files = [file for file in recorded if _is_portable(file) or _is_binary(candidate, file)]
    hashes = {file: sha for file in files if (sha := _hash_file(root / file))}
    modules = [file.split("/") for file in files if file.endswith(IMPORTABLE)]
    added = _unrecorded_modules(root, modules)
    intrusions = {str(root / file): f"{file} was added" for file in added}
    intrusions.update(_shadows(modules, root, candidate.search_path))
    return Snapshot(candidate.version, root, hashes, intrusions)


def pin(candidate: Candidate, folder: Path) -> str:
    """Return the digest, and keep its file list in `folder` so that changes can be named."""
    snapshot = take_snapshot(candidate)
    if obstacle := obstacle_to_pinning(candidate, snapshot):
        raise obstacle
    details = {"format": 1, "version": snapshot.version, "files": snapshot.hashes}
    digest = _digest(snapshot.hashes)
    write_atomically(details_file(folder, digest), json.dumps(details).encode())
    return digest


def changes_since_pin(snapshot: Snapshot, digest: str, folder: Path) -> list[str]:
    """How the files differ from the pin. Empty only if they match it."""
    if _digest(snapshot.hashes) == digest:
        return [*snapshot.intrusions.values()]
    try:
        details = json.loads(details_file(folder, digest).read_bytes())
        version, pinned = details["version"], dict(details["files"])
    except (OSError, ValueError, KeyError, TypeError):
        version, pinned = None, {}
    if _digest(pinned) != digest:  # pinned on another machine, so only the digest is known
        return [f"the files of version {snapshot.version} have another digest"]
    return changed_files(version, pinned, snapshot)


def changed_files(version: str | None, pinned: dict[str, str], snapshot: Snapshot) -> list[str]:
    upgraded = version != snapshot.version
    changes = [f"version {version} is now {snapshot.version}"] if upgraded else []
    for file in sorted(pinned.keys() | snapshot.hashes.keys()):
        before, now = pinned.get(file), snapshot.hashes.get(file)
        if before != now and not (upgraded and ".dist-info/" in file):
            verb = "added" if before is None else "removed" if now is None else "edited"
            changes.append(f"{file} was {verb}")
    return [*changes, *snapshot.intrusions.values()]


def obstacle_to_pinning(candidate: Candidate, snapshot: Snapshot) -> PluginError | None:
    stem = candidate.module.replace(".", "/")
    own = {f"{stem}{init}{suffix}" for init in ("", "/__init__") for suffix in IMPORTABLE}
    cure = "Install it afresh from a wheel (pip install without -e)."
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


def _digest(hashes: dict[str, str]) -> str:
    import hashlib

    listing = "".join(f"{file}\0{sha}\n" for file, sha in sorted(hashes.items()))
    return f"sha256:{hashlib.sha256(listing.encode(errors='replace')).hexdigest()}"


def _is_portable(file: str) -> bool:
    folder, _, name = file.partition("/")
    # Scripts embed the interpreter's path. They lie in ../bin, or in bin under `--target`.
    if folder in ("", "..", "bin") or "__pycache__" in file.split("/"):
        return False
    return not (folder.endswith(".dist-info") and name in _WRITTEN_BY_INSTALLERS)


def _is_binary(candidate: Candidate, file: str) -> bool:
    """Whether it is a server's compiled program, and not a script that an installer wrote."""
    if not (candidate.server and file.startswith("bin/")):
        return False
    scripts = offered_by(candidate.metadata, "console_scripts", candidate.environment)
    return file.removeprefix("bin/").removesuffix(".exe") not in (one.name for one in scripts)


def _hash_file(path: Path) -> str | None:
    import hashlib

    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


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
