"""From an environment to the wheels that make it on any platform, and back."""

import platform
import re
import sys
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomlkit
from packaging.markers import Marker
from pydantic import ValidationError

from plughost._engine.base.credentials import secrets_in_words
from plughost._engine.base.packages import direct_url, normalized
from plughost._engine.base.secrets import MASK
from plughost._engine.base.urls import local_path, without_credentials
from plughost._engine.base.wording import UNCHANGED, listed
from plughost._engine.discovery.environments import Pointer
from plughost._engine.discovery.inventory import take_inventory
from plughost._engine.discovery.scan import packages_in, versions_in
from plughost._engine.loading.environments import uv
from plughost._engine.loading.environments.filling import empty, workers_needs
from plughost._engine.loading.environments.indexes import users_indexes
from plughost._engine.loading.environments.origins import (
    Origin,
    as_installed,
    needed_by,
    read_origin,
    write_origin,
)
from plughost._engine.loading.environments.store import Store
from plughost._engine.updating.lock_file import LockedEnvironment, Package, Wheel
from plughost.contract._errors import PluginError

_OLDEST_PYTHON = 11
_PUBLIC_FILES = "files.pythonhosted.org"
_DIGEST = re.compile("[0-9a-f]{40,}")
_HERE = (
    f"sys_platform == {sys.platform!r} and platform_machine == {platform.machine()!r} "
    f"and python_version == '3.{sys.version_info.minor}'"
)


def known_wheels(store: Store, distribution: str, folder: Path) -> LockedEnvironment | None:
    """Those that its files have been found to come from, unless the files have changed since."""
    origin = read_origin(folder, distribution)
    try:
        known = LockedEnvironment.model_validate(origin.wheels)
    except ValidationError:
        return None
    return known if origin.digest == store.digest(folder) else None


def remember_wheels(store: Store, folder: Path, locked: LockedEnvironment) -> None:
    write_origin(folder, Origin(locked.requirements, locked.as_table(), store.digest(folder)))


def find_wheels(
    store: Store, distribution: str, folder: Path, is_server: bool
) -> LockedEnvironment:
    """An installer keeps no hash of a wheel, so they are installed once more and compared."""
    locked = _resolve(store, distribution, folder, is_server)
    with store.staged() as copy:
        install_wheels(store, copy, distribution, locked)
        own, fresh = (take_inventory(one, store.folders.pins).hashes for one in (folder, copy))
    if differing := sorted({file for file, _ in own.items() ^ fresh.items()}):
        upgrade = store.identity.command("plugins", "upgrade", distribution)
        raise PluginError(
            f"{distribution} cannot be locked: its wheels do not give the files that are "
            f"installed. These differ: {listed(differing)}.",
            f"To review that and install it again, run: {upgrade}",
        )
    remember_wheels(store, folder, locked)
    return locked


def unknown_source(pointer: Pointer) -> str | None:
    """Where a lock has had its own wheel from, if that is neither public nor one of the user's."""

    def place(url: str) -> str:
        return "a folder" if local_path(url) else urlsplit(without_credentials(url)).netloc

    known = {_PUBLIC_FILES, *map(place, users_indexes().urls)}
    with suppress(ValidationError):
        noted = read_origin(pointer.folder, pointer.distribution).wheels
        for package in LockedEnvironment.model_validate(noted).packages:
            source = place(package.files[0].url or "")
            if normalized(package.name) == normalized(pointer.distribution) and source not in known:
                return source
    return None


def packages_here(locked: LockedEnvironment) -> list[Package]:
    return [one for one in locked.packages if not one.marker or Marker(one.marker).evaluate()]


def relocated(locked: LockedEnvironment, move: Callable[[Wheel], Wheel]) -> LockedEnvironment:
    def moved(one: Package) -> Package:
        files = {"archive": one.archive and move(one.archive), "wheels": [*map(move, one.wheels)]}
        return one.model_copy(update=files)

    return locked.model_copy(update={"packages": [*map(moved, locked.packages)]})


def install_wheels(
    store: Store, folder: Path, distribution: str, locked: LockedEnvironment
) -> None:
    """From where the lock says or, failing that, from the user's indexes. Each hash must match."""
    packages = packages_here(locked)
    options = ["--no-build", "--no-deps", "--require-hashes", "--requirements"]
    tables = [
        one.as_table() | {"marker": None} for one in packages_here(relocated(locked, _for_uv))
    ]
    try:
        uv.install(folder, [*options, uv.PYLOCK], {uv.PYLOCK: _pylock(tables)})
    except uv.UvError as error:
        if "Hash mismatch" in error.message:
            hint = "A wheel is not the one that was locked. Find out why before you lock again."
            raise PluginError(error.message, f"{hint} {UNCHANGED}") from None
        _install_from_indexes(folder, options, packages, error)
    if versions_in(folder).keys() != {normalized(one.name) for one in packages}:
        raise PluginError(f"The wheels of {distribution} hold other packages.", UNCHANGED)
    store.digest(folder, is_new=True)


def _install_from_indexes(
    folder: Path, options: list[str], packages: list[Package], first: uv.UvError
) -> None:
    for more in ((), uv.LOOK_FURTHER):
        empty(folder)
        files = {"wheels.txt": _requirements(packages)}
        try:
            uv.install(folder, [*more, *options, "wheels.txt"], files)
            return
        except uv.UvError as error:
            if more or not error.may_look_further:
                message = f"{first.message}\nFrom your own indexes, too, {error.message}"
                raise PluginError(message, first.hint) from None


def _for_uv(wheel: Wheel) -> Wheel:
    path = local_path(wheel.url or "")
    return wheel.model_copy(update={"url": None, "path": path.as_posix()}) if path else wheel


def _pylock(packages: list[dict[str, Any]]) -> str:
    tables = [{key: value for key, value in one.items() if value} for one in packages]
    return tomlkit.dumps({"lock-version": "1.0", "created-by": "plughost", "packages": tables})


def _requirements(packages: list[Package]) -> str:
    def lines() -> Iterator[str]:
        for package in packages:
            hashes = (f"--hash={k}:{v}" for one in package.files for k, v in one.hashes.items())
            wanted = f"{package.name}=={package.version}"
            for url in filter(None, (one.url for one in package.files)):
                path = local_path(url)
                if package.archive and (path.exists() if path else MASK not in url):
                    wanted = f"{package.name} @ {url}"
                elif path and path.exists():
                    yield f"--find-links {path.parent.as_uri()}"
            yield " ".join([wanted, *hashes])

    return "\n".join(lines())


def _resolve(store: Store, distribution: str, folder: Path, is_server: bool) -> LockedEnvironment:
    """Exactly the installed versions here, and as near to them as can be on other platforms."""
    packages, versions = packages_in(folder), versions_in(folder)
    for name, url in ((name, direct_url(one)) for name, one in packages.items()):
        if url and not without_credentials(url).endswith(".whl"):
            raise PluginError(
                f"{distribution} cannot be locked: {name} was built from source code, which has "
                "no wheel to take a hash of.",
                "Build a wheel, put it where your team can reach it, and install that.",
            )
    requirements = read_origin(folder, distribution).requirements
    roots = [*requirements, *sorted(packages.keys() - needed_by(requirements, packages))]
    constraints = [f"{name}=={version} ; {_HERE}" for name, version in versions.items()]
    constraints.append(f"{distribution}=={versions[normalized(distribution)]}")
    files = {
        "roots.txt": "\n".join(as_installed(one, folder) for one in roots),
        "own.txt": "\n".join(uv.own_packages(store.identity)),
        "constraints.txt": "\n".join([*constraints, *([] if is_server else workers_needs())]),
        uv.PYLOCK: _pylock([{"name": n, "version": v} for n, v in versions.items()]),
    }
    options = ["--universal", "--no-build", "--fork-strategy", "fewest", "--no-header"]
    options += ["--excludes", "own.txt", "--constraints", "constraints.txt"]
    failure = f"{distribution} cannot be locked, since uv could not find its wheels"
    hint = "Each package needs a wheel that can still be fetched. The lock was not written."

    def resolve(minor: int, *more: str) -> str:
        try:
            arguments = [*options, *more, "--python-version", f"3.{minor}", "roots.txt"]
            return uv.resolve(arguments, files, failure, hint)
        except uv.UvError as error:
            if error.may_look_further and not more:
                return resolve(minor, *uv.LOOK_FURTHER)
            if minor < sys.version_info.minor:  # it may need a newer Python
                return resolve(minor + 1)
            raise

    return _locked(requirements, resolve(_OLDEST_PYTHON))


def _locked(requirements: list[str], pylock: str) -> LockedEnvironment:
    """Only what is the same from one run to the next, and no credentials."""
    resolved = tomllib.loads(pylock)
    keys = secrets_in_words([without_credentials(url) for url in users_indexes().urls])

    def wheel(table: dict[str, Any], is_direct: bool = False) -> dict[str, Any]:
        url = without_credentials(table.get("url") or Path(table["path"]).absolute().as_uri())
        own = secrets_in_words([url.rpartition("/")[0]]) if is_direct else []
        # Some servers have their token in the path, and others a commit or the file's hash.
        for key in () if local_path(url) else [*keys, *filterfalse(_DIGEST.fullmatch, own)]:
            url = url.replace(key, MASK)
        hashes = {kind: sha for kind, sha in table.get("hashes", {}).items() if kind != "md5"}
        return {"name": table.get("name"), "url": url, "hashes": hashes}

    packages = [
        {
            **{key: package.get(key) for key in ("name", "version", "marker")},
            "archive": package.get("archive") and wheel(package["archive"], is_direct=True),
            "wheels": sorted(map(wheel, package.get("wheels", ())), key=_file_name),
        }
        for package in resolved["packages"]
    ]
    table = {"requirements": requirements, "requires-python": resolved["requires-python"]}
    try:
        return LockedEnvironment.model_validate(table | {"packages": packages})
    except ValidationError as error:
        name = packages[int(error.errors()[0]["loc"][1])]["name"]
        raise PluginError(
            f"{name} cannot be locked: its index gives no wheel with a SHA-256 hash.",
            "Install it from an index that does, or from the wheel's path or URL.",
        ) from None


def _file_name(wheel: dict[str, Any]) -> str:
    return str(wheel["name"] or wheel["url"].rpartition("/")[2])
