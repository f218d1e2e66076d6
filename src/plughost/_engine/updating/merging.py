"""A lock's terms for a plugin, put together with the user's own. The user's limits stay."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from plughost._engine.base.hosts import Endpoint, parse_entry
from plughost._engine.base.packages import normalized
from plughost._engine.base.secrets import settings_path
from plughost._engine.base.urls import origin_of
from plughost._engine.model.settings import ISOLATION_MODES, PluginSettings, ServerSettings
from plughost._engine.updating.terms import LISTS, PATHS, public_words


class Merged(NamedTuple):
    settings: PluginSettings
    changed: list[str]
    """The keys that differ from the user's table."""
    kept: list[str]
    """The keys that are stricter than the lock's."""


def merged(locked: PluginSettings, own: PluginSettings, config: Path) -> Merged:
    """`config` is the folder of the settings."""
    terms: dict[str, Any] = {key: getattr(locked, key) for key in (*LISTS, "distribution")}
    terms["isolation"] = max(locked.isolation, own.isolation, key=ISOLATION_MODES.index)
    terms["hosts"] = _common_hosts(locked.hosts, own.hosts)
    terms["operations"] = _common(locked.operations, own.operations)
    terms["confirm"] = tuple(dict.fromkeys(own.confirm + locked.confirm))
    terms["mcp"] = locked.mcp and _server(locked.mcp, own.mcp or ServerSettings())
    if terms["isolation"] == "sandbox" != locked.isolation:  # the lock has no say in that sandbox
        terms |= {key: getattr(own, key) for key in (*PATHS, "pass_env")}

    def differs(key: str, other: PluginSettings) -> bool:
        return bool(_meaning(key, terms[key], config) != _meaning(key, getattr(other, key), config))

    changed = [key for key in terms if differs(key, own)]
    kept = [key for key in ("isolation", "hosts", "operations", "confirm") if differs(key, locked)]
    return Merged(replace(own, **{key: terms[key] for key in changed}), changed, kept)


def is_same_server(locked: ServerSettings, own: ServerSettings) -> bool:
    def plain(words: Sequence[str]) -> list[str]:
        return [os.path.normpath(word) if os.path.isabs(word) else word for word in words]

    return own.transport == locked.transport and plain(public_words(own)) == plain(locked.words)


def strands_a_key(locked: ServerSettings, own: ServerSettings) -> bool:
    """Whether a value of the user's would be lost, or be sent to another host."""
    if is_same_server(locked, own):
        return False
    values, theirs = own.env or own.headers, locked.env or locked.headers
    has_own_values = any(value != theirs.get(key) for key, value in values.items())
    is_elsewhere = origin_of(own.url or "") != origin_of(locked.url or "")
    return public_words(own) != list(own.words) or (has_own_values and is_elsewhere)


def _meaning(key: str, value: Any, config: Path) -> Any:
    if value is None or key not in (*LISTS, "distribution"):
        return value
    if key in PATHS:
        return {os.path.normpath(settings_path(text, config)) for text in value}
    if key == "hosts":
        return _endpoints(value)
    return normalized(value) if key == "distribution" else set(value)


def _server(locked: ServerSettings, own: ServerSettings) -> ServerSettings:
    """Its variables and headers are config, and a key in its command is the user's too."""
    if is_same_server(locked, own):
        locked = replace(locked, command=own.command, url=own.url)
    if locked.url:
        return replace(locked, headers={**locked.headers, **own.headers})
    return replace(locked, env={**locked.env, **own.env})


def _common(one: tuple[str, ...] | None, other: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """None stands for all."""
    if one is None or other is None:
        return other if one is None else one
    return tuple(name for name in one if name in other)


def _common_hosts(
    one: tuple[str, ...] | None, other: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    if one is None or other is None:
        return _common(one, other)

    def within(entries: tuple[str, ...], limits: tuple[str, ...]) -> list[str]:
        found = []
        for entry in map(parse_entry, entries):
            parts = _endpoints([str(entry)])
            covered = {p for p in parts if any(parse_entry(limit).covers(p) for limit in limits)}
            found += [str(entry)] if covered == parts else sorted(map(str, covered))
        return found

    return tuple(dict.fromkeys([*within(one, other), *within(other, one)]))


def _endpoints(entries: Any) -> set[Endpoint]:
    return {Endpoint(one.host, port) for one in map(parse_entry, entries) for port in one.ports}
