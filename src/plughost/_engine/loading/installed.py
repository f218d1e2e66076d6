"""Keeping the installed plugins in step with the gate: at start-up, and at every reload."""

import asyncio
import importlib
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from plughost._engine.base.order import load_order
from plughost._engine.base.threads import in_thread
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import listed, sentences
from plughost._engine.discovery.gate import in_allowed_order
from plughost._engine.loading.admission import Admission
from plughost._engine.loading.catalog import Catalog
from plughost._engine.loading.installation import Installation
from plughost._engine.loading.lifecycle import Lifecycle
from plughost._engine.loading.plugin import InstalledPlugin
from plughost._engine.model.candidate import Candidate, Verdict
from plughost._engine.model.operation import OPERATION_NAME, Operation
from plughost._engine.model.options import LoadOptions
from plughost._engine.model.plugin import Plugin
from plughost._engine.model.record import PluginRecord, Status
from plughost._engine.model.registry import Registry
from plughost._engine.model.runtime import State
from plughost._engine.model.server_names import may_be_of
from plughost._engine.model.settings import Settings
from plughost._engine.telemetry.recorder import Recorder
from plughost.contract._errors import PluginError


class Survey(NamedTuple):
    """What the gate says of the disk as it is."""

    settings: Settings
    admissions: dict[str, Admission]
    """In the order of the allowlist."""
    refused: list[Verdict]
    """With the objects, which no host loads."""


class InstalledPlugins:
    """The call path's `Loader`. Without an `installation`, there are no plugins and no settings."""

    def __init__(
        self,
        installation: Installation | None,
        registry: Registry,
        lifecycle: Lifecycle,
        recorder: Recorder,
        options: LoadOptions,
    ) -> None:
        self.settings = Settings()
        self.by_name: dict[str, InstalledPlugin] = {}
        """Every plugin that the gate has admitted, even if it no longer does."""
        self.wake = lifecycle.wake
        self._installation = installation
        self._registry = registry
        self._lifecycle = lifecycle
        self._recorder = recorder
        self._use_catalog = options.use_catalog
        self._refused: list[Verdict] | None = None
        """None until the gate has been asked."""
        self._shut_out: dict[str, tuple[Operation, Plugin]] = {}
        """The implementations of the plugins that the user wants and the gate refuses."""
        self._shut_out_servers: list[Plugin] = []
        self._orders: dict[str, tuple[int, list[Operation]]] = {}
        self._syncing = asyncio.Lock()
        self._surveying = asyncio.Lock()

    @property
    def closed(self) -> bool:
        return self._lifecycle.closed

    def admitted(self) -> list[InstalledPlugin]:
        return [plugin for plugin in self.by_name.values() if plugin.state is not State.REFUSED]

    def objects(self) -> list[Verdict]:
        """The live objects that the gate admits."""
        return [verdict for verdict in self._refused or () if verdict.admitted]

    def wanted(self) -> list[Candidate]:
        """The plugins that the user has allowed, with those that an edit has shut out."""
        shut_out = [v.candidate for v in self._refused or () if v.candidate and v.record.broken]
        known = [p for p in self.by_name.values() if p.refusal or p.state is not State.REFUSED]
        return [*shut_out, *(plugin.admission.candidate for plugin in known)]

    async def survey(self) -> Survey:
        """It changes nothing. While the settings file is broken, those in force count."""
        if (installation := self._installation) is None:
            return Survey(self.settings, {}, [])
        try:
            return await in_thread(_survey, installation)
        except PluginError:
            return await in_thread(_survey, installation, self.settings)

    def records(self) -> list[PluginRecord]:
        refused = [verdict.record for verdict in self._refused or ()]
        refused_since = [plugin.refusal for plugin in self.by_name.values() if plugin.refusal]
        records = [*refused, *refused_since, *(p.record for p in self.admitted())]
        return sorted(records, key=lambda record: (record.name, record.distribution or ""))

    def former_route(self, operation: str) -> tuple[Operation, Plugin] | None:
        if route := self._shut_out.get(operation):
            return route
        for plugin in self.by_name.values():
            is_down = plugin.state in (State.FAILED, State.REFUSED)
            if is_down and operation in plugin.former_operations:
                return plugin.former_operations[operation], plugin
        if route := next((one for one in self._withheld() if one[0].name == operation), None):
            return route
        # A server that has listed no tools to this host is known by their prefix alone.
        failed = (one for one in self.by_name.values() if one.is_server and one.failure)
        down = [*(one for one in failed if not one.version.manifest), *self._shut_out_servers]
        for server in down if OPERATION_NAME.fullmatch(operation) else ():
            if may_be_of(server.name, operation):
                schema = {"type": "object"}
                return Operation(name=operation, plugin=server.name, input_schema=schema), server
        return None

    def implementations(self, point: str) -> Sequence[Operation]:
        """In calling order. One that the user wants and cannot have stays, to answer why not."""
        changes, order = self._orders.get(point, (-1, []))
        if changes != self._lifecycle.changes:
            self._orders[point] = self._lifecycle.changes, (order := self._calling_order(point))
        return order

    def _calling_order(self, point: str) -> list[Operation]:
        registry = self._registry
        down = (one for one in self.by_name.values() if one.failure and not one.version.manifest)
        known = [operation for plugin in down for operation in plugin.former_operations.values()]
        routes = (*self._shut_out.values(), *self._withheld(), *registry.internal.values())
        known += [route[0] for route in routes]
        found = {operation.plugin: operation for operation in known if operation.point == point}
        # As a start would load them, so that neither a failure nor a reload moves one.
        own = (name for name, plugin in registry.plugins.items() if not plugin.installed)
        involved = registry.with_required(found)
        names = filter(involved.__contains__, (*own, *self.settings.allow, *found))
        manifests = {name: registry.manifest_of(name) for name in names}
        order, _ = load_order(
            {name: one.requires if one else () for name, one in manifests.items()}
        )
        return sorted(
            (found[name] for name in order if name in found), key=lambda one: -one.priority
        )

    async def look_for(self, operation: str) -> None:
        """The catalog has what a plugin registered last time, and this time it may add more."""
        if not (isinstance(operation, str) and OPERATION_NAME.fullmatch(operation)):
            return
        if route := self.former_route(operation):
            await self._try_server_afresh(route[1])
            return
        for plugin in sorted(self.by_name.values(), key=lambda one: one.name not in operation):
            if operation in self._registry.routes or self.closed:
                return
            is_listed = plugin.state in (State.LISTED, State.WAKING) and not plugin.version.runtime
            is_relisting = plugin.is_server and plugin.state is State.STALLED
            if (is_listed or is_relisting) and plugin.may_have(operation):
                with suppress(PluginError):
                    await self.wake(plugin)

    def advice_for(self, operation: str) -> str:
        if self._installation is None:
            return ""
        if self._refused is None:
            return (
                "No plugin has been loaded yet. Start the host first, with `async with` or `await`."
            )
        for name, plugin in self._registry.plugins.items():
            if any(one.name == operation and one.is_offered for one in plugin.version.declared):
                return f"The settings leave it out, in {dotted(('plugin', name, 'operations'))}."
        records = [record for record in self.records() if not record.object_group]
        for record in records:
            if record.status is not Status.LOADED and operation.startswith(record.name):
                state = f"The plugin {record.name!r} is not loaded."
                return sentences(state, record.error, record.hint)
        if broken := listed(record.name for record in records if record.broken):
            doctor = self._installation.home.identity.command("plugins", "doctor")
            return f"It may belong to {broken}, which did not load. To see why, run: {doctor}"
        return ""

    async def sync(self, force_load: Collection[str] = (), *, retry: bool = True) -> None:
        """Load, replace and unload until the registry is what the gate says now.

        With `retry`, a plugin that has failed gets a new try even if nothing has changed.
        """
        if (installation := self._installation) is None or self.closed:
            return
        settings = self.settings
        if self._syncing.locked():
            await self._tighten(installation)  # a denial must not wait for another plugin's calls
        async with self._syncing:
            admissions = await self._tighten(installation)
            edited, restarted = self._readmit(admissions.values(), installation, retry)
            if settings != self.settings:
                self._registry.touch()
            plugins = [self.by_name[name] for name in admissions]
            loaded = {plugin for plugin in plugins if plugin.version.manifest}
            due = edited | restarted
            if due or retry:
                due |= set(plugins) - loaded
            forced = {*force_load, *(plugin.name for plugin in loaded)}
            # Only an edit may leave the old version running if the new one fails. Old terms
            # never outlive their change: the user may just have asked for a sandbox.
            await self._lifecycle.load(
                [plugin for plugin in plugins if plugin in due],
                forced if self._use_catalog else admissions,
                stop_first=restarted,
            )
            while any([await self._lifecycle.unload_if_orphaned(p) for p in self.admitted()]):
                pass

    async def _tighten(self, installation: Installation) -> dict[str, Admission]:
        """Take away what the gate no longer allows, and return what it does."""
        async with self._surveying:
            settings, admissions, refused = await in_thread(_survey, installation)
            self._take_up(settings, installation)
            known = [verdict.record for verdict in self._refused or ()]
            self._refused = refused
            for record in (verdict.record for verdict in refused):
                if record.broken and record not in known:
                    error = PluginError(record.error, record.hint or "")
                    self._recorder.report("refusal", record.name, error)
            broken = (v.record for v in refused if v.record.broken and not v.record.object_group)
            self._note_shut_out(
                (r for r in broken if r.name not in admissions), installation.catalog
            )
            for name, plugin in list(self.by_name.items()):
                if name not in admissions:
                    plugin.refusal = plugin.failure = None  # it is among the refused now
                    await self._lifecycle.unload(plugin, State.REFUSED)
            return admissions

    async def _try_server_afresh(self, plugin: Plugin) -> None:
        """Unlike an import, a start that has failed may well succeed with nothing changed."""
        is_due = plugin.state is State.FAILED and plugin.failure_was_told and not self.closed
        is_server = isinstance(plugin, InstalledPlugin) and plugin.is_server
        if is_server and (is_due or plugin.state is State.WAKING):
            with suppress(PluginError):  # the call is then told of its last failure
                await self.wake(plugin)

    def _withheld(self) -> list[tuple[Operation, Plugin]]:
        """The application's own operations, while their settings name one that they lack."""
        own = (one for one in self._registry.plugins.values() if one.failure and not one.installed)
        return [(operation, plugin) for plugin in own for operation in plugin.version.declared]

    def _note_shut_out(self, records: Iterable[PluginRecord], catalog: Catalog) -> None:
        self._shut_out, self._shut_out_servers = {}, []
        for record in records:
            absent, known = Plugin(record.name), self.by_name.get(record.name)
            absent.failure = PluginError(record.error, record.hint or "")
            self._shut_out_servers += [absent] if record.transport else []
            former = (*known.former_operations.values(), *known.version.operations) if known else ()
            for operation in (*catalog.last_known(record.name), *former):
                if operation.point:
                    self._shut_out[operation.name] = operation, absent

    def _take_up(self, settings: Settings, installation: Installation) -> None:
        previous, self.settings = self.settings, settings
        for warning in settings.warnings:
            if warning not in previous.warnings:
                installation.home.identity.log.warning("%s", warning)
        self._recorder.audits_reads = settings.audited_calls == "all"
        self._lifecycle.take_up(settings)
        for name in self.by_name:  # new grants are for the code that is admitted with them
            installation.grants.narrow_from_user(name, settings.plugin(name).grant)
        for name, plugin in self._registry.plugins.items():
            if not plugin.installed:
                installation.grants.set_from_user(name, settings.plugin(name).grant)
                plugin.timeout = settings.plugin(name).timeout

    def _readmit(
        self, admissions: Collection[Admission], installation: Installation, retry: bool
    ) -> tuple[set[Plugin], set[Plugin]]:
        """The plugins whose code has changed, and those that are new or on new terms."""
        edited: set[Plugin] = set()
        restarted: set[Plugin] = set()
        for admission in admissions:
            plugin = self.by_name.get(admission.name)
            if plugin is None or plugin.state is State.REFUSED:
                plugin = self.by_name[admission.name] = InstalledPlugin(admission, installation)
                restarted.add(plugin)
            # A broken edit is tried again only when asked, or when it is edited again.
            tried = plugin.loaded_as if retry else plugin.admission
            if plugin.loaded_as.terms != admission.terms:
                restarted.add(plugin)
            elif not tried.has_same_code(admission):
                edited.add(plugin)
            plugin.adopt(admission)
        return edited, restarted


def _survey(installation: Installation, settings: Settings | None = None) -> Survey:
    importlib.invalidate_caches()
    settings = settings or installation.home.settings()
    gate = installation.home.gate(settings)
    verdicts = gate.survey()
    passed = in_allowed_order((one for one in verdicts if one.may_register), settings)
    admissions = installation.admit(passed, settings)
    refused = [verdict for verdict in verdicts if not verdict.may_register]
    settings = replace(settings, warnings=(*settings.warnings, *gate.idle_denials()))
    return Survey(settings, {admission.name: admission for admission in admissions}, refused)
