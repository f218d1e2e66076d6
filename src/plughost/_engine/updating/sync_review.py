"""What a sync would install, allow, grant and run, for a person."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from plughost._engine.base.secrets import config_values, is_reference, settings_path
from plughost._engine.base.shell import command_line
from plughost._engine.base.urls import local_path, origin_of
from plughost._engine.model.settings import PluginSettings
from plughost._engine.updating.lock_file import Package
from plughost._engine.updating.review import changed_values
from plughost._engine.updating.terms import LISTS, PATHS, public_words


def environment_fields(packages: list[Package], present: dict[str, str]) -> dict[str, list[str]]:
    urls = (wheel.url or "" for package in packages for wheel in package.files)
    places = (str(path.parent) if (path := local_path(url)) else origin_of(url) for url in urls)
    changes = changed_values(present, {package.name: package.version for package in packages})
    return {
        "packages": changes or ["The same versions, since your files may not be the right ones."],
        "from": sorted(set(places)),
    }


def plugin_fields(
    new: PluginSettings, old: PluginSettings | None, config: Path, has_environment: bool
) -> dict[str, list[str]]:
    """All that it may do. With `old`, a sign marks what is to be given or taken."""
    after, before = (_terms(one, config, has_environment) for one in (new, old or new))
    if after == before:
        return after
    return {
        label: [
            *(f"- {line}" for line in before[label] if line not in lines),
            *(f"{' ' if line in before[label] else '+'} {line}" for line in lines),
        ]
        for label, lines in after.items()
    }


def _terms(own: PluginSettings, config: Path, has_environment: bool) -> dict[str, list[str]]:
    server = own.mcp
    mode = "process" if own.isolation == "none" and (server or has_environment) else own.isolation
    isolation = mode if mode == "sandbox" else f"{mode}: it has all your rights"
    terms = {
        "runs": [command_line(public_words(server))] if server and server.command else [],
        "contacts": public_words(server) if server and server.url else [],
        "isolation": [] if server and server.url else [isolation],
    }
    for key in LISTS:
        items = getattr(own, key)
        terms[key] = [_place(one, config) if key in PATHS else one for one in items or ()]
        terms[key] += ["(none)"] if items == () and key in ("hosts", "operations") else []
    if own.hosts is None and own.isolation == "sandbox" and "network_access" in own.grant:
        terms["hosts"] = ["(all)"]
    values = [own.config, *([server.env, server.headers] if server else [])]
    return terms | {"is given": [line for table in values for line in _given(table, config)]}


def _given(values: Mapping[str, Any], config: Path) -> Iterator[str]:
    for key, value in values.items():
        references = [one for one in config_values({key: value}) if is_reference(one)]
        if not references:
            yield f"{key}: the value in your settings"
        for one in references:
            if "env" in one:
                yield f"{key}: the secret in the variable {one['env']}"
            else:
                yield f"{key}: the secret in the file {_place(one['file'], config)}"


def _place(text: str, config: Path) -> str:
    """A project may hold a link to anywhere."""
    real = path = os.path.normpath(settings_path(text, config))
    if not path.startswith("\\\\"):  # no share is contacted
        with suppress(UnicodeEncodeError):  # this locale cannot name it, so it leads nowhere
            real = os.path.realpath(path)
    return path if real == path else f"{path}, which leads to {real}"
