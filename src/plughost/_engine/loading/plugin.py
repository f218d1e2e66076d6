"""A plugin that came through the gate, and the ways to a version of it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from plughost._engine.base.failures import as_failure
from plughost._engine.base.threads import in_thread
from plughost._engine.calling.grants import Grants
from plughost._engine.discovery.server_pins import ServerPin, Tools
from plughost._engine.discovery.sources import forget_stale_bytecode
from plughost._engine.loading.admission import Admission, InstalledVersion, admit
from plughost._engine.loading.catalog import Catalog
from plughost._engine.loading.home import Home
from plughost._engine.loading.steps import CLEANUP_SECONDS, bounded
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.operation import Operation
from plughost._engine.model.options import LoadOptions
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
from plughost._engine.runtimes.worker.forking import ForkServers
from plughost._engine.runtimes.worker.launch import Launch, plan_launch
from plughost._engine.runtimes.worker.pool import PoolTerms, Step
from plughost._engine.runtimes.worker.remote import RemoteWorker
from plughost._engine.runtimes.worker.runtime import NewWorker, WorkerRuntime
from plughost.contract._errors import PluginError


@dataclass(frozen=True)
class Installation:
    """What the installed plugins of one host share."""

    home: Home
    catalog: Catalog
    context: HostContext
    grants: Grants
    options: LoadOptions
    audit_refusal: Audit
    report: Callable[[str, str, PluginError], object]
    """Takes an event, a plugin, and a failure that is no call's."""
    fork_servers: ForkServers = field(default_factory=ForkServers)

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
            self.fork_servers,
            only_check=only_check,
        )

    def workers(self, admission: Admission, config: dict[str, Any]) -> NewWorker:
        launch, entry = self.launch(admission), admission.entry()
        return partial(RemoteWorker, launch, entry, config, self.context, self.audit_refusal)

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
        idle_seconds = admission.settings.idle_seconds
        return ServerRuntime(starter, check_tools, on_change, relist, idle_seconds)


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
        return self._installation.options.examining or self.admission.isolation != "none"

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
            new_worker = shared.workers(admission, admission.config)
            return WorkerRuntime(new_worker, self._pool_terms(admission), on_change)
        own = shared.home.folders.of_plugin(admission.candidate.distribution, self.name)
        return LocalRuntime(self.name, admission.entry(), admission.config, shared.context, own)

    def _pool_terms(self, admission: Admission) -> PoolTerms:
        shared, own = self._installation, admission.settings

        async def add_worker(start: Step) -> bool:
            try:
                # Hours may lie between the first worker's import and this one.
                _require_same(admission, await in_thread(self.ask_gate_again))
                seconds = shared.options.step_seconds
                await bounded(self.name, Runtime(), "starting", seconds, start())
            except Exception as error:
                cause = as_failure(self.name, error)
                message = f"{self.name!r} goes on without another worker. {cause.message}"
                shared.report("load", self.name, PluginError(message, cause.hint))
                return False
            return True

        async def stop_worker(stop: Step) -> None:
            try:
                await bounded(self.name, Runtime(), "cleaning up", CLEANUP_SECONDS, stop())
            except PluginError as error:
                shared.report("cleanup", self.name, error)

        return PoolTerms(own.max_workers, own.idle_seconds, self.restarts, add_worker, stop_worker)


def _require_same(admitted: Admission, answer: Admission | PluginRecord) -> None:
    if isinstance(answer, PluginRecord):
        raise PluginError(answer.error or "It is no longer allowed.", answer.hint or "")
    if not answer.has_same_code(admitted) or answer.terms != admitted.terms:
        raise PluginError(
            "Its code or its settings have changed since it was loaded.",
            "Reload, or restart the host, to take them up.",
        )
