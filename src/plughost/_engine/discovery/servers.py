"""The MCP servers in the user's settings, as candidates for the gate."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from importlib_metadata import Distribution, distributions

from plughost._engine.base.credentials import masked_words, secrets_in_value, secrets_in_words
from plughost._engine.base.packages import normalized
from plughost._engine.base.secrets import Secrets, resolve_config
from plughost._engine.base.urls import origin_of
from plughost._engine.discovery.environments import private_environments
from plughost._engine.discovery.scan import name_and_version
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.settings import ServerSettings, Settings
from plughost.contract._manifest import PLUGIN_NAME

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_VARIABLE_NAME = re.compile(r"[^=\0]+")


class _NoPackage(Distribution):
    def read_text(self, filename: Any) -> None:
        return None

    def locate_file(self, path: Any) -> Path:
        return Path(path)


def servers_in(settings: Settings, environments: Path) -> Iterator[Candidate]:
    """One whose package has gone has a distribution, and no environment."""
    tables = {name: own for name, own in settings.plugins.items() if own.mcp}
    folders = private_environments(environments) if tables else ()
    installed = {normalized(distribution): folder for distribution, folder in folders}
    for name, own in tables.items():
        assert own.mcp is not None
        wanted = "" if own.mcp.url else own.distribution or ""
        yield server_candidate(name, own.mcp, wanted, installed.get(normalized(wanted)))


def server_candidate(
    name: str, server: ServerSettings, distribution: str, environment: Path | None
) -> Candidate:
    # Not the whole command or URL, since either may hold a key.
    target = origin_of(server.url) if server.url else "".join(masked_words(server.command[:1]))
    for package in distributions(name=distribution, path=[str(environment)]) if environment else ():
        with suppress(KeyError, OSError, ValueError):
            origin = name_and_version(package)
            return Candidate(name, target, *origin, package, environment, server=server)
    return Candidate(name, target, distribution, "", _NoPackage(), server=server)


def fault_in(name: str, server: ServerSettings) -> str | None:
    """Why this table is no server. Values are never quoted: one may be a secret."""
    if not PLUGIN_NAME.fullmatch(name):
        return f"its name must match {PLUGIN_NAME.pattern}"
    if bool(server.url) == bool(server.command):
        return "it needs either a command or a url"
    if server.url and not origin_of(server.url):
        return "its url must start with https:// or http://, and name a host"
    if server.url and server.env:
        return "env is for a command, and a url takes headers"
    if server.command and server.headers:
        return "headers are for a url, and a command takes env"
    if server.command and (not server.command[0].strip() or "\0" in "".join(server.command)):
        return "its command must start with a program, and hold no zero byte"
    if not all(map(_HEADER_NAME.fullmatch, server.headers)):
        return "the name of a header has a character that HTTP does not allow"
    if not all(map(_VARIABLE_NAME.fullmatch, server.env)):
        return "the name of a variable is empty, or holds ="
    return None


def resolved_values(server: ServerSettings, folder: Path, secrets: Secrets) -> dict[str, str]:
    """Its variables or its headers, as text. `secrets` learns whatever seems to be a key."""
    kind = "header" if server.url else "variable"
    resolved = resolve_config(server.env or server.headers, folder, secrets, kind)
    values = {name: _as_text(value) for name, value in resolved.items()}
    secrets.add_guesses(
        key for name, value in values.items() for key in secrets_in_value(name, value)
    )
    secrets.add_guesses(secrets_in_words(server.words))
    return values


def _as_text(value: Any) -> str:
    if isinstance(value, list):  # its parts, as in ["Bearer ", { env = "TOKEN" }]
        return "".join(map(_as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
