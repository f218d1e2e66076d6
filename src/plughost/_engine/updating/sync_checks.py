"""Whether this machine can have what a lock file says. Each refusal tells what to do."""

import platform
import sysconfig
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from plughost._engine.base.identity import Identity
from plughost._engine.base.packages import normalized
from plughost._engine.base.secrets import MASK
from plughost._engine.base.shell import command_line
from plughost._engine.base.wording import UNCHANGED, listed
from plughost._engine.loading.environments.tags import runs_here
from plughost._engine.loading.environments.uv import own_packages
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.settings import ServerSettings
from plughost._engine.updating.lock_file import FIX_THE_LOCK, LockedEnvironment, LockedPlugin
from plughost._engine.updating.locking import portable_digest
from plughost._engine.updating.wheels import packages_here
from plughost.contract._errors import PluginError


def require_installable(
    identity: Identity, file: Path, distribution: str, locked: LockedEnvironment
) -> None:
    if not SpecifierSet(locked.requires_python).contains(platform.python_version(), True):
        raise PluginError(
            f"{distribution} is locked for Python {locked.requires_python}, "
            f"and this is {platform.python_version()}.",
            f"Run {identity.name} on such a Python. {UNCHANGED}",
        )
    packages = packages_here(locked)
    if lacking := [one for one in packages if not runs_here(wheel.tags for wheel in one.files)]:
        raise PluginError(
            f"{distribution} cannot be installed for Python {platform.python_version()} on "
            f"{sysconfig.get_platform()}: the lock has no such wheel of "
            f"{listed(f'{one.name} {one.version}' for one in lacking)}.",
            f"Use your team's Python, or ask them to lock versions that have one. {UNCHANGED}",
        )
    names = [normalized(one.name) for one in packages]
    if own := set(names).intersection(own_packages(identity)):
        raise PluginError(f"{file} would install another {listed(own)}.", FIX_THE_LOCK)
    if [normalized(Requirement(one).name) for one in locked.requirements[:1]] != [distribution]:
        raise PluginError(
            f"{file} must list {distribution} first in its requirements.", FIX_THE_LOCK
        )
    if len(set(names)) < len(names):
        raise PluginError(f"{file} has two versions of a package for {distribution}.", FIX_THE_LOCK)


def require_users_key(identity: Identity, name: str, server: ServerSettings) -> None:
    if MASK in "".join(server.words):
        words = ["--url", server.url] if server.url else ["--", *server.command]
        raise PluginError(
            f"The server {name!r} needs a key, which the lock does not hold.",
            f"{UNCHANGED} With your own key in place of {MASK}, first run: "
            + identity.command("plugins", "add-mcp", name, *words),
        )


def require_as_locked(identity: Identity, candidate: Candidate, locked: LockedPlugin) -> None:
    """For a plugin that the lock has in the host's own environment."""
    name, version = candidate.name, candidate.version
    if candidate.environment and version != locked.version:
        raise PluginError(
            f"{name!r} is locked in the host's own environment, and your private "
            f"copy, of version {version}, takes its place.",
            f"{UNCHANGED} First run: {identity.command('plugins', 'uninstall', name)}",
        )
    if version != locked.version:
        raise not_beside(identity, name, locked, f"is installed as version {version}")
    if locked.files and locked.files != portable_digest(candidate):
        raise not_beside(identity, name, locked, "is installed with other files")


def not_beside(identity: Identity, name: str, locked: LockedPlugin, state: str) -> PluginError:
    wanted = f"{locked.distribution}=={locked.version}"
    return PluginError(
        f"{name!r} is locked as {wanted} in the environment of {identity.name} itself, "
        f"and {state}.",
        f"A sync installs nothing there. {UNCHANGED} Get it from where your team does, as in: "
        + command_line(["pip", "install", wanted]),
    )
