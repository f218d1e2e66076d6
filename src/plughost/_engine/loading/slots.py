"""The admitted plugins of one host, and the steps that syncing and waking share."""

from collections.abc import Collection, Iterator

from plughost._engine.base.identity import Folders
from plughost._engine.calling.grants import Grants
from plughost._engine.discovery.gate import Gate
from plughost._engine.loading.admission import Admission, admit
from plughost._engine.loading.lifecycle import Lifecycle
from plughost._engine.loading.slot import Slot
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.plugin import Plugin, Runtime
from plughost._engine.model.record import PluginRecord
from plughost._engine.model.settings import Settings
from plughost._engine.runtimes.entry import Entry
from plughost._engine.settings.reading import SettingsFiles


class Slots:
    def __init__(self, lifecycle: Lifecycle, grants: Grants, folders: Folders) -> None:
        self.by_name: dict[str, Slot] = {}
        self.refused: list[Verdict] = []
        self.lifecycle = lifecycle
        self.identity = lifecycle.around.identity
        self.folders = folders
        self.files = SettingsFiles(self.identity, folders)
        self._grants = grants

    def __iter__(self) -> Iterator[Slot]:
        return iter(list(self.by_name.values()))

    def records(self) -> list[PluginRecord]:
        records = [verdict.record for verdict in self.refused] + [slot.record for slot in self]
        return sorted(records, key=lambda record: (record.name, record.distribution or ""))

    def gate(self, settings: Settings) -> Gate:
        return Gate(self.identity, self.folders, settings)

    def admit(self, verdict: Verdict, settings: Settings) -> Admission:
        return admit(verdict, settings, self.folders, self.lifecycle.around.secrets)

    def adopt(self, slot: Slot, admission: Admission) -> None:
        """Apply the settings that need no restart: grants and the timeout."""
        self.withdraw_grants(slot)
        self._grants.offer(admission.name, admission.settings.grant)
        self.by_name[admission.name] = slot
        slot.admission = admission
        if slot.plugin:
            slot.plugin.timeout = admission.settings.timeout

    def withdraw_grants(self, slot: Slot, keep: Collection[str] = ()) -> None:
        self._grants.withdraw(slot.admission.name, set(slot.admission.settings.grant) - set(keep))

    def holds(self, slot: Slot) -> bool:
        """False once its plugin has been denied, which may happen while it is loading."""
        return self.by_name.get(slot.admission.name) is slot

    async def unload(self, slot: Slot) -> None:
        plugin, slot.plugin = slot.plugin, None
        if plugin:
            slot.lost_operations = {operation.name for operation in plugin.operations}
            await self.lifecycle.unload(plugin.name, drain_seconds=0)

    async def drop(self, slot: Slot) -> None:
        self.by_name.pop(slot.admission.name, None)
        self.withdraw_grants(slot)
        await self.unload(slot)

    def worker_for(self, slot: Slot, plugin: Plugin, entry: Entry) -> Runtime:
        """A worker that is yet to start. Raises if its sandbox could not be set up."""
        from plughost._engine.runtimes.worker.launch import plan_launch
        from plughost._engine.runtimes.worker.runtime import WorkerRuntime

        settings, around = self.files.read(), self.lifecycle.around
        launch = plan_launch(slot.admission, settings, self.folders, around, self._grants)
        return WorkerRuntime(launch, slot, plugin, entry, around, settings.limits)
