"""`plugins lock`: the allowed plugins, with their wheels and their terms, as one file."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.markers import Marker

from plughost._engine.base.packages import direct_url, normalized
from plughost._engine.base.secrets import MASK
from plughost._engine.base.urls import local_path
from plughost._engine.base.wording import listed, sentences
from plughost._engine.discovery.pins import digest_of, own_snapshot
from plughost._engine.discovery.server_pins import tools_half
from plughost._engine.loading.environments.store import Store
from plughost._engine.loading.environments.uv import require_uv
from plughost._engine.loading.home import Home
from plughost._engine.model.candidate import Candidate
from plughost._engine.updating import lock_file, wheels
from plughost._engine.updating.lock_file import Lock, LockedEnvironment, LockedPlugin, Wheel
from plughost._engine.updating.places import Places
from plughost._engine.updating.terms import exported
from plughost.contract._errors import PluginError

_SYSTEMS = {
    name: ({"sys_platform": platform, "platform_system": system, "os_name": kind}, tags)
    for name, platform, system, kind, tags in (
        ("Linux", "linux", "Linux", "posix", "linux manylinux musllinux"),
        ("macOS", "darwin", "Darwin", "posix", "macosx"),
        ("Windows", "win32", "Windows", "nt", "win"),
    )
}
"""For each: how a marker knows it, and how the last part of a wheel's name starts."""


class Locked(NamedTuple):
    plugins: list[Candidate]
    warnings: list[str]


def lock_plugins(home: Home, file: Path) -> Locked:
    lock_file.require_replaceable(file)
    if not file.parent.is_dir():
        raise PluginError(f"There is no folder {file.parent}.", "Check the path.")
    store, places = Store(home.identity, home.folders), Places(Path(os.path.abspath(file.parent)))
    settings = replace(store.users_settings(), enabled=True)
    verdicts = home.gate(settings).survey()
    admitted = {
        one.record.name: one.candidate for one in verdicts if one.admitted and one.candidate
    }
    for record in (one.record for one in verdicts if one.record.broken):
        raise PluginError(
            f"{record.error} A lock records only plugins that can run.",
            sentences("The lock was not written.", record.hint),
        )
    warnings: list[str] = []
    plugins, environments = {}, {}
    for name, candidate in admitted.items():
        own, distribution = settings.plugin(name), normalized(candidate.distribution)
        plugins[name] = LockedPlugin(
            distribution=distribution or None,
            version=candidate.version or None,
            files=None if candidate.environment else portable_digest(candidate),
            pinned=bool(own.digest),
            tools=tools_half(own.digest) if own.digest and own.mcp else None,
            **exported(name, own, places, home.folders.config, warnings.append),
        )
        if candidate.environment and distribution not in environments:
            is_server = all(one.server for one in admitted.values() if one.is_from(distribution))
            found = _wheels_of(store, distribution, candidate.environment, is_server)
            environments[distribution] = _portable(found, places, warnings)
            warnings += (
                f"The URL of {one.name} seems to hold a key, which is left out. "
                "Others need that wheel on an index of theirs."
                for one in found.packages
                if one.archive and MASK in (one.archive.url or "")
            )
            warnings += _lacking_platforms(distribution, found)
    lock = Lock(format=lock_file.FORMAT, plugin=plugins, environment=environments)  # type: ignore[call-arg]
    comment = f"To get exactly these plugins, run: {home.identity.name} plugins sync FILE"
    lock_file.write_lock(file, lock, comment)
    return Locked(list(admitted.values()), warnings)


def portable_digest(candidate: Candidate) -> str | None:
    """Of its own files, if they come from one wheel for all platforms."""
    is_pure = "-none-any" in (candidate.metadata.read_text("WHEEL") or "")
    is_built = not (direct_url(candidate.metadata) or ".whl").endswith(".whl")
    return digest_of(own_snapshot(candidate).hashes) if is_pure and not is_built else None


def _wheels_of(store: Store, distribution: str, folder: Path, is_server: bool) -> LockedEnvironment:
    if known := wheels.known_wheels(store, distribution, folder):
        return known
    require_uv("Locking a private environment")
    return wheels.find_wheels(store, distribution, folder, is_server)


def _lacking_platforms(distribution: str, found: LockedEnvironment) -> Iterator[str]:
    for system, (variables, tag) in _SYSTEMS.items():
        needed = (p for p in found.packages if not p.marker or Marker(p.marker).evaluate(variables))
        if lacking := [one.name for one in needed if not any(_runs_on(tag, w) for w in one.files)]:
            yield f"{distribution} lacks wheels for {system}, of {listed(lacking)}."


def _runs_on(tag: str, wheel: Wheel) -> bool:
    return wheel.tags.rpartition("-")[2].startswith(("any", *tag.split()))


def _portable(found: LockedEnvironment, places: Places, warnings: list[str]) -> LockedEnvironment:
    elsewhere = []

    def portable(wheel: Wheel) -> Wheel:
        if not (path := local_path(wheel.url or "")):
            return wheel
        text = places.portable(path)
        elsewhere.extend([] if text.startswith("./") else [text])
        return wheel.model_copy(update={"url": None, "path": text})

    moved = wheels.relocated(found, portable)
    if elsewhere:
        warnings.append(
            f"Others need {listed(elsewhere, 3)} in the same place, or on an index of theirs. "
            "A wheel in or below the lock's folder travels with it."
        )
    return moved
