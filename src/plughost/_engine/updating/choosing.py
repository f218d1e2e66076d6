"""Which environment a command means, and what an upgrade of it is to fetch."""

from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement

from plughost._engine.base.packages import normalized
from plughost._engine.base.urls import local_path
from plughost._engine.base.wording import UNCHANGED, did_you_mean, listed
from plughost._engine.discovery.environments import Pointer
from plughost._engine.loading.environments.origins import as_installed, read_origin, without_version
from plughost._engine.loading.environments.store import Store
from plughost._engine.loading.home import Home
from plughost._engine.updating.wheels import unknown_source
from plughost.contract._errors import PluginError


def environment_meant(home: Home, store: Store, name: str) -> Pointer:
    """The private environment of a plugin, a server or a distribution of that name."""
    settings, app = store.users_settings(), home.identity.name
    candidates = home.candidates(settings)
    recorded = settings.plugin(name).distribution
    named = [one for one in candidates if one.name == name]
    named = [one for one in named if recorded and one.is_from(recorded)] or named
    owners = sorted({normalized(one.distribution) for one in named if one.environment})
    if len(owners) > 1:
        raise PluginError(f"{name!r} is offered by {listed(owners)}.", "Name the distribution.")
    # An install may have brought a version that no longer has the plugin.
    if pointer := store.pointer(owners[0] if owners else recorded or name) or store.pointer(name):
        return pointer
    for other in named or [one for one in candidates if one.is_from(name)]:
        if other.server:
            raise PluginError(
                f"{app} has installed no package for the server {name!r}.",
                "Update it in the way that it was installed.",
            )
        install = home.identity.command("plugins", "install", normalized(other.distribution))
        raise PluginError(
            f"{name!r} is installed beside {app}, not in an environment of its own.",
            f"Change it with pip. Or, to give it one, install its package as in: {install}",
        )
    names = (one.name for one in candidates if one.environment)
    raise PluginError(f"No plugin named {name!r} is installed.", did_you_mean(name, names))


def requirements_for(home: Home, present: Pointer, given: str | None) -> list[str]:
    """What was asked for last time, with the newest version. `given` replaces its namesake."""
    first, *noted = read_origin(present.folder, present.distribution).requirements
    more = {normalized(Requirement(one).name): as_installed(one, present.folder) for one in noted}
    if given is not None:
        named = _name_in(given)
        if named not in more:
            # Before it is fetched, since a mistaken word would name a stranger's package.
            require_same(present, named or present.distribution)
            return [given, *more.values()]
        more[named] = given
    asked = Requirement(as_installed(first, present.folder))
    if asked.url and (path := local_path(asked.url)) and not path.exists():
        example = home.identity.command("plugins", "upgrade", present.distribution, "PATH")
        raise PluginError(
            f"{present.distribution} was installed from {path}, which is gone.",
            f"Say where the new version is: {example}",
        )
    if not asked.url and (source := unknown_source(present)):
        anyway = home.identity.command("plugins", "upgrade", asked.name, without_version(asked))
        raise PluginError(
            f"{present.distribution} came from {source}, which is not among your indexes. "
            "On those, its name may be a stranger's.",
            f"Add that index to pip's settings. Or, if yours have the same package, run: {anyway}",
        )
    is_exact = any(
        one.operator in ("==", "===") and "*" not in one.version for one in asked.specifier
    )
    return [without_version(asked) if is_exact else str(asked), *more.values()]


def _name_in(requirement: str) -> str:
    """Empty for a path or a URL."""
    with suppress(InvalidRequirement):
        return normalized(Requirement(requirement).name)
    return ""


def require_same(present: Pointer, other: str) -> None:
    if normalized(other) != normalized(present.distribution):
        raise PluginError(
            f"That requirement is for {other}, and not for {present.distribution}.",
            f"Give one such as {present.distribution}==VERSION, or a wheel. {UNCHANGED}",
        )
