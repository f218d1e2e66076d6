"""Keeping the installed plugins in step with the gate: at start-up, and at every reload."""

import asyncio
import importlib
import math
from collections.abc import Collection
from contextlib import AsyncExitStack

from plughost._engine.base.threads import in_thread
from plughost._engine.loading.admission import Admission
from plughost._engine.loading.lifecycle import drain
from plughost._engine.loading.slot import Slot
from plughost._engine.loading.slots import Slots
from plughost._engine.loading.waking import Waker
from plughost._engine.model.candidate import Verdict
from plughost.contract._errors import PluginError


class InstalledPlugins:
    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self.waker = Waker(slots)
        self.lazy = True
        """Whether a plugin that is in the catalog waits for its first call."""
        self._lifecycle = slots.lifecycle
        self._syncing = asyncio.Lock()
        self._surveying = asyncio.Lock()

    async def sync(self, really: Collection[str] = (), *, retry: bool = True) -> None:
        """Load, replace and unload until the registry is what the gate says now.

        With `retry`, a plugin that has failed gets a new try even if nothing has changed.
        """
        if self._syncing.locked():
            await self._tighten()  # a denial must not wait for another plugin's calls to finish
        async with self._syncing:
            admitted = await self._tighten()
            edited, restarted = self._readmit(admitted.values())
            due = edited | restarted
            if due or retry:
                due |= {slot for slot in self.slots if slot.plugin is None}
            if slots := [slot for name in admitted if (slot := self.slots.by_name[name]) in due]:
                await self._swap(slots, restarted, really if self.lazy else admitted)
            await self._unload_orphans()

    async def _tighten(self) -> dict[str, Admission]:
        """Take away what the gate no longer allows, and return what it does."""
        async with self._surveying:
            admitted, refused = await in_thread(self._survey)
            self._note_refusals(refused)
            for slot in self.slots:
                if admission := admitted.get(slot.admission.name):
                    self.slots.withdraw_grants(slot, keep=admission.settings.grant)
                else:
                    await self.slots.drop(slot)
            return admitted

    async def settle(self) -> None:
        """Wait for the loads that calls have started."""
        for slot in self.slots:
            await slot.settled()

    def _survey(self) -> tuple[dict[str, Admission], list[Verdict]]:
        importlib.invalidate_caches()
        settings = self.slots.files.read()
        verdicts = self.slots.gate(settings).survey()
        passed = {verdict.record.name: verdict for verdict in verdicts if verdict.admitted}
        in_order = (passed[name] for name in settings.allow if name in passed)
        admitted = {
            verdict.record.name: self.slots.admit(verdict, settings) for verdict in in_order
        }
        return admitted, [verdict for verdict in verdicts if not verdict.admitted]

    def _note_refusals(self, refused: list[Verdict]) -> None:
        known = [verdict.record for verdict in self.slots.refused if verdict.record.broken]
        self.slots.refused = refused
        for record in (verdict.record for verdict in refused):
            if record.broken and record not in known:
                error = PluginError(record.error, record.hint or "")
                self._lifecycle.report("refusal", record.name, error)

    def _readmit(self, admissions: Collection[Admission]) -> tuple[set[Slot], set[Slot]]:
        """The slots whose code has changed, and those that are new or on new terms."""
        edited, restarted = set(), set()
        for admission in admissions:
            known = self.slots.by_name.get(admission.name)
            slot = known or Slot(admission)
            before = slot.admission
            if not known or slot.refusal or before.terms != admission.terms:
                restarted.add(slot)
            elif (
                before.fingerprint != admission.fingerprint
                or before.candidate != admission.candidate
            ):
                edited.add(slot)
            slot.refusal = None
            self.slots.adopt(slot, admission)
        return edited, restarted

    async def _swap(self, slots: list[Slot], restarted: set[Slot], really: Collection[str]) -> None:
        """Hold new calls and let the others finish, so that no call meets two versions."""
        async with AsyncExitStack() as holds:
            for slot in slots:
                await holds.enter_async_context(slot.hold())
            present = [slot.plugin for slot in slots if slot.plugin]
            await drain(present, math.inf)  # each call has a deadline of its own
            slots = list(filter(self.slots.holds, slots))
            for slot in slots:
                # Only an edit may leave the old version running if the new one fails. Old terms
                # never outlive their change: the user may just have asked for a sandbox.
                if slot.plugin and slot in restarted:
                    await self._lifecycle.stop(slot.plugin)
            await self.waker.starter.load(slots, {*really, *(plugin.name for plugin in present)})
            for slot in slots:
                if slot.failure and slot.plugin and slot.plugin.runtime is None:
                    await self.slots.unload(slot)

    async def _unload_orphans(self) -> None:
        for slot in self.slots:
            try:
                if slot.plugin:
                    self._lifecycle.require_dependencies(slot.plugin)
            except PluginError as error:
                slot.failure = self._lifecycle.report("load", slot.admission.name, error)
                await self.slots.unload(slot)
                await self._unload_orphans()
                return
