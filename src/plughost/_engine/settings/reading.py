import math
import tomllib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from plughost._engine.base.files import when_free
from plughost._engine.base.toml_keys import dotted, leaves, why_not_toml
from plughost._engine.model.settings import (
    ChatSettings,
    Limits,
    PluginSettings,
    ServerSettings,
    Settings,
)
from plughost._engine.settings.keys import LAYOUT, faults
from plughost.contract._errors import SettingsError

MAX_FILE_BYTES = 4 * 1024 * 1024
_FIX_THE_FILE = "Fix the file in an editor; nothing is loaded or written until then."


def read_settings(user_file: Path, project_file: Path | None) -> Settings:
    user_text, project_text = read_text(user_file), read_text(project_file) if project_file else ""
    return _parsed(user_file, user_text, project_file, project_text)


@lru_cache(maxsize=4)  # each plugin's first call reads the files again
def _parsed(
    user_file: Path, user_text: str, project_file: Path | None, project_text: str
) -> Settings:
    settings = settings_from(user_table(user_text, user_file))
    if project_file:
        settings = _tightened(settings, parse(project_text, project_file), project_file)
    return settings


def user_table(text: str, path: Path) -> dict[str, Any]:
    table = parse(text, path)
    check(table, path)
    return table


def read_text(path: Path, most_bytes: int = MAX_FILE_BYTES, hint: str = _FIX_THE_FILE) -> str:
    try:
        with when_free(lambda: path.open("rb")) as file:
            content = file.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise SettingsError(f"{path} is larger than {most_bytes} bytes.", hint)
        return content.decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path} is not UTF-8 (line {line}).", "Save it as UTF-8.") from None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.", hint) from None


def parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is {why_not_toml(error)}", _FIX_THE_FILE) from None


def check(table: dict[str, Any], path: Path) -> None:
    if found := list(faults(table)):
        raise SettingsError(f"{path}: {' '.join(found)}", _FIX_THE_FILE)


def settings_from(table: dict[str, Any]) -> Settings:
    gate = table.get("plugins", {})
    return Settings(
        enabled=gate.get("enabled", False),
        turned_off=gate.get("enabled") is False,
        allow=tuple(dict.fromkeys(gate.get("allow", ()))),
        deny=tuple(gate.get("deny", ())),
        plugins={name: _plugin_settings(keys) for name, keys in table.get("plugin", {}).items()},
        audited_calls=table.get("audit", {}).get("calls", Settings.audited_calls),
        selection_model=table.get("selection", {}).get("model"),
        chat=ChatSettings(**table.get("chat", {})),
        limits=Limits(**table.get("limits", {})),
    )


def _plugin_settings(keys: dict[str, Any]) -> PluginSettings:
    # Removing its last key leaves an empty table, which is no server.
    frozen = _frozen(keys)
    frozen["mcp"] = ServerSettings(**_frozen(keys["mcp"])) if keys.get("mcp") else None
    return PluginSettings(**frozen)


def _frozen(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in keys.items()}


def _tightened(settings: Settings, project: dict[str, Any], path: Path) -> Settings:
    deny: tuple[str, ...] = ()
    limits: dict[str, Any] = {}
    warnings = []
    for key, value in leaves(project):
        section, name = key[0], key[-1]
        is_limit = key == ("limits", name) and name in LAYOUT["limits"]
        if not is_limit and key != ("plugins", "deny"):
            if value != {}:
                warnings.append(
                    f"{path}: {dotted(key)} is ignored. "
                    "A project can only add to plugins.deny or lower a limit."
                )
            continue
        check({section: {name: value}}, path)
        if not is_limit:
            deny = tuple(value)
        elif value <= getattr(settings.limits, name):
            limits[name] = value
        else:
            warnings.append(f"{path}: {dotted(key)} is ignored. A project can only lower a limit.")
    return replace(
        settings,
        limits=replace(settings.limits, **limits),
        project_file=path,
        project_deny=deny,
        project_timeout=limits.get("timeout", math.inf),
        warnings=tuple(warnings),
    )
