from plughost._engine.base.packages import normalized
from plughost._engine.base.wording import did_you_mean, listed
from plughost._engine.discovery.environments import Pointer
from plughost._engine.loading.environments.store import Store
from plughost._engine.loading.home import Home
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
