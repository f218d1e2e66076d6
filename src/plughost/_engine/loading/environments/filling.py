"""Installing a distribution with its dependencies into a new folder. None of it is imported."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from importlib_metadata import distributions, requires
from packaging.requirements import InvalidRequirement, Requirement

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.identity import PACKAGE, Identity
from plughost._engine.base.leases import LEASE_FILE
from plughost._engine.base.packages import direct_url, normalized
from plughost._engine.base.wording import UNCHANGED
from plughost._engine.discovery.application import application_names, installed, requirements_of
from plughost._engine.loading.environments import uv
from plughost._engine.loading.environments.origins import Origin, write_origin
from plughost._engine.loading.environments.store import Store
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home

if TYPE_CHECKING:
    from importlib_metadata import IDistribution

_PATH = re.compile(r"[./\\~]|[A-Za-z]:[/\\]|[\w.-]+[/\\][^:@]*\Z|[^:@]*\.whl\Z")


def checked(requirement: str, build: bool) -> str:
    """What the user has typed, as uv is to get it."""
    uv.require_uv("Installing a plugin")
    if requirement and os.path.exists(path := expand_home(requirement)):
        requirement = os.path.abspath(path)
    elif requirement.startswith("@"):
        raise PluginError(
            f"{requirement} looks like the name of an npm package, and not of a Python package.",
            "Install it with npm. If it is an MCP server, then add its command without --package.",
        )
    elif _PATH.match(requirement):
        raise PluginError(f"There is no file or folder {requirement}.", "Check the path.")
    return require_wheel(requirement, build)


def require_wheel(requirement: str, build: bool) -> str:
    if not build and _is_source(requirement):
        [shown] = masked_words([requirement])
        raise PluginError(
            f"{shown} is source code, and building it would run that code.",
            f"Install a wheel or, if you trust it, pass --build. {UNCHANGED}",
        )
    return requirement


def fill(
    store: Store,
    folder: Path,
    requirements: Sequence[str],
    *,
    build: bool,
    is_server: bool,
    refresh: bool = False,
) -> list["IDistribution"]:
    """Return what the first requirement names. `refresh` distrusts what uv knows of the index."""
    own = uv.own_packages(store.identity)
    options = ["--excludes", "own.txt", "--constraints", "constraints.txt"]
    options += ["--build-constraints", "building.txt"]
    options += [*([] if build else ["--no-build"]), *(["--upgrade"] if refresh else [])]
    hint = UNCHANGED + ("" if build else " Without --build, only wheels are taken.")

    def run(arguments: Sequence[str], constraints: Sequence[str]) -> None:
        files = {
            "own.txt": "\n".join(own),
            "building.txt": "\n".join(f"{name}<0.dev0" for name in own),
            "constraints.txt": "\n".join([*([] if is_server else workers_needs()), *constraints]),
        }
        if "--dry-run" not in arguments:
            empty(folder)
        uv.install(folder, [*options, *arguments], files, hint)

    def as_it_is() -> list[str]:
        return [f"{one.name}=={one.version}" for one in _asked_for(folder, requirements[0])]

    def install(more: Sequence[str], constraints: Sequence[str]) -> None:
        try:
            run(["--", *requirements, *more], constraints)
        except uv.UvError as error:
            if not error.may_look_further:
                raise
            # The plugin itself must still come from the first index that has its name.
            alone = ["--no-deps", "--", requirements[0]]
            run(alone, ())
            held = as_it_is() if build else []  # a build would run code before the check below
            run([*uv.LOOK_FURTHER, "--", *requirements, *more], [*constraints, *held])
            try:
                run(["--dry-run", "--reinstall", *alone], as_it_is())
            except uv.UvError:
                raise error from None

    install((), ())
    if not is_server and (lacking := lacking_for_application(folder, store.identity)):
        install(*lacking)
    store.digest(folder, is_new=True)
    named = (_by_name(requirement, folder) for requirement in requirements)
    write_origin(folder, Origin(list(filter(None, named))))
    return _asked_for(folder, requirements[0])


def empty(folder: Path) -> None:
    for entry in (one for one in folder.iterdir() if one.name != LEASE_FILE):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def fits(version: str, requirement: Requirement) -> bool:
    return requirement.specifier.contains(version, prereleases=True)


def _by_name(requirement: str, folder: Path) -> str | None:
    try:
        wanted = Requirement(requirement)
    except InvalidRequirement:
        return next((normalized(one.name) for one in _asked_for(folder, requirement)), None)
    wanted.url = None
    return str(wanted)


def _is_source(requirement: str) -> bool:
    """uv runs a project's build backend to read its metadata, even under --no-build."""
    try:
        location = Requirement(requirement).url
    except InvalidRequirement:
        location = requirement if "/" in requirement or os.sep in requirement else None
    return location is not None and ".whl" not in os.path.basename(location)


def workers_needs() -> list[str]:
    """If the plugin brings its own copy of something that the worker imports, it must still do."""
    lines = [*(requires(PACKAGE) or ()), *(requires("pydantic") or ())]
    shared = ("pydantic", "typing-extensions", "typing-inspection", "annotated-types")
    return [line for line in lines if normalized(Requirement(line).name) in shared]


def lacking_for_application(folder: Path, identity: Identity) -> tuple[list[str], list[str]] | None:
    """The requirements and constraints that are lacking, since uv passed over the application."""
    application, present = application_names(identity), list(distributions(path=[str(folder)]))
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
    if of_extras or not all(fits(versions[normalized(n.name)], n) for n in shadowed):
        return of_extras, [f"{needed.name}{needed.specifier}" for needed in needs]
    return None


def _asked_of(application: list[str], distribution: "IDistribution") -> Iterator[Requirement]:
    """Its requirements that name the application. Raise if the installed one will not do."""
    for needed in map(Requirement, distribution.requires or ()):
        applies = needed.marker is None or needed.marker.evaluate({"extra": ""})
        if applies and normalized(needed.name) in application and (own := installed(needed.name)):
            if not fits(own.version, needed):
                raise PluginError(
                    f"{distribution.name} needs {needed.name}{needed.specifier}, "
                    f"and this is {needed.name} {own.version}.",
                    f"Install a version of one that fits the other. {UNCHANGED}",
                )
            yield needed


def _asked_for(folder: Path, requirement: str) -> list["IDistribution"]:
    """The distribution that the requirement names, and not its dependencies."""
    present = list(distributions(path=[str(folder)]))
    try:
        wanted = {normalized(Requirement(requirement).name)}
    except InvalidRequirement:  # a path or a URL
        wanted = {normalized(one.name) for one in present if direct_url(one)}
        needed = {normalized(Requirement(r).name) for one in present for r in one.requires or ()}
        wanted = (wanted - needed) or wanted
        # Several may have been given by path, and a wheel's file starts with its name.
        wanted = wanted & {normalized(os.path.basename(requirement).partition("-")[0])} or wanted
    return [one for one in present if normalized(one.name) in wanted]
