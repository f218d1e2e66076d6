"""A plugin that came through the gate, and the ways to a version of it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from plughost._engine.calling.grants import Grants
from plughost._engine.discovery.server_pins import ServerPin, Tools
from plughost._engine.discovery.sources import forget_stale_bytecode
from plughost._engine.loading.admission import Admission, InstalledVersion, admit
from plughost._engine.loading.catalog import Catalog
from plughost._engine.loading.home import Home
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin, Version
from plughost._engine.model.record import PluginRecord, Status
from plughost._engine.model.runtime import HostContext, OnChange, Runtime
from plughost._engine.model.server_names import may_be_of
from plughost._engine.model.settings import Settings
from plughost._engine.runtimes.local import LocalRuntime
from plughost._engine.runtimes.sandbox.reports import Audit
from plughost._engine.runtimes.server.launch import server_launch
from plughost._engine.runtimes.server.runtime import Relist, ServerRuntime
from plughost._engine.runtimes.server.starting import Starter
from plughost._engine.runtimes.worker.launch import Launch, plan_launch
from plughost._engine.runtimes.worker.runtime import WorkerRuntime
from plughost.contract._errors import PluginError


@dataclass(frozen=True)
class Installation:
    """What the installed plugins of one host share."""

    home: Home
    catalog: Catalog
    context: HostContext
    grants: Grants
    always_in_worker: bool
    audit_refusal: Audit

    def admit(self, verdicts: Iterable[Verdict], settings: Settings) -> list[Admission]:
        terms = (settings, dict(os.environ), self.home.folders, self.context.secrets)
        return [admit(verdict, *terms) for verdict in verdicts]

    def launch(self, admission: Admission, *, only_check: bool = False) -> Launch:
        home, settings, server = self.home, admission.host_settings, None
        if admission.program and isinstance(values := admission.config, dict):
            pinned, start = admission.verdict.pinned, home.start_folder
            server = server_launch(admission.program, values, admission.settings, pinned, start)
        return plan_launch(
            admission.candidate,
            settings,
            home.folders,
            home.start_folder,
            self.context,
            self.grants,
            server,
            only_check=only_check,
        )

    def worker(
        self, admission: Admission, config: dict[str, Any], on_change: OnChange
    ) -> WorkerRuntime:
        launch, entry = self.launch(admission), admission.entry()
        return WorkerRuntime(launch, entry, config, self.context, on_change, self.audit_refusal)

    def server(
        self, admission: Admission, config: dict[str, Any], on_change: OnChange, relist: Relist
    ) -> ServerRuntime:
        candidate, context = admission.candidate, self.context

        def check_tools(tools: Tools) -> None:
            if digest := admission.settings.digest:
                pin = ServerPin(candidate, self.home.folders.pins)
                pin.check_tools(tools, digest, context.identity, context.secrets)

        launch = self.launch(admission) if admission.program else None
        limit = admission.host_settings.limits.output_bytes
        note = self.home.folders.cache / "handshakes" / admission.fingerprint
        starter = Starter(candidate, launch, config, limit, note, context, self.audit_refusal)
        return ServerRuntime(starter, check_tools, on_change, relist)


class InstalledPlugin(Plugin):
    installed = True

    def __init__(self, admission: Admission, installation: Installation) -> None:
        super().__init__(admission.name)
        self._installation = installation
        self.former_operations: dict[str, Operation] = {}
        """Those that it had before it failed or was refused."""
        self.refusal: PluginRecord | None = None
        """The gate's answer, if it changed its mind between start-up and a call."""
        self.adopt(admission)

    def adopt(self, admission: Admission) -> None:
        """Apply the settings that need no restart. The others hold for its next version."""
        self.admission = admission
        self.timeout = admission.settings.timeout
        self._installation.grants.set_from_user(self.name, admission.settings.grant)

    @property
    def loaded_as(self) -> Admission:
        """It differs from `admission` after a broken edit, or a reload that was cancelled."""
        version = self.version
        return version.admission if isinstance(version, InstalledVersion) else self.admission

    @property
    def isolation(self) -> str:  # type: ignore[override]
        return self.loaded_as.isolation

    @property
    def is_server(self) -> bool:
        return self.admission.candidate.server is not None

    def may_have(self, operation: str) -> bool:
        """Whether loading it could bring an operation of that name."""
        kept = self.admission.settings.operations
        is_its_kind = not self.is_server or may_be_of(self.name, operation)
        return is_its_kind and (kept is None or operation in kept)

    @property
    def in_worker(self) -> bool:
        return self._installation.always_in_worker or self.admission.isolation != "none"

    @property
    def record(self) -> PluginRecord:
        if self.refusal:
            return self.refusal
        record = self.admission.verdict.record
        if failure := self.failure:
            record = replace(record, status=Status.ERROR, error=failure.message, hint=failure.hint)
        if manifest := self.version.manifest:
            names = [operation.name for operation in self.version.operations]
            record = replace(
                record, status=Status.LOADED, manifest=manifest.to_dict(), operations=names
            )
        return record

    def ask_gate_again(self) -> Admission | PluginRecord:
        """It blocks, since a pin means reading files."""
        home = self._installation.home
        settings = home.settings()
        verdict = home.gate(settings).judge_again(self.admission.candidate)
        if not verdict.admitted:
            return verdict.record
        return self._installation.admit([verdict], settings)[0]

    def cataloged_version(self, *, even_eager: bool) -> Version | None:
        try:
            if self.admission.isolation == "sandbox" and isinstance(self.admission.config, dict):
                # Whether a sandbox can be set up depends on the machine, which no catalog knows.
                self._installation.launch(self.admission, only_check=True)
        except PluginError:
            return None  # the real load reports it
        known = self._installation.catalog.get(self.admission)
        return (
            None if known and known.manifest and known.manifest.eager and not even_eager else known
        )

    def new_version(self, on_change: OnChange, relist: Relist) -> Version:
        runtime = self._new_runtime(on_change, relist)
        return InstalledVersion(self.name, runtime, admission=self.admission)

    def update_catalog(self) -> None:
        """With how its real load has just ended."""
        catalog = self._installation.catalog
        if self.failure:
            # A server may be down for a moment, and every start of the host would wait for it.
            if not self.is_server:
                catalog.unseal(self.name)
            self.former_operations |= {one.name: one for one in catalog.last_known(self.name)}
        else:
            catalog.put(self.version, self.loaded_as)

    def _new_runtime(self, on_change: OnChange, relist: Relist) -> Runtime:
        admission, shared = self.admission, self._installation
        if isinstance(admission.config, PluginError):
            raise admission.config
        if self.is_server:
            return shared.server(admission, admission.config, on_change, relist)
        forget_stale_bytecode(admission.candidate)
        if self.in_worker:
            return shared.worker(admission, admission.config, on_change)
        own = shared.home.folders.of_plugin(admission.candidate.distribution, self.name)
        return LocalRuntime(self.name, admission.entry(), admission.config, shared.context, own)
