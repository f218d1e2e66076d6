"""An admitted plugin, with everything that its registration depends on."""

import hashlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from plughost._engine.base.identity import Folders, Identity
from plughost._engine.base.secrets import Secrets, resolve_config
from plughost._engine.base.version import VERSION
from plughost._engine.discovery import sources
from plughost._engine.discovery.conditions import short_checksum
from plughost._engine.discovery.programs import Program, find_program
from plughost._engine.discovery.servers import resolved_values
from plughost._engine.loading.entries import entry_for
from plughost._engine.model.candidate import Candidate, Verdict, isolation_of
from plughost._engine.model.plugin import Version
from plughost._engine.model.settings import PluginSettings, Settings
from plughost._engine.runtimes.entry import Entry
from plughost.contract._errors import PluginError


@dataclass(frozen=True)
class Admission:
    verdict: Verdict
    candidate: Candidate
    host_settings: Settings
    fingerprint: str
    config: dict[str, Any] | PluginError
    """With its secrets resolved, or why it cannot load. For a server, its variables or headers."""
    variables: Mapping[str, str] = field(repr=False)
    """The environment before its import, which may add to it."""
    program: Program | None = None
    """If it is a server with a command."""

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def settings(self) -> PluginSettings:
        return self.host_settings.plugin(self.name)

    @property
    def isolation(self) -> str:
        return isolation_of(self.candidate, self.settings)

    @cached_property
    def terms(self) -> str:
        """The settings that a running copy cannot adopt, and so must be replaced for."""
        return ascii((self._terms_of_loading, self.settings.operations, self.settings.confirm))

    @cached_property
    def _terms_of_loading(self) -> str:
        settings = replace(self.settings, timeout=None, distribution=None)
        settings = replace(settings, operations=None, confirm=())
        if self.isolation != "sandbox":
            settings = replace(settings, grant=())
        config = self.config if isinstance(self.config, dict) else self.config.message
        limit = self.isolation != "none" and self.host_settings.limits.output_bytes
        return ascii((self.candidate.distribution, settings, config, limit))

    def has_same_code(self, other: "Admission") -> bool:
        return (self.fingerprint, self.candidate) == (other.fingerprint, other.candidate)

    def catalog_key(self, identity: Identity) -> str:
        checksum = short_checksum(self._terms_of_loading)
        versions = (VERSION, identity.version, sys.version)
        settings = (self.isolation, self.settings.digest, self.settings.config, checksum)
        code = (self.fingerprint, sources.data_fingerprint(self.candidate))
        facts = ascii((versions, self.candidate.target, code, settings))
        return hashlib.sha256(facts.encode()).hexdigest()

    def entry(self) -> Entry:
        return entry_for(self.verdict, self.fingerprint)


@dataclass(eq=False, kw_only=True)
class InstalledVersion(Version):
    admission: Admission
    """The code and the terms that it was loaded with."""


def admit(
    verdict: Verdict,
    settings: Settings,
    variables: Mapping[str, str],
    folders: Folders,
    secrets: Secrets,
) -> Admission:
    candidate = verdict.candidate
    assert verdict.admitted
    assert candidate is not None
    own = settings.plugin(candidate.name)
    config: dict[str, Any] | PluginError
    program = None
    try:
        if server := candidate.server:
            config = resolved_values(server, folders.config, secrets)
            program = find_program(candidate, config, folders.config) if server.command else None
        else:
            config = resolve_config(own.config, folders.config, secrets)
    except PluginError as error:
        config = PluginError(
            f"The plugin {candidate.name!r} cannot load. {error.message}", error.hint
        )
    if candidate.server:
        fingerprint = sources.server_fingerprint(candidate, program.words if program else ())
    else:
        fingerprint = sources.fingerprint(candidate)
    return Admission(verdict, candidate, settings, fingerprint, config, variables, program)
