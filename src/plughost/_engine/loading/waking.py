"""Loading a plugin when a call needs it: at its first call, or after its worker has died."""

import asyncio
import contextvars
from contextlib import suppress

from plughost._engine.base.failures import unavailable
from plughost._engine.base.threads import in_thread
from plughost._engine.base.wording import listed, sentences
from plughost._engine.calling.routing import Loader
from plughost._engine.loading.admission import Admission
from plughost._engine.loading.slot import Slot
from plughost._engine.loading.slots import Slots
from plughost._engine.loading.starter import Starter
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.plugin import Plugin
from plughost._engine.model.record import PluginRecord, Status
from plughost.contract._errors import PluginError


class Waker(Loader):
    def __init__(self, slots: Slots) -> None:
        self.starter = Starter(slots, self._wake_required)
        self._slots = slots

    async def wake(self, plugin: Plugin) -> None:
        slot = self._slots.by_name.get(plugin.name)
        if slot is None or slot.plugin is not plugin:
            await super().wake(plugin)
            return
        if slot.busy is None:
            # A task of its own, in a clean context: the first caller may be cancelled.
            slot.busy = asyncio.create_task(self._wake(slot, plugin), context=contextvars.Context())
            slot.busy.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(slot.busy)

    def manages(self, plugin: str) -> bool:
        return plugin in self._slots.by_name

    def failure_of(self, operation: str) -> PluginError | None:
        lost = (slot.record for slot in self._slots if operation in slot.lost_operations)
        record = next(lost, None)
        return unavailable(_cause(record), record.hint or "") if record else None

    def advice_for(self, operation: str) -> str:
        for record in self._slots.records():
            if record.status is not Status.LOADED and operation.startswith(record.name):
                state = f"The plugin {record.name!r} is not loaded."
                return sentences(state, record.error, record.hint)
        if broken := [record.name for record in self._slots.records() if record.broken]:
            doctor = self._slots.identity.command("plugins", "doctor")
            return (
                f"It may belong to {listed(broken)}, which did not load. To see why, run: {doctor}"
            )
        return ""

    async def _wake(self, slot: Slot, plugin: Plugin) -> None:
        try:
            if plugin.runtime and await plugin.runtime.is_alive():
                plugin.ready = True
                return
            slot.has_run |= plugin.runtime is not None
            await self._slots.lifecycle.stop(plugin)
            self._respect_pause(slot)
            crashes_before = slot.crashes.total
            if await self._still_admitted(slot):
                await self.starter.load([slot], really={plugin.name})
            if slot.plugin is not plugin:
                return
            if slot.failure and slot.has_run and not slot.refusal:
                # Its worker has run before, so a later call may find it well again.
                if slot.crashes.total == crashes_before:
                    slot.crashes.record(f"it did not start: {slot.failure.message.rstrip('.')}")
                raise unavailable(slot.failure.message, slot.failure.hint)
            await self._slots.unload(slot)
        finally:
            slot.busy = None

    def _respect_pause(self, slot: Slot) -> None:
        if pause := slot.crashes.pause_left:
            name = slot.admission.name
            doctor = self._slots.identity.command("plugins", "doctor", name)
            raise unavailable(
                f"The plugin {name!r} has crashed {slot.crashes.in_a_row} times in a row, so its "
                f"restart is backing off for {pause:.1f} s. Last time, {slot.crashes.last_cause}.",
                f"Try again later, or run: {doctor}",
            )

    async def _still_admitted(self, slot: Slot) -> bool:
        """Ask the gate again: hours may lie between start-up and this import."""

        def ask() -> Verdict | Admission:
            settings = self._slots.files.read()
            verdict = self._slots.gate(settings).judge_again(slot.admission.candidate)
            return self._slots.admit(verdict, settings) if verdict.admitted else verdict

        try:
            answer = await in_thread(ask)
        except PluginError as error:
            raise unavailable(error.message, error.hint) from None
        if not self._slots.holds(slot):
            return False
        if isinstance(answer, Admission):
            self._slots.adopt(slot, answer)
            return True
        slot.refusal = answer
        self._slots.lifecycle.report(
            "refusal", answer.record.name, PluginError(_cause(answer.record))
        )
        return False

    async def _wake_required(self, plugin: Plugin) -> None:
        for name in plugin.requires:
            slot = self._slots.by_name.get(name)
            required = slot and slot.plugin
            if not slot or not required or required.runtime or slot.held:
                continue
            if plugin.name not in required.requires:
                with suppress(PluginError):  # it is then not loaded, and the next step says so
                    await self.wake(required)


def _cause(record: PluginRecord) -> str:
    return record.error or f"The plugin {record.name!r} is no longer allowed."
