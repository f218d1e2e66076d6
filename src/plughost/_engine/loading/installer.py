"""`plugins install` and `uninstall`: a plugin with its dependencies in a folder of its own."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from importlib_metadata import distributions, requires
from packaging.requirements import InvalidRequirement, Requirement

from plughost._engine.base.extras import require_extra
from plughost._engine.base.files import locked
from plughost._engine.base.identity import PACKAGE, Folders, Identity
from plughost._engine.base.interpreter import require_interpreter
from plughost._engine.base.packages import normalized
from plughost._engine.base.wording import did_you_mean, listed
from plughost._engine.discovery.application import application_names, installed, requirements_of
from plughost._engine.discovery.environments import point_to, pointer_file, private_environments
from plughost._engine.discovery.scan import offered_by, scan
from plughost._engine.loading.purging import kept_folders, remove_folder
from plughost._engine.model.candidate import Candidate
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home

if TYPE_CHECKING:
    from importlib_metadata import IDistribution

_UNCHANGED = "Nothing was changed."
_PATH = re.compile(r"[./\\~]|[A-Za-z]:[/\\]|[\w.-]+[/\\][^:@]*\Z")


def install(identity: Identity, folders: Folders, requirement: str, build: bool) -> list[Candidate]:
    """Install or upgrade, and return the plugins that came. None of their code is imported."""
    requirement, application = _checked(requirement, build), application_names(identity)
    with _new_environment(folders) as folder:
        _run_uv(requirement, folder, build, application, _workers_needs())
        if lacking := _for_application(folder, application):
            shutil.rmtree(folder)
            folder.mkdir(mode=0o700)
            more, constraints = lacking
            _run_uv(requirement, folder, build, application, _workers_needs() + constraints, more)
        candidates = _plugins_in(folder, requirement, identity)
        point_to(folder, candidates[0].distribution)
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
    requirement, *more = (_checked(one, build) for one in requirements)
    if not more and (present := _environment_with(requirement, folders)):
        check(*present)  # another server may be pinned to this very version
        return present[0]
    with _new_environment(folders) as folder:
        _run_uv(requirement, folder, build, application_names(identity), more=more)
        if not (packages := _asked_for(folder, requirement)):
            raise PluginError(f"{requirement} has installed nothing.", _UNCHANGED)
        check(packages[0].name, folder)
        point_to(folder, packages[0].name)
    return packages[0].name


def remove_environment(folders: Folders, distribution: str) -> None:
    with locked(folders.environments / "install"):
        pointer_file(folders.environments, distribution).unlink(missing_ok=True)
        _remove_unused(folders.environments)


def uninstall(identity: Identity, folders: Folders, name: str) -> str:
    """Remove the environment of a plugin or a distribution, and return the distribution."""
    environments = folders.environments
    with locked(environments / "install"):
        candidates = scan(identity.group, private_environments(environments))
        meant = [one for one in candidates if one.is_from(name) and one.environment]
        meant = meant or [one for one in candidates if one.name == name or one.is_from(name)]
        private = sorted({one.distribution for one in meant if one.environment})
        if len(private) == 1:
            pointer_file(environments, private[0]).unlink()
        _remove_unused(environments)
    if len(private) == 1:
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
            f"Give a name or a distribution that only one of them has. {_UNCHANGED}",
        )
    chosen = owners.pop() if len(owners) == 1 else name
    is_gone = normalized(chosen) in {owner for owner, _ in known} - {owner for owner, _ in present}
    uninstalled = None if is_gone else uninstall(identity, folders, chosen)
    doomed = [folder for folder, (owner, _) in kept.items() if owner == normalized(chosen)]
    for folder in doomed:
        remove_folder(folder)
    return uninstalled, doomed


def _checked(requirement: str, build: bool) -> str:
    """As uv is to get it."""
    require_interpreter("A plugin in a private environment")
    require_extra("envs", "Installing a plugin")
    if requirement and os.path.exists(path := expand_home(requirement)):
        requirement = os.path.abspath(path)
    elif _PATH.match(requirement):
        raise PluginError(f"There is no file or folder {requirement}.", "Check the path.")
    if not build and _is_source(requirement):
        raise PluginError(
            f"{requirement} is source code, and building it would run that code.",
            f"Install a wheel or, if you trust it, pass --build. {_UNCHANGED}",
        )
    return requirement


@contextmanager
def _new_environment(folders: Folders) -> Iterator[Path]:
    """It is removed again, unless a pointer names it by then."""
    with locked(folders.environments / "install"):
        try:
            yield Path(tempfile.mkdtemp(prefix="env-", dir=folders.environments))
        finally:
            _remove_unused(folders.environments)


def _environment_with(requirement: str, folders: Folders) -> tuple[str, Path] | None:
    """One that already holds what is asked for by name."""
    with suppress(InvalidRequirement):
        wanted = Requirement(requirement)
        for name, folder in private_environments(folders.environments):
            if normalized(name) == normalized(wanted.name) and not (wanted.url or wanted.extras):
                versions = (one.version for one in distributions(name=name, path=[str(folder)]))
                return (name, folder) if any(_fits(one, wanted) for one in versions) else None
    return None


def _is_source(requirement: str) -> bool:
    """uv runs a project's build backend to read its metadata, even under --no-build."""
    try:
        location = Requirement(requirement).url
    except InvalidRequirement:
        location = requirement if "/" in requirement or os.sep in requirement else None
    return location is not None and ".whl" not in os.path.basename(location)


def _run_uv(
    requirement: str,
    folder: Path,
    build: bool,
    application: list[str],
    constraints: Sequence[str] = (),
    more: Sequence[str] = (),
) -> None:
    from uv import find_uv_bin

    with tempfile.TemporaryDirectory() as scratch:
        # The worker runs the host's own copies. On an index, these names may be a stranger's.
        own = [PACKAGE, *application]
        never = "".join(f"{name}; sys_platform == 'never'\n" for name in own)
        Path(scratch, "overrides.txt").write_text(never)
        Path(scratch, "building.txt").write_text("".join(f"{name}<0.dev0\n" for name in own))
        Path(scratch, "constraints.txt").write_text("\n".join(constraints))
        command = [find_uv_bin(), "pip", "install", "--target", str(folder)]
        command += ["--python", sys.executable, "--color", "never", "--no-progress"]
        command += ["--overrides", "overrides.txt", "--constraints", "constraints.txt"]
        command += ["--build-constraints", "building.txt"]
        # Hard links would let an edit here reach uv's cache, and so every later install.
        command += ["--link-mode", "copy", "--compile-bytecode", *([] if build else ["--no-build"])]
        # Not in the working folder, where a project's uv.toml could name another index.
        done = subprocess.run(
            [*command, "--", requirement, *more],
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    if done.returncode:
        only_wheels = "" if build else " Without --build, only wheels are taken."
        raise PluginError(
            f"uv could not install it:\n{done.stderr.strip()}", _UNCHANGED + only_wheels
        )


def _workers_needs() -> list[str]:
    """If the plugin brings its own copy of something that the worker imports, it must still do."""
    lines = [*(requires(PACKAGE) or ()), *(requires("pydantic") or ())]
    shared = ("pydantic", "typing-extensions", "typing-inspection", "annotated-types")
    return [line for line in lines if normalized(Requirement(line).name) in shared]


def _for_application(folder: Path, application: list[str]) -> tuple[list[str], list[str]] | None:
    """The requirements and constraints that are lacking, since uv passed over the application."""
    present = list(distributions(path=[str(folder)]))
    asked = [needed for one in present for needed in _asked_of(application, one)]
    if not asked:
        return None
    always = requirements_of(application)
    needs = requirements_of(application, [extra for needed in asked for extra in needed.extras])
    needs = [needed for needed in needs if normalized(needed.name) not in (PACKAGE, *application)]
    of_extras = [str(needed) for needed in needs if needed not in always]
    # The application would import the plugin's copies of its own dependencies.
    versions = {normalized(one.name): one.version for one in present}
    shadowed = (n for n in needs if normalized(n.name) in versions)
    if of_extras or not all(_fits(versions[normalized(n.name)], n) for n in shadowed):
        return of_extras, [f"{needed.name}{needed.specifier}" for needed in needs]
    return None


def _asked_of(application: list[str], distribution: "IDistribution") -> Iterator[Requirement]:
    """Its requirements that name the application. Raise if the installed one will not do."""
    for needed in map(Requirement, distribution.requires or ()):
        applies = needed.marker is None or needed.marker.evaluate({"extra": ""})
        if applies and normalized(needed.name) in application and (own := installed(needed.name)):
            if not _fits(own.version, needed):
                raise PluginError(
                    f"{distribution.name} needs {needed.name}{needed.specifier}, "
                    f"and this is {needed.name} {own.version}.",
                    f"Install a version of one that fits the other. {_UNCHANGED}",
                )
            yield needed


def _fits(version: str, requirement: Requirement) -> bool:
    return requirement.specifier.contains(version, prereleases=True)


def _asked_for(folder: Path, requirement: str) -> list["IDistribution"]:
    """The distribution that the requirement names, and not its dependencies."""
    present = list(distributions(path=[str(folder)]))
    try:
        wanted = {normalized(Requirement(requirement).name)}
    except InvalidRequirement:  # a path or a URL
        wanted = {normalized(one.name) for one in present if one.read_text("direct_url.json")}
        needed = {normalized(Requirement(r).name) for one in present for r in one.requires or ()}
        wanted = (wanted - needed) or wanted
        # Several may have been given by path, and a wheel's file starts with its name.
        wanted = wanted & {normalized(os.path.basename(requirement).partition("-")[0])} or wanted
    return [one for one in present if normalized(one.name) in wanted]


def _plugins_in(folder: Path, requirement: str, identity: Identity) -> list[Candidate]:
    hint = _UNCHANGED
    for distribution in _asked_for(folder, requirement):
        offers = offered_by(distribution, identity.group, folder, identity.object_groups)
        if found := [one for one in offers if not one.object_group]:
            return found
        if offers:
            raise PluginError(
                f"{distribution.name} runs inside {identity.name} as a live object, and so cannot "
                "have an environment of its own.",
                f"Install it beside {identity.name}, with pip. {_UNCHANGED}",
            )
        for script in offered_by(distribution, "console_scripts", folder)[:1]:
            add = ("plugins", "add-mcp", "NAME", "--package", requirement, "--", script.name)
            hint += f" If it is an MCP server, run: {identity.command(*add)}"
    raise PluginError(
        f"That package is not a plugin: it has no entry point in the group {identity.group!r}.",
        hint,
    )


def _remove_unused(environments: Path) -> None:
    """Old versions, what a failed or killed install left, and what Windows had in use last time."""
    current = {folder for _, folder in private_environments(environments)}
    for folder in set(environments.glob("env-*/")) - current:
        if folder.is_dir():
            shutil.rmtree(folder, ignore_errors=True)
