"""`plugins check`: load a source folder in a worker, as `doctor` would once it is installed."""

import asyncio
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from plughost._engine.base.failures import INVALID_CONFIG
from plughost._engine.base.wording import listed
from plughost._engine.model.options import LoadOptions
from plughost._engine.model.record import PluginRecord
from plughost.authoring._breaking import SavedPlugin, breaking_changes
from plughost.authoring._findings import Finding, review
from plughost.authoring._project import Project
from plughost.authoring._registered import Registered
from plughost.authoring._source_entry import SourceEntry
from plughost.authoring._trial import open_trial
from plughost.sdk._application import Application

_Examined = tuple[PluginRecord, Registered, bool]
"""The record, what it registered, and whether it was the config that failed."""

_ENTRY_MODULE = "_plugin_being_checked"
_GIVE_CONFIG = "Give its config with --config KEY=VALUE."
_TELL_THE_AUTHOR = re.compile(r"[Rr]eport (it|this) to (its|the plugin.s) author")


@dataclass
class Report:
    """The check of one plugin. `registered` is None if it never got that far."""

    name: str
    manifest: dict[str, Any] | None = None
    registered: Registered | None = None
    findings: list[Finding] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        registered = self.registered or Registered([], [])
        operations = [tool.to_dict() for tool in registered.tools]
        implementations = [one.to_dict() for one in registered.implementations]
        for operation in operations:
            del operation["permitted"]  # it depends on one user's settings
        return {
            "name": self.name,
            "manifest": self.manifest,
            "operations": operations if self.registered else None,
            "implementations": implementations if self.registered else None,
            "findings": [asdict(finding) for finding in self.findings],
            "not_checked": self.not_checked,
        }


@dataclass(frozen=True)
class Check:
    app: Application
    project: Project
    config: Mapping[str, Any]
    seconds: float

    def report(self, name: str, saved: SavedPlugin | None) -> Report:
        if name not in self.project.targets:
            return Report(name, findings=[Finding("error", "breaking", "The plugin was removed.")])
        report = self._load(name)
        if report.manifest is None or report.registered is None:
            report.not_checked.append("its operations, since it did not register them")
            return report
        if required := report.manifest["requires"]:
            report.not_checked.append(f"how it works with {listed(required)}, which it requires")
        report.findings += review(self.app, report.manifest, report.registered)
        report.findings += self._of_version(report.manifest["version"])
        if saved:
            report.findings += breaking_changes(saved, report.registered)
        return report

    def _load(self, name: str) -> Report:
        record, registered, lacks_config = self._examine(name, "plugin")
        if not record.broken:
            return Report(name, record.manifest, registered)
        cause = record.error or ""
        if not lacks_config:
            return Report(name, findings=[Finding("error", "contract", cause, _hint(record))])
        if self.config:
            return Report(name, findings=[Finding("error", "config", cause, _GIVE_CONFIG)])

        # An author's CI seldom has the real config, and most plugins can register without it.
        record, registered, _ = self._examine(name, "unconfigured")
        if record.broken:
            cause = f"{cause} Without it: {record.error}"
            return Report(name, findings=[Finding("error", "config", cause, _GIVE_CONFIG)])
        skipped = "start-up, and any operation that only a config turns on"
        finding = Finding("note", "config", cause, _GIVE_CONFIG)
        return Report(name, record.manifest, registered, [finding], [skipped])

    def _examine(self, name: str, attribute: str) -> _Examined:
        project = self.project
        entry = SourceEntry(str(project.import_root(name)), project.targets[name])
        with open_trial(self.app) as trial, _without_load_warnings(self.app):
            source = f"from {SourceEntry.__module__} import SourceEntry\nentry = {entry!a}\n"
            (trial.site / f"{_ENTRY_MODULE}.py").write_text(source, encoding="ascii")
            target = f"{_ENTRY_MODULE}:entry.{attribute}"
            trial.offer(project.distribution, project.version or "0", {name: target})
            trial.allow(name, project.distribution, {"config": self.config})

            async def load() -> _Examined:
                # The plugins that it requires may be missing, and nobody has allowed them.
                how = LoadOptions(examining=True, enforce_requires=False, step_seconds=self.seconds)
                workbench = trial.workbench(loading=how)
                host = workbench._host
                try:
                    records = await host.examine([name])
                    own = next(record for record in records if record.target == target)
                    failure = plugin.failure if (plugin := host.plugin(name)) else None
                    lacks_config = bool(failure and failure.code == INVALID_CONFIG)
                    return own, Registered.by(name, host), lacks_config
                finally:
                    await workbench.close()

            return asyncio.run(load())

    def _of_version(self, version: str) -> Iterator[Finding]:
        if self.project.version not in (None, version):
            message = f"The manifest says {version}, but pyproject.toml {self.project.version}."
            yield Finding("warning", "version", message, "Give both the same version.")


def _hint(record: PluginRecord) -> str:
    """Return the host's hint, unless it tells the reader to contact the plugin's author."""
    return "" if not record.hint or _TELL_THE_AUTHOR.search(record.hint) else record.hint


@contextmanager
def _without_load_warnings(app: Application) -> Iterator[None]:
    """Hide the host's warnings, which the report repeats. The plugin's output still shows."""

    def keep(record: logging.LogRecord) -> bool:
        return record.levelno > logging.WARNING

    app._identity.log.addFilter(keep)
    try:
        yield
    finally:
        app._identity.log.removeFilter(keep)
