"""A plugin that came through the gate, and the ways to a version of it."""

from dataclasses import replace

from plughost._engine.discovery.sources import forget_stale_bytecode
from plughost._engine.loading.admission import Admission, InstalledVersion
from plughost._engine.loading.installation import Installation
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin, Version
from plughost._engine.model.record import PluginRecord, Status
from plughost._engine.model.runtime import OnChange, Relist, Runtime
from plughost._engine.model.server_names import may_be_of
from plughost._engine.runtimes.local import LocalRuntime
from plughost.contract._errors import PluginError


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
        return self._installation.ask_gate_again(self.admission)

    def cataloged_version(self, *, even_eager: bool) -> Version | None:
        try:
            if self.admission.isolation == "sandbox" and isinstance(self.admission.config, dict):
                # Whether a sandbox can be set up depends on the machine, which no catalog knows.
                from plughost._engine.loading.isolated import launch_of

                launch_of(self._installation, self.admission, only_check=True)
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
        """Note in the catalog how its real load has just ended."""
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
            from plughost._engine.loading.isolated import server_runtime

            return server_runtime(shared, admission, admission.config, on_change, relist)
        forget_stale_bytecode(admission.candidate)
        if self.in_worker:
            from plughost._engine.loading.isolated import worker_runtime

            return worker_runtime(shared, admission, admission.config, on_change, self.restarts)
        own = shared.home.folders.of_plugin(admission.candidate.distribution, self.name)
        return LocalRuntime(self.name, admission.entry(), admission.config, shared.context, own)
