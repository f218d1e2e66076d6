from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from plughost._engine.model.settings import PluginSettings


class Status(StrEnum):
    DISABLED = "disabled"
    NOT_ALLOWED = "not_allowed"
    CONFIGURED = "configured"
    LOADED = "loaded"
    CHANGED = "changed"
    ERROR = "error"
    MISSING = "missing"


@dataclass(frozen=True)
class PluginRecord:
    """What is known of one plugin: a row of `plugins list`."""

    name: str
    status: Status
    target: str | None = None
    distribution: str | None = None
    distribution_version: str | None = None
    manifest: dict[str, Any] | None = None
    operations: list[str] = field(default_factory=list)
    error: str | None = None
    hint: str | None = None
    object_group: str | None = None
    """Its entry-point group, if it is a live object and registers no operations."""
    transport: str | None = None
    """If it is an MCP server: stdio or http."""

    @property
    def broken(self) -> bool:
        """Whether the user asked for this plugin and cannot have it."""
        return self.status in (Status.CHANGED, Status.ERROR, Status.MISSING)

    def to_dict(self) -> dict[str, Any]:
        of_its_kind = {"object_group": self.object_group, "transport": self.transport}
        return {
            "name": self.name,
            "target": self.target,
            "distribution": self.distribution,
            "distribution_version": self.distribution_version,
            "status": self.status.value,
            "manifest": self.manifest,
            "operations": list(self.operations),
            "error": self.error,
            "hint": self.hint,
        } | {key: value for key, value in of_its_kind.items() if value}


@dataclass(frozen=True)
class Standing:
    """A plugin of a running host, with the terms that hold for it."""

    record: PluginRecord
    settings: PluginSettings
    isolation: str
    pending: str | None = None
    """The change on disk that a reload would take up."""
