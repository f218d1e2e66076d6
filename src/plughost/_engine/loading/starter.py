"""Bringing admitted plugins into the registry: from the catalog, or by really loading them."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from plughost._engine.base.order import load_order
from plughost._engine.discovery.sources import forget_stale_bytecode
from plughost._engine.loading.catalog import Catalog
from plughost._engine.loading.slot import Slot
from plughost._engine.loading.slots import Slots
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin
from plughost._engine.runtimes.entry import Entry
from plughost._engine.runtimes.local import LocalRuntime
from plughost.contract._errors import PluginError


@dataclass
class _Attempt:
    slot: Slot
    plugin: Plugin
    entry: Entry | None = None
    cataloged: list[Operation] | None = None


class Starter:
    def __init__(self, slots: Slots, wake_required: Callable[[Plugin], Awaitable[None]]) -> None:
        self.examining = False
        """For `doctor`: every real load is in a worker, and ends with a health check."""
        self._slots = slots
        self._lifecycle = slots.lifecycle
        self._registry = slots.lifecycle.registry
        self._identity = slots.identity
        self._catalog = Catalog(slots.folders.cache, slots.lifecycle.around.secrets)
        self._wake_required = wake_required

    async def load(self, slots: Sequence[Slot], really: Collection[str]) -> None:
        """Load the slots in order. Those named in `really` do not come from the catalog."""
        attempts = {slot.admission.name: self._attempt(slot, really) for slot in slots}
        try:
            opened = await self._open_all(list(attempts.values()))
            order, cycles = load_order({a.plugin.name: a.plugin.requires for a in opened})
            for name, error in cycles.items():
                await self._fail(attempts[name], error)
            for name in order:
                await self._commit(attempts[name])
        except BaseException:
            for attempt in attempts.values():
                if attempt.slot.plugin is not attempt.plugin:
                    await self._lifecycle.stop(attempt.plugin)
            raise

    def _attempt(self, slot: Slot, really: Collection[str]) -> _Attempt:
        admission = slot.admission
        attempt = _Attempt(slot, Plugin(admission.name))
        attempt.plugin.timeout = admission.settings.timeout
        if admission.name not in really and self._could_start(attempt):
            key = admission.catalog_key(self._identity)
            if cataloged := self._catalog.get(admission.name, key):
                attempt.plugin.manifest, attempt.cataloged = cataloged
        return attempt

    def _could_start(self, attempt: _Attempt) -> bool:
        """Whether a sandbox can be set up depends on the machine, which no catalog knows."""
        admission = attempt.slot.admission
        try:
            if admission.isolation == "sandbox":
                self._slots.worker_for(attempt.slot, attempt.plugin, admission.entry())
        except PluginError:
            return False  # the real load reports it
        return True

    async def _open_all(self, attempts: list[_Attempt]) -> list[_Attempt]:
        """Workers start side by side. Imports in this process go one by one, in a fixed order."""
        failed: set[str] = set()
        places = asyncio.Semaphore(max(2, os.cpu_count() or 1))

        async def open_one(attempt: _Attempt) -> None:
            try:
                async with places:
                    await self._open(attempt)
            except PluginError as error:
                failed.add(attempt.plugin.name)
                await self._fail(attempt, error)

        pending = [attempt for attempt in attempts if attempt.cataloged is None]
        for attempt in pending:
            if not self._in_worker(attempt.slot):
                await open_one(attempt)
        await asyncio.gather(*(open_one(a) for a in pending if self._in_worker(a.slot)))
        return [attempt for attempt in attempts if attempt.plugin.name not in failed]

    def _in_worker(self, slot: Slot) -> bool:
        return self.examining or slot.admission.isolation != "none"

    async def _open(self, attempt: _Attempt) -> None:
        admission = attempt.slot.admission
        if isinstance(admission.config, PluginError):
            raise admission.config
        self._require_admitted(attempt.slot)
        self._require_free_name(attempt)
        forget_stale_bytecode(admission.candidate)
        attempt.entry = entry = admission.entry()
        if self._in_worker(attempt.slot):
            runtime = self._slots.worker_for(attempt.slot, attempt.plugin, entry)
        else:
            runtime = LocalRuntime(admission.name, entry, admission.config, self._lifecycle.around)
        await self._lifecycle.open(attempt.plugin, runtime)

    def _require_admitted(self, slot: Slot) -> None:
        if not self._slots.holds(slot):
            raise PluginError(
                f"The plugin {slot.admission.name!r} was denied while it was loading."
            )

    def _require_free_name(self, attempt: _Attempt) -> None:
        name = attempt.plugin.name
        if self._registry.plugins.get(name) not in (None, attempt.slot.plugin):
            raise PluginError(
                f"The application already has a plugin of its own named {name!r}.",
                f"Run: {self._identity.command('plugins', 'deny', name)}",
            )

    async def _commit(self, attempt: _Attempt) -> None:
        slot, plugin = attempt.slot, attempt.plugin
        try:
            if attempt.cataloged is None:
                await self._wake_required(plugin)
                await self._lifecycle.prepare(plugin, check_health=self.examining)
                self._require_admitted(slot)
                self._lifecycle.commit(plugin)
                self._catalog.put(plugin, slot.admission.catalog_key(self._identity))
            else:
                self._require_admitted(slot)
                self._require_free_name(attempt)
                self._lifecycle.require_dependencies(plugin)
                self._registry.commit(plugin, attempt.cataloged)
        except PluginError as error:
            await self._fail(attempt, error)
            return
        previous, slot.plugin, slot.failure = slot.plugin, plugin, None
        slot.lost_operations.clear()
        if previous is None:
            await self._lifecycle.announce(plugin)
        else:
            await self._lifecycle.stop(previous)

    async def _fail(self, attempt: _Attempt, error: PluginError) -> None:
        await self._lifecycle.stop(attempt.plugin)
        attempt.slot.lost_operations |= self._catalog.unseal(attempt.plugin.name)
        attempt.slot.failure = self._lifecycle.report("load", attempt.plugin.name, error)
        previous = attempt.slot.plugin
        if attempt.entry and previous and previous.runtime:
            attempt.entry.undo()
