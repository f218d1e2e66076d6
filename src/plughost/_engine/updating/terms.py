"""A plugin's table on its way into a lock file, and out of one."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.secrets import MASK, is_reference, map_config, settings_path
from plughost._engine.base.toml_keys import dotted
from plughost._engine.discovery.servers import fault_in
from plughost._engine.model.settings import PluginSettings, ServerSettings
from plughost._engine.settings.keys import faults
from plughost._engine.settings.reading import settings_from
from plughost._engine.updating.lock_file import LockedPlugin
from plughost._engine.updating.places import Places

LISTS = ("grant", "read", "write", "hosts", "pass_env", "operations", "confirm")
PATHS = ("read", "write")

_SCHEME = re.compile(r"(?i)(bearer|basic|token) +")
_URL = re.compile(r"""(?<=\w://)([^/?\s]*@)?([^?\s'"]*)([^\s'"]*)""")
_QUERY_VALUE = re.compile(r"(?<==)(?!(([a-z]{1,12}[_,.-])*[a-z]{0,12}|\d{1,4})(&|$))[^&]+")


def exported(
    name: str, own: PluginSettings, places: Places, config: Path, warn: Callable[[str], None]
) -> dict[str, Any]:
    """What says what it is or may do. `config` is the folder of the settings."""

    def portable(text: str) -> str:
        return places.portable(settings_path(text, config))

    table: dict[str, Any] = {} if own.isolation == "none" else {"isolation": own.isolation}
    for key in LISTS:
        if (items := getattr(own, key)) != getattr(PluginSettings, key):
            table[key] = sorted(set(map(portable, items) if key in PATHS else items))
    if server := own.mcp:
        words = public_words(server)
        if words != list(server.words):
            warn(
                f"{name}: its {'url' if server.url else 'command'} seems to hold a key, which is "
                "left out. Others must add this server with their own key before they sync."
            )
        values = dict(_without_literals(name, server, warn))
        mcp = {
            "url": server.url and words[0],
            "command": server.command and [_exported_word(word, places) for word in words],
            "headers" if server.url else "env": _with_files(values, portable),
        }
        table["mcp"] = {key: value for key, value in mcp.items() if value}
    return table


def imported(name: str, locked: LockedPlugin, places: Places) -> PluginSettings:
    """With the paths of this machine. It raises `ValueError` with what is wrong."""

    def local(text: str) -> str:
        if "\0" in text:
            raise ValueError(f"a path in [{dotted(('plugin', name))}] holds a zero byte.")
        return str(places.local(text)) + os.sep * text.endswith("/")

    table = dict(locked.model_extra or {})
    if unknown := sorted(table.keys() - {*LISTS, "isolation", "mcp"}):
        raise ValueError(f"{dotted(('plugin', name, unknown[0]))} has no place in a lock file.")
    if isinstance(mcp := table.get("mcp"), dict):
        table["mcp"] = mcp = dict(mcp)
        if isinstance(mcp.get("command"), list):
            mcp["command"] = [local(w["path"]) if _is_path(w) else w for w in mcp["command"]]
    if found := list(faults({"plugin": {name: table}})):
        raise ValueError(" ".join(found))
    table |= {key: [*map(local, table[key])] for key in PATHS if key in table}
    for key in mcp.keys() & {"env", "headers"} if mcp else ():
        table["mcp"][key] = _with_files(table["mcp"][key], local)
    table["distribution"] = locked.distribution
    settings = settings_from({"plugin": {name: table}}).plugin(name)
    if fault := _fault_in(name, settings, locked):
        raise ValueError(f"[{dotted(('plugin', name))}] is not valid: {fault}.")
    return settings


def public_words(server: ServerSettings) -> list[str]:
    """Stricter than a mask for the user's own eyes: no user in a URL, and only plain parameters."""

    def masked(url: re.Match[str]) -> str:
        user, place, query = url.groups()
        return f"{(user and f'{MASK}@') or ''}{place}{_QUERY_VALUE.sub(MASK, query)}"

    return [_URL.sub(masked, word) for word in masked_words(server.words)]


def _fault_in(name: str, settings: PluginSettings, locked: LockedPlugin) -> str | None:
    if bool(locked.distribution) != bool(locked.version):
        return "a distribution and a version go together"
    if not (server := settings.mcp):
        return None if locked.distribution else "it needs a distribution, or an mcp table"
    if locked.pinned != bool(locked.tools):
        return "a pinned server needs the digest of its tools, and no other has one"
    # The user must see all that is to run, and no key may be shown.
    if public_words(server) != list(server.words):
        return "its command or url seems to hold a key, for which a lock file has ***"
    if not all(map(_is_public, (server.env or server.headers).values())):
        return 'a variable or a header is text, and must be { env = "NAME" } or { file = "PATH" }'
    return fault_in(name, server)


def _without_literals(
    name: str, server: ServerSettings, warn: Callable[[str], None]
) -> Iterator[tuple[str, Any]]:
    """Any text may be a secret, so the reader of the lock is to have it in a variable."""
    for key, value in sorted((server.env or server.headers).items()):
        if not _is_public(value):
            variable = key if server.env else re.sub(r"\W", "_", f"{name}_{key}").upper()
            warn(f"{name}: the value of {key} is left out. Others give theirs in {variable}.")
            value = {"env": variable}
        yield key, value


def _is_public(value: Any) -> bool:
    parts = value if isinstance(value, list) else [value]
    return all(is_reference(one) or _SCHEME.fullmatch(str(one)) for one in parts)


def _with_files(values: Mapping[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    def converted(key: str, value: Any) -> Any:
        is_file = is_reference(value) and "file" in value
        return {"file": convert(value["file"])} if is_file else value

    return map_config(values, converted)


def _exported_word(word: str, places: Places) -> str | dict[str, str]:
    if not os.path.isabs(word):
        return word
    portable = places.portable(Path(word))
    portable += "/" * word.endswith(("/", os.sep))
    return {"path": portable} if portable.startswith((".", "~")) else word


def _is_path(word: Any) -> bool:
    return isinstance(word, dict) and word.keys() == {"path"} and isinstance(word["path"], str)
