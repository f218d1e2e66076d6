"""A plugin's life, as one state machine. Every change of a plugin's state is made here.

A new version is opened, started and committed, and then the one before it is retired. That is the
same for a first load, a reload, the restart of a worker, and a class from a manager's file.
"""

import asyncio
import contextvars
import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from plughost._engine.base.failures import as_failure, unavailable
from plughost._engine.base.identity import Identity
from plughost._engine.base.order import load_order
from plughost._engine.base.threads import in_thread
from plughost._engine.discovery.server_pins import PinMismatch
from plughost._engine.loading.environments.tags import misfit_advice
from plughost._engine.loading.plugin import InstalledPlugin
from plughost._engine.loading.steps import (
    CLEANUP_SECONDS,
    DRAIN_SECONDS,
    Steps,
    drain,
    worker_places,
)
from plughost._engine.model.options import LoadOptions
from plughost._engine.model.plugin import Plugin, Version
from plughost._engine.model.record import PluginRecord, Status
from plughost._engine.model.registry import Registry
from plughost._engine.model.runtime import Crash, Runtime, State
from plughost._engine.model.settings import Settings
from plughost._engine.telemetry.recorder import Recorder
from plughost.contract._errors import PluginError

_STARTED = {State.RUNNING, State.STALLED, State.EXITED}
_BUSY = {State.LOADING, State.WAKING, State.STALLED}
_GONE = {State.UNLOADED, State.FAILED, State.REFUSED, State.CLOSED}
_MOVES = {
    State.UNLOADED: {State.LOADING, State.RUNNING, State.REFUSED, State.CLOSED},
    State.LOADING: {State.LISTED, *_STARTED, *_GONE},
    State.LISTED: {State.WAKING, State.LOADING, *_GONE},
    State.WAKING: {State.LISTED, *_STARTED, *_GONE},
    State.RUNNING: {State.STALLED, State.EXITED, State.LOADING, *_GONE},
    State.STALLED: {State.RUNNING, State.EXITED, State.LOADING, *_GONE},
    State.EXITED: {State.WAKING, State.LOADING, *_GONE},
    State.FAILED: {State.LOADING, State.WAKING, State.REFUSED},
    State.REFUSED: set(),
    State.CLOSED: set(),
}


class Lifecycle:
    def __init__(
        self,
        identity: Identity,
        registry: Registry,
        recorder: Recorder,
        steps: Steps,
        options: LoadOptions,
    ) -> None:
        self.closed = False
        self.settings = Settings()
        """Those in force. An installed plugin has its own, from when it was admitted."""
        self.changes = 0
        """Differs after any change to a plugin's state, version or settings."""
        self._identity = identity
        self._registry = registry
        self._recorder = recorder
        self._steps = steps
        self._start_eager = options.start_eager
        self._to_stop: dict[Version, None] = {}
        """The versions that have been committed and not yet cleaned up, oldest first."""
        self._loads: set[asyncio.Future[None]] = set()
        """Those under way, which `close` waits for."""
        self._retirements: set[asyncio.Future[None]] = set()
        self._starting: dict[Plugin, Runtime] = {}

    def add(self, version: Version) -> None:
        """Take calls for code of the application's, with no start and no clean-up of the last."""
        plugin = self._registry.plugins.get(version.name) or Plugin(version.name)
        failure = self._narrow_own(version)
        self._to_stop.pop(plugin.version, None)
        self._commit(plugin, version)
        plugin.failure = failure

    def take_up(self, settings: Settings) -> None:
        """The application's plugins do not reload, so `operations` and `confirm` apply at once."""
        previous, self.settings = self.settings, settings
        self.changes += 1
        for name, plugin in list(self._registry.plugins.items()):
            if not plugin.installed and settings.plugin(name) != previous.plugin(name):
                plugin.failure = self._narrow_own(revised := replace(plugin.version))
                self._revise(plugin, revised)

    async def replace(self, runtimes: Mapping[str, Runtime], drain_seconds: float) -> None:
        """Start plugins of the application's, all or none, in place of any with their names.

        No call waits, since an old version shares no modules with the new, and can run beside it.
        """
        versions = {name: Version(name, runtime) for name, runtime in runtimes.items()}
        try:
            for version in versions.values():
                self.require_open()
                await self._steps.open(version)
            order, cycles = load_order({name: one.requires for name, one in versions.items()})
            for error in cycles.values():
                raise error
            for name in order:
                await self._steps.start(versions[name], self.settings.plugin(name), versions)
            self.require_open()
            for version in versions.values():
                self._registry.check(version)
        except BaseException:
            for version in reversed(versions.values()):
                await self._steps.stop(version)
            raise
        for name in order:
            plugin = self._registry.plugins.get(name) or Plugin(name)
            previous = self._commit(plugin, versions[name])
            self._recorder.loaded(versions[name])
            self._retire_in_background(previous, drain_seconds)
        for name in order:
            await self._recorder.announce_added(versions[name])

    async def load(
        self,
        plugins: Sequence[InstalledPlugin],
        force_load: Collection[str],
        stop_first: Collection[Plugin],
    ) -> None:
        """Give each a new version. Those named in `force_load` do not come from the catalog.

        New calls wait and the others finish first, since an import replaces the old modules.
        """
        if self.closed:
            return
        held: list[InstalledPlugin] = []
        done = _keep(self._loads, asyncio.get_running_loop().create_future())
        try:
            # All in one step, or a call could wait for one of them and then hold up the next.
            while waking := [plugin for plugin in plugins if plugin.state is State.WAKING]:
                await self._next_state(waking[0])
            for plugin in plugins:
                if State.LOADING in _MOVES[plugin.state]:
                    self._move(plugin, State.LOADING)
                    held.append(plugin)
            await drain([plugin.version for plugin in held], math.inf)  # each call has a deadline
            for plugin in held:
                if plugin in stop_first:
                    await self._retire(plugin.version)
            await self._load(held, State.LOADING, force_load)
        finally:
            for plugin in held:
                if plugin.state is State.LOADING:
                    self._move(plugin, _state_of(plugin.version))
            done.set_result(None)

    async def wake(self, plugin: Plugin, skip_backoff: bool = False) -> None:
        """Wait for a plugin that is not running to change its state, loading it if need be."""
        self._runtime_changed(plugin, None)  # a worker of another event loop cannot say so itself
        if plugin.state in (State.LISTED, State.EXITED, State.FAILED):
            assert isinstance(plugin, InstalledPlugin)
            if not skip_backoff:
                self._respect_pause(plugin)
            self._move(plugin, State.WAKING)
            # In a task and a context of its own, since the first caller may be cancelled.
            waking = asyncio.create_task(self._wake(plugin), context=contextvars.Context())
            _keep(self._loads, waking)
        if plugin.state in _BUSY and (failure := await self._next_state(plugin)):
            raise unavailable(failure.message, failure.hint)

    async def unload(self, plugin: Plugin, state: State, drain_seconds: float = 0) -> None:
        """Take a plugin's operations away, and clean it up."""
        if starting := self._starting.get(plugin):
            starting.give_up()
        version = self._remove(plugin, state)
        await asyncio.shield(self._retire_in_background(version, drain_seconds))
        await self._recorder.announce_removed(version)

    def remove(self, plugin: Plugin) -> None:
        """Take a plugin's operations away. Only an installed one is cleaned up, at the end."""
        version = self._remove(plugin, State.UNLOADED)
        if not plugin.installed:
            self._to_stop.pop(version, None)

    async def unload_if_orphaned(self, plugin: Plugin) -> bool:
        """Unload a plugin that requires one which has gone, and say whether it did."""
        try:
            self._steps.require_dependencies(plugin.version)
        except PluginError as error:
            plugin.failure = self._recorder.report("load", plugin.name, error)
            await self.unload(plugin, State.FAILED)
            return True
        return False

    async def close(self) -> None:
        """Stop every plugin, the last one started first."""
        for starting in self._starting.values():
            starting.give_up()
        while self._loads:
            await asyncio.wait(self._loads)
        for plugin in self._registry.plugins.values():
            self._move(plugin, State.CLOSED)
        # After a reload, a plugin may have started later than one that requires it.
        order, _ = load_order({version.name: version.requires for version in self._to_stop})
        rank = {name: position for position, name in enumerate(order)}
        versions = sorted(self._to_stop, key=lambda version: rank.get(version.name, 0))
        await drain(versions, DRAIN_SECONDS)
        for version in reversed(versions):
            await self._retire(version)
        if self._retirements:
            await asyncio.wait(self._retirements, timeout=CLEANUP_SECONDS)

    def require_open(self) -> None:
        if self.closed:
            raise PluginError("The host has been shut down.", "Make a new one.")

    def _move(self, plugin: Plugin, state: State, failure: PluginError | None = None) -> None:
        """`failure` is for the calls that wait."""
        self.changes += 1
        if state is plugin.state:
            return
        assert state in _MOVES[plugin.state], f"{plugin.name}: from {plugin.state} to {state}"
        plugin.state = state
        waiting, plugin.next_state = plugin.next_state, None
        if waiting and not waiting.get_loop().is_closed():
            waiting.set_result(failure)

    async def _next_state(self, plugin: Plugin) -> PluginError | None:
        plugin.next_state = plugin.next_state or asyncio.get_running_loop().create_future()
        return await asyncio.shield(plugin.next_state)

    def _runtime_changed(self, plugin: Plugin, crash: Crash | None) -> None:
        if crash:
            plugin.restarts.fail()
            self._recorder.crashed(plugin.name, crash)
        # In any other state, whoever is loading it looks at the runtime when that is done.
        if plugin.state in (State.RUNNING, State.STALLED):
            self._move(plugin, _state_of(plugin.version))

    def _commit(self, plugin: Plugin, version: Version) -> Version:
        """Send calls to `version` from now on, and return the one that it replaces."""
        previous = plugin.version
        self._registry.commit(plugin, version)
        for operation in version.declared:
            operation.handler.attach(self._recorder.metrics)
        if version.runtime:
            self._to_stop[version] = None
        plugin.failure = None
        too_late = self.closed and plugin.state not in _BUSY
        self._move(plugin, State.CLOSED if too_late else _state_of(version))
        return previous

    def _revise(self, plugin: Plugin, revised: Version) -> None:
        """Commit a copy of its version that has other operations. Its calls in flight go on."""
        previous = plugin.version
        self.changes += 1
        self._registry.commit(plugin, revised)
        self._to_stop = {revised if one is previous else one: None for one in self._to_stop}

    def _narrow_own(self, version: Version) -> PluginError | None:
        """A fault in its settings leaves the application's plugin listed, with no operation."""
        try:
            version.narrow(self.settings.plugin(version.name))
        except PluginError as error:
            version.operations = []
            return self._recorder.report("load", version.name, error)
        return None

    def _remove(self, plugin: Plugin, state: State) -> Version:
        version = plugin.version
        self._registry.remove(plugin)
        if isinstance(plugin, InstalledPlugin) and version.manifest:
            plugin.former_operations = {one.name: one for one in version.operations}
        if plugin.state is not State.CLOSED:
            self._move(plugin, state)
        return version

    async def _retire(self, version: Version, drain_seconds: float = 0) -> None:
        await self._steps.stop(version, drain_seconds)
        self._to_stop.pop(version, None)

    def _retire_in_background(self, version: Version, drain_seconds: float) -> asyncio.Future[None]:
        return _keep(self._retirements, asyncio.create_task(self._retire(version, drain_seconds)))

    def _respect_pause(self, plugin: Plugin) -> None:
        if pause := plugin.restarts.pause_left:
            name, cause = plugin.name, self._recorder.metrics.of(plugin.name).last_crash
            raise unavailable(
                f"The plugin {name!r} has crashed {plugin.restarts.failures} times in a row, so "
                f"its restart is backing off for {pause:.1f} s. Last time, {cause}.",
                f"Try again later, or run: {self._identity.command('plugins', 'doctor', name)}",
            )

    async def _wake(self, plugin: InstalledPlugin) -> None:
        failure = PluginError(f"The plugin {plugin.name!r} was cancelled while it was loading.")
        crashes, known = plugin.restarts.failures, plugin.admission
        try:
            # Calls that will retry on the new version are still in flight on the old.
            await self._steps.clean_up(plugin.version)
            self._to_stop.pop(plugin.version, None)
            # Hours may lie between start-up and this import.
            answer = await in_thread(plugin.ask_gate_again)
            if plugin.state is not State.WAKING:
                return
            if isinstance(answer, PluginRecord):
                await self._refuse(plugin, answer)
                return
            if plugin.admission is known:  # or else a reload has had a later answer
                plugin.adopt(answer)
            await self._load([plugin], State.WAKING, [plugin.name])
            is_down = plugin.state is State.WAKING or (plugin.is_server and not plugin.refusal)
            if is_down and plugin.failure:
                failure = plugin.failure
                if plugin.restarts.failures == crashes:
                    cause = f"it did not start: {failure.message.rstrip('.')}"
                    self._runtime_changed(plugin, Crash(cause, while_idle=False))
        except Exception as error:
            failure = as_failure(plugin.name, error)
        finally:
            if plugin.state is State.WAKING:
                state = _state_of(plugin.version) if plugin.version.manifest else State.FAILED
                self._move(plugin, state, failure)

    def _start_relisting(self, plugin: InstalledPlugin, runtime: Runtime) -> asyncio.Future[None]:
        """In a task of its own, since it may end the server that asks for it."""
        return _keep(self._retirements, asyncio.create_task(self._relist(plugin, runtime)))

    async def _relist(self, plugin: InstalledPlugin, runtime: Runtime) -> None:
        """A server has announced that its tools have changed."""

        async def still_serves() -> bool:
            # A reload may replace this server, or fail and leave it in place.
            while plugin.state in (State.LOADING, State.WAKING):
                await self._next_state(plugin)
            is_up = plugin.state in (State.RUNNING, State.STALLED)
            return is_up and plugin.version.runtime is runtime

        if not await still_serves():
            return
        revised = replace(plugin.version)
        try:
            await self._steps.register(revised)
        except PinMismatch as mismatch:
            if await still_serves():
                await self._shut_out(plugin, mismatch, DRAIN_SECONDS)
            return
        except PluginError as error:
            if await still_serves():  # and so keeps the tools that it had
                self._recorder.report("load", plugin.name, error)
            return
        if await still_serves():
            try:
                revised.narrow(plugin.loaded_as.settings)
                self._revise(plugin, revised)
                plugin.update_catalog()
            except PluginError as error:
                await self._shut_out(plugin, error, DRAIN_SECONDS)

    async def _shut_out(
        self, plugin: InstalledPlugin, error: PluginError, drain_seconds: float = 0
    ) -> None:
        plugin.failure = shown = self._recorder.report(
            "refusal" if isinstance(error, PinMismatch) else "load", plugin.name, error
        )
        if isinstance(error, PinMismatch):
            record = plugin.admission.verdict.record
            plugin.refusal = replace(
                record, status=Status.CHANGED, error=shown.message, hint=shown.hint
            )
        await self.unload(plugin, State.REFUSED if plugin.refusal else State.FAILED, drain_seconds)

    async def _refuse(self, plugin: InstalledPlugin, record: PluginRecord) -> None:
        cause = record.error or f"The plugin {plugin.name!r} is no longer allowed."
        refusal = PluginError(cause, record.hint or "")
        plugin.refusal = record
        plugin.failure = self._recorder.report("refusal", plugin.name, refusal)
        await self.unload(plugin, State.REFUSED)

    async def _load(
        self, plugins: Sequence[InstalledPlugin], held: State, force_load: Collection[str]
    ) -> None:
        """Each by itself. One that is no longer in the state `held` has been denied meanwhile."""
        by_name = {plugin.name: plugin for plugin in plugins}
        versions: dict[str, Version] = {}
        # Workers start side by side. Imports in this process go one by one, in a fixed order.
        places = worker_places()

        async def open_one(plugin: InstalledPlugin) -> None:
            try:
                async with places:
                    self._require_wanted(plugin, held)
                    on_change = partial(self._runtime_changed, plugin)
                    version = plugin.new_version(on_change, partial(self._start_relisting, plugin))
                    versions[plugin.name] = version
                    assert version.runtime is not None
                    self._starting[plugin] = version.runtime
                    await self._steps.open(version)
            except PluginError as error:
                await self._fail(plugin, held, versions.pop(plugin.name, None), error)

        try:
            for plugin in plugins:
                if plugin.name not in force_load and (
                    version := plugin.cataloged_version(even_eager=not self._start_eager)
                ):
                    versions[plugin.name] = version
                elif not plugin.in_worker:
                    await open_one(plugin)
            remote = [one for one in plugins if one.in_worker and one.name not in versions]
            await asyncio.gather(*map(open_one, remote))
            order, cycles = load_order({n: versions[n].requires for n in by_name if n in versions})
            for name, cycle in cycles.items():
                await self._fail(by_name[name], held, versions[name], cycle)
            for name in order:
                try:
                    await self._bring_in(by_name[name], held, versions[name])
                except PluginError as error:
                    await self._fail(by_name[name], held, versions[name], error)
        except BaseException:
            for name, version in list(versions.items()):
                if version is not by_name[name].version:
                    await self._steps.stop(version)
            raise
        finally:
            for plugin in plugins:
                self._starting.pop(plugin, None)

    async def _bring_in(self, plugin: InstalledPlugin, held: State, version: Version) -> None:
        if version.runtime:
            await self._wake_required(version)
            await self._steps.start(version, plugin.admission.settings)
        else:
            self._steps.require_dependencies(version)
        self._require_wanted(plugin, held)
        previous = self._commit(plugin, version)
        if version.runtime:
            self._recorder.loaded(version)
            plugin.update_catalog()
        if previous.manifest is None:
            await self._recorder.announce_added(version)
        elif held is State.LOADING:
            await self._retire(previous)

    async def _wake_required(self, version: Version) -> None:
        for required in filter(None, map(self._registry.plugins.get, version.requires)):
            # Not one that is LOADING, or that requires this one: each would wait for the other.
            is_due = required.state in (State.LISTED, State.WAKING)
            if is_due and version.name not in required.version.requires:
                with suppress(PluginError):  # it is then not loaded, and the next step says so
                    await self.wake(required)

    def _require_wanted(self, plugin: Plugin, held: State) -> None:
        is_too_late = self.closed and isinstance(plugin, InstalledPlugin) and plugin.is_server
        if plugin.state is not held or is_too_late:
            raise PluginError(f"The plugin {plugin.name!r} was stopped while it was loading.")
        if self._registry.plugins.get(plugin.name, plugin) is not plugin:
            raise PluginError(
                f"The application already has a plugin of its own named {plugin.name!r}.",
                f"Run: {self._identity.command('plugins', 'deny', plugin.name)}",
            )

    async def _fail(
        self, plugin: InstalledPlugin, held: State, version: Version | None, error: PluginError
    ) -> None:
        if version:
            await self._steps.stop(version)
        if plugin.state is not held:
            return
        if isinstance(error, PinMismatch):
            await self._shut_out(plugin, error)
            return
        if advice := misfit_advice(self._identity, plugin.admission.candidate):
            error.hint = f"{advice}\n{error.hint}".rstrip()
        plugin.failure = self._recorder.report("load", plugin.name, error)
        plugin.failure_was_told = False
        plugin.update_catalog()
        before = _state_of(plugin.version)
        may_recover = before is State.EXITED or (before is State.LISTED and plugin.is_server)
        if before in (State.RUNNING, State.STALLED):  # a broken edit leaves the old version
            self._identity.log.warning("The previous version of %r is still serving.", plugin.name)
            if version and version.runtime:
                version.runtime.roll_back()
        elif not may_recover or held is State.LOADING:
            await self.unload(plugin, State.FAILED)
        # Otherwise it has run before, and a later call may find it well again.


def _keep(pending: set[asyncio.Future[None]], future: asyncio.Future[None]) -> asyncio.Future[None]:
    pending.add(future)
    future.add_done_callback(pending.discard)
    return future


def _state_of(version: Version) -> State:
    if version.runtime:
        return version.runtime.state
    return State.LISTED if version.manifest else State.UNLOADED
