"""An installed plugin as its metadata shows it, and what the gate says of it."""

import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from plughost._engine.base.packages import editable_url, normalized, recorded_files
from plughost._engine.base.urls import local_path
from plughost._engine.model.record import PluginRecord, Status
from plughost._engine.model.settings import PluginSettings, ServerSettings

if TYPE_CHECKING:
    from importlib_metadata import IDistribution


@dataclass(frozen=True)
class Candidate:
    """One entry point of one installed distribution, or an MCP server in the settings."""

    name: str
    target: str
    distribution: str
    version: str
    metadata: "IDistribution" = field(compare=False, repr=False)
    environment: Path | None = None
    object_group: str | None = None
    """Its group, if it is a live object and registers no operations."""
    server: ServerSettings | None = field(default=None, hash=False, repr=False)
    """Its distribution is then empty, unless the host has installed a package for it."""

    @property
    def module(self) -> str:
        return self.target.partition(":")[0].strip()

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def root(self) -> Path:
        """The folder that the distribution is installed in."""
        return Path(str(self.metadata.locate_file(""))).absolute()

    @property
    def search_path(self) -> list[str]:
        """Where this plugin's modules are looked for."""
        return [str(self.environment)] if self.environment else sys.path

    @property
    def editable(self) -> bool:
        return self.project is not None

    @cached_property
    def project(self) -> Path | None:
        """The folder that it was installed from, if it is an editable install."""
        with suppress(ValueError):  # the URL is malformed
            return local_path(url) if (url := editable_url(self.metadata)) else None
        return None

    @property
    def pth_files(self) -> list[str]:
        """Files that Python runs at start-up, before any allowlist."""
        return [f for f in recorded_files(self.metadata) if f.endswith(".pth") and "/" not in f]

    def is_from(self, distribution: str) -> bool:
        return normalized(self.distribution) == normalized(distribution)


@dataclass(frozen=True)
class Snapshot:
    """A distribution as it is on disk."""

    version: str
    root: Path
    hashes: dict[str, str]
    intrusions: dict[str, str]
    """Each file that would run as part of it and is not its own, with what is wrong."""
    environment: dict[str, str] | None = None
    """The hashes of all the files in its private environment, if a pin is to cover them."""

    @property
    def covered(self) -> dict[str, str]:
        """What a pin is made of. No file has an empty name, so the two kinds never agree."""
        return self.hashes if self.environment is None else {"": "environment", **self.environment}


@dataclass(frozen=True)
class Verdict:
    record: PluginRecord
    candidate: Candidate | None = None
    pinned: Snapshot | None = None

    @property
    def admitted(self) -> bool:
        return self.record.status is Status.CONFIGURED

    @property
    def may_register(self) -> bool:
        """Whether a host is to load it. An object is the application's to load."""
        return self.admitted and not self.record.object_group


def isolation_of(candidate: Candidate | None, settings: PluginSettings) -> str:
    """Where it really runs. That is "remote" for a server at a URL."""
    if settings.mcp and settings.mcp.url:
        return "remote"
    needs_worker = settings.mcp or (candidate and candidate.environment)
    return "process" if needs_worker and settings.isolation == "none" else settings.isolation
