"""`plugins install` and `uninstall`: a plugin with its dependencies in a folder of its own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import InvalidRequirement, Requirement

from plughost._engine.base.identity import Folders, Identity
from plughost._engine.base.packages import normalized
from plughost._engine.base.wording import UNCHANGED, did_you_mean, listed
from plughost._engine.discovery.environments import Pointer, private_environments
from plughost._engine.discovery.scan import offered_by, scan, versions_in
from plughost._engine.loading.environments.filling import checked, fill, fits
from plughost._engine.loading.environments.store import Store
from plughost._engine.loading.purging import kept_folders, remove_folder
from plughost._engine.model.candidate import Candidate
from plughost.contract._errors import PluginError

if TYPE_CHECKING:
    from importlib_metadata import IDistribution


def install(identity: Identity, folders: Folders, requirement: str, build: bool) -> list[Candidate]:
    """Install or replace, and return the plugins that came. None of their code is imported."""
    requirement, store = checked(requirement, build), Store(identity, folders)
    with store.staged() as folder:
        packages = fill(store, folder, [requirement], build=build, is_server=False)
        candidates = _plugins_in(packages, folder, requirement, identity)
        store.make_current(candidates[0].distribution, folder)
    return candidates


def install_server(
    identity: Identity,
    folders: Folders,
    requirements: Sequence[str],
    build: bool,
    check: Callable[[str, Path], object],
) -> str:
    """Return the distribution of the first requirement. The others are installed beside it.

    `check` gets that distribution with its folder, and raises if it will not do.
    """
    requirements, store = [checked(one, build) for one in requirements], Store(identity, folders)
    if len(requirements) == 1 and (present := _environment_with(requirements[0], store)):
        # Another server may be pinned to this very version.
        check(present.distribution, present.folder)
        return present.distribution
    with store.staged() as folder:
        if not (packages := fill(store, folder, requirements, build=build, is_server=True)):
            raise PluginError(f"{requirements[0]} has installed nothing.", UNCHANGED)
        check(packages[0].name, folder)
        store.make_current(packages[0].name, folder)
    return packages[0].name


def uninstall(identity: Identity, folders: Folders, name: str) -> str:
    """Remove the environment of a plugin or a distribution, and return the distribution."""
    candidates = scan(identity.group, private_environments(folders.environments))
    meant = [one for one in candidates if one.is_from(name) and one.environment]
    meant = meant or [one for one in candidates if one.name == name or one.is_from(name)]
    private = sorted({one.distribution for one in meant if one.environment})
    if len(private) == 1:
        Store(identity, folders).remove(private[0])
        return private[0]
    if private:
        raise PluginError(f"{name!r} is offered by {listed(private)}.", "Name the distribution.")
    if meant:
        raise PluginError(
            f"{name!r} is installed beside {identity.name}, not in an environment of its own.",
            "Once it is gone, --purge removes what it has stored. "
            f"Remove it with: pip uninstall {normalized(meant[0].distribution)}",
        )
    names = (one.name for one in candidates if one.environment)
    raise PluginError(f"No plugin named {name!r} is installed.", did_you_mean(name, names))


def purge(identity: Identity, folders: Folders, name: str) -> tuple[str | None, list[Path]]:
    """`uninstall`, and remove the plugin's own folders. That works after it has gone, too."""
    kept = kept_folders(folders)
    candidates = scan(identity.group, private_environments(folders.environments))
    present = {(normalized(one.distribution), one.name) for one in candidates}
    known, as_distribution = present.union(kept.values()), normalized(name)
    owners = {owner for owner, plugin in known if owner == as_distribution or plugin == name}
    if len(owners) > 1 and (as_distribution, name) not in known:
        meant = listed(sorted(f"{plugin} of {owner}" for owner, plugin in known if owner in owners))
        raise PluginError(
            f"{name!r} could be any of these plugins: {meant}.",
            f"Give a name or a distribution that only one of them has. {UNCHANGED}",
        )
    chosen = owners.pop() if len(owners) == 1 else name
    is_gone = normalized(chosen) in {owner for owner, _ in known} - {owner for owner, _ in present}
    uninstalled = None if is_gone else uninstall(identity, folders, chosen)
    doomed = [folder for folder, (owner, _) in kept.items() if owner == normalized(chosen)]
    for folder in doomed:
        remove_folder(folder)
    return uninstalled, doomed


def _environment_with(requirement: str, store: Store) -> Pointer | None:
    """One that already holds what is asked for by name."""
    with suppress(InvalidRequirement):
        wanted = Requirement(requirement)
        if not (wanted.url or wanted.extras) and (present := store.pointer(wanted.name)):
            version = versions_in(present.folder).get(normalized(wanted.name))
            return present if version and fits(version, wanted) else None
    return None


def _plugins_in(
    packages: list["IDistribution"], folder: Path, requirement: str, identity: Identity
) -> list[Candidate]:
    hint = UNCHANGED
    for distribution in packages:
        offers = offered_by(distribution, identity.group, folder, identity.object_groups)
        if found := [one for one in offers if not one.object_group]:
            return found
        if offers:
            raise PluginError(
                f"{distribution.name} runs inside {identity.name} as a live object, and so cannot "
                "have an environment of its own.",
                f"Install it beside {identity.name}, with pip. {UNCHANGED}",
            )
        for script in offered_by(distribution, "console_scripts", folder)[:1]:
            add = ("plugins", "add-mcp", "NAME", "--package", requirement, "--", script.name)
            hint += f" If it is an MCP server, run: {identity.command(*add)}"
    raise PluginError(
        f"That package is not a plugin: it has no entry point in the group {identity.group!r}.",
        hint,
    )
