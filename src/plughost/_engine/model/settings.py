import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plughost._engine.base.secrets import config_values, is_reference

ISOLATION_MODES = ("none", "process", "sandbox")
AUDITED_CALLS = ("changes", "all")


@dataclass(frozen=True)
class Limits:
    timeout: float = 30
    input_bytes: int = 8 * 1024 * 1024
    output_bytes: int = 8 * 1024 * 1024
    model_chars: int = 40_000


@dataclass(frozen=True)
class ChatSettings:
    model: str | None = None
    base_url: str | None = None
    max_rounds: int = 8


@dataclass(frozen=True)
class ServerSettings:
    """One `[plugin.NAME.mcp]` table."""

    command: tuple[str, ...] = ()
    url: str | None = None
    env: Mapping[str, Any] = field(default_factory=dict, repr=False)
    headers: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def words(self) -> tuple[str, ...]:
        """What is run or reached."""
        return (self.url,) if self.url else self.command

    @property
    def transport(self) -> str:
        return "http" if self.url else "stdio"


@dataclass(frozen=True)
class PluginSettings:
    """One `[plugin.NAME]` table."""

    distribution: str | None = None
    digest: str | None = None
    grant: tuple[str, ...] = ()
    isolation: str = "none"
    timeout: float | None = None
    memory_mb: int | None = None
    max_workers: int = 1
    idle_seconds: float | None = None
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hosts: tuple[str, ...] | None = None
    """None stands for every host."""
    pass_env: tuple[str, ...] = ()
    operations: tuple[str, ...] | None = None
    """None stands for all that the plugin has."""
    confirm: tuple[str, ...] = ()
    config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    mcp: ServerSettings | None = None

    @property
    def references(self) -> list[Mapping[str, str]]:
        """Every reference to a secret."""
        tables = [self.config, *((self.mcp.env, self.mcp.headers) if self.mcp else ())]
        return [value for table in tables for value in config_values(table) if is_reference(value)]

    @property
    def is_guarded(self) -> bool:
        is_confined = self.isolation != "none" or self.hosts is not None
        return is_confined or self.digest is not None or self.names_operations

    @property
    def names_operations(self) -> bool:
        return self.operations is not None or bool(self.confirm)


_UNSET = PluginSettings()


@dataclass(frozen=True)
class Settings:
    """The user's settings, tightened by the project's."""

    enabled: bool = False
    turned_off: bool = False
    """By the user, as opposed to never having been turned on."""
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    plugins: Mapping[str, PluginSettings] = field(default_factory=dict)
    audited_calls: str = "changes"
    selection_model: str | None = None
    chat: ChatSettings = ChatSettings()
    limits: Limits = Limits()
    project_file: Path | None = None
    project_deny: tuple[str, ...] = ()
    project_timeout: float = math.inf
    warnings: tuple[str, ...] = ()

    @property
    def denied(self) -> tuple[str, ...]:
        """The names that the user or the project denies."""
        return tuple(dict.fromkeys(self.deny + self.project_deny))

    def plugin(self, name: str) -> PluginSettings:
        return self.plugins.get(name, _UNSET)
