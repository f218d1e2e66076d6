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
    """A record gives the state of one plugin, as a row of `plugins list` does."""

    name: str
    """The plugin's name."""
    status: Status
    """A string enum, equal to `disabled`, `not_allowed`, `configured`, `loaded`, `changed`, `error`
    or `missing`.
    """
    target: str | None = None
    """What the plugin's entry point names, such as `package.module:Plugin`."""
    distribution: str | None = None
    """The package that provides the plugin."""
    distribution_version: str | None = None
    """The version of that package."""
    manifest: dict[str, Any] | None = None
    """The plugin's manifest as JSON data, if it is known."""
    operations: list[str] = field(default_factory=list)
    """The names of the plugin's operations."""
    error: str | None = None
    """What is wrong with the plugin, if anything is."""
    hint: str | None = None
    """What to do next."""
    object_group: str | None = None
    """The entry-point group, if the plugin is an object for `load_objects`."""
    transport: str | None = None
    """`stdio` or `http`, if the plugin is an MCP server."""

    @property
    def broken(self) -> bool:
        """Whether the plugin is allowed but unusable: it is `changed`, `error` or `missing`."""
        return self.status in (Status.CHANGED, Status.ERROR, Status.MISSING)

    def to_dict(self) -> dict[str, Any]:
        """Return the record as JSON data. `object_group` and `transport` appear only if set."""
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
