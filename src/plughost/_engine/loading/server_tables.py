"""Adding a server to the user's settings, and taking one out. Neither starts it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from plughost._engine.base.packages import normalized
from plughost._engine.base.wording import UNCHANGED
from plughost._engine.discovery.programs import find_program
from plughost._engine.discovery.servers import fault_in, server_candidate
from plughost._engine.loading.home_view import HomeView
from plughost._engine.model.settings import ServerSettings, Settings
from plughost._engine.settings.editing import editing
from plughost._engine.settings.keys import faults
from plughost._engine.settings.reading import settings_from
from plughost.contract._errors import PluginError


class NameTaken(PluginError):
    code = "name_taken"


def add_server(
    home: HomeView, name: str, table: Mapping[str, Any], packages: Sequence[str], build: bool
) -> None:
    """`table` is its `[plugin.NAME.mcp]`. Adding the same one again changes nothing."""
    alone = {"plugin": {name: {"mcp": dict(table)}}}
    if found := list(faults(alone)):
        raise PluginError(" ".join(found), UNCHANGED)
    server = settings_from(alone).plugin(name).mcp or ServerSettings()
    if fault := fault_in(name, server):
        raise PluginError(f"The server {name!r} cannot be added: {fault}.", UNCHANGED)
    _require_free(home, home.settings(), name, server)
    distribution = _install(home, name, server, packages, build) if packages else None
    with editing(home.folders.settings_file) as draft:
        settings = settings_from(draft.table)
        _require_free(home, settings, name, server)
        own = settings.plugin(name)
        if own.mcp and distribution in (None, own.distribution):
            return
        for key, value in table.items():
            draft.set(("plugin", name, "mcp", key), value)
        if distribution:
            draft.set(("plugin", name, "distribution"), distribution)
        else:
            draft.unset(("plugin", name, "distribution"))
        # That consent was for other code.
        draft.remove(("plugins", "allow"), name)


def remove_server(home: HomeView, name: str) -> None:
    """With all of its settings, which were for this server alone, and its package if unshared."""
    with editing(home.folders.settings_file) as draft:
        distribution = draft.get(("plugin", name, "distribution"))
        draft.unset(("plugin", name))
        draft.remove(("plugins", "allow"), name)
        others = home.candidates(settings_from(draft.table))
    if distribution and not any(one.is_from(distribution) and one.environment for one in others):
        from plughost._engine.loading.environments.store import Store

        Store(home.identity, home.folders).remove(distribution)


def servers_meant(settings: Settings, name: str) -> list[str]:
    """The server of that name, or else those from the package of that name."""
    servers = {one: own for one, own in settings.plugins.items() if own.mcp}
    if name in servers:
        return [name]
    return [
        one
        for one, own in servers.items()
        if normalized(own.distribution or "") == normalized(name)
    ]


def _require_free(home: HomeView, settings: Settings, name: str, server: ServerSettings) -> None:
    if package := next((one for one in home.installed() if one.name == name), None):
        raise NameTaken(
            f"The package {package.distribution!r} has a plugin named {name!r}, "
            "and a server cannot have the same name.",
            f"Choose another name. {UNCHANGED}",
        )
    # Leaving out `env` or `headers` keeps them, as when only the package is to change.
    present = settings.plugin(name).mcp
    if present and server not in (present, replace(present, env={}, headers={})):
        if server.words == present.words:
            table = ("plugin", name, "mcp", "headers" if server.url else "env")
            change = home.identity.settings_command("set", (*table, "NAME"), "VALUE")
            raise NameTaken(
                f"The server {name!r} is already there, with other values in {table[-1]}.",
                f"{UNCHANGED} To add or change one value, run: {change}",
            )
        remove = home.identity.command("plugins", "uninstall", name)
        raise NameTaken(
            f"There is already another server named {name!r}.",
            f"{UNCHANGED} Choose another name or, to replace it, first run: {remove}",
        )


def _install(
    home: HomeView, name: str, server: ServerSettings, packages: Sequence[str], build: bool
) -> str:
    from plughost._engine.loading.installer import install_server

    def check(distribution: str, environment: Path) -> None:
        candidate = server_candidate(name, server, distribution, environment)
        for other in home.candidates(home.settings()):
            is_shared = other.name != name and other.environment and other.is_from(distribution)
            if is_shared and other.version != candidate.version:
                raise PluginError(
                    f"{other.name!r} runs on {distribution} {other.version}, which would become "
                    f"{candidate.version}: a package is installed once for all who use it.",
                    f"Ask for that version, or uninstall {other.name!r} first. {UNCHANGED}",
                )
        try:
            find_program(candidate, {}, home.folders.config)
        except PluginError as error:
            raise PluginError(error.message, f"{error.hint} {UNCHANGED}") from None

    return install_server(home.identity, home.folders, packages, build, check)
