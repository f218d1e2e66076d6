"""Words for shell completion. Nothing here imports a plugin, and nothing fails."""

from collections.abc import Callable
from contextlib import suppress

from plughost._engine.base.toml_keys import dotted
from plughost.cli._offered import Offered
from plughost.cli._survey import read_settings
from plughost.contract._capability import Capability
from plughost.contract._errors import PluginError
from plughost.contract._manifest import PLUGIN_NAME
from plughost.sdk._application import Application

Completer = Callable[[], list[str]]


def plugin_names(app: Application) -> Completer:
    def complete() -> list[str]:
        names = {candidate.name for candidate in app._home().installed()}
        with suppress(PluginError):
            settings = read_settings(app, warn=False)
            names.update(
                settings.allow, (name for name, own in settings.plugins.items() if own.mcp)
            )
        # Any package can declare any name, and the shell would expand an odd one.
        return sorted(filter(PLUGIN_NAME.fullmatch, names))

    return complete


def operation_names(app: Application) -> Completer:
    return lambda: sorted(Offered(app).operations)


def setting_keys(app: Application) -> Completer:
    return lambda: [dotted(key) for key in app._home().setting_keys(plugin_names(app)())]


def known_capabilities(app: Application) -> list[str]:
    return list(dict.fromkeys([*map(str, Capability), *app.capabilities, *app.grant]))
