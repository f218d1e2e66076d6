"""Words for shell completion. Nothing here imports a plugin, and nothing fails."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from plughost._engine.base.toml_keys import Key, dotted
from plughost._engine.discovery.gate import installed
from plughost._engine.settings.keys import ANY_NAME, LAYOUT
from plughost.cli._survey import read_settings
from plughost.contract._capability import Capability
from plughost.contract._errors import PluginError
from plughost.contract._manifest import PLUGIN_NAME
from plughost.sdk._application import Application

Completer = Callable[[], list[str]]


def plugin_names(app: Application) -> Completer:
    def complete() -> list[str]:
        identity = app._identity
        names = {candidate.name for candidate in installed(identity, identity.folders())}
        with suppress(PluginError):
            names.update(read_settings(app, warn=False).allow)
        # Any package can declare any name, and the shell would expand an odd one.
        return sorted(filter(PLUGIN_NAME.fullmatch, names))

    return complete


def setting_keys(app: Application) -> Completer:
    return lambda: [dotted(key) for key in _keys(LAYOUT, plugin_names(app)())]


def known_capabilities(app: Application) -> list[str]:
    return list(dict.fromkeys([*map(str, Capability), *app.capabilities, *app.grant]))


def _keys(layout: Any, plugins: list[str], key: Key = ()) -> Iterator[Key]:
    if not isinstance(layout, dict):
        yield key
        return
    for part, inner in layout.items():
        for name in plugins if part == ANY_NAME else [part]:
            yield from _keys(inner, plugins, (*key, name))
