"""The parts of the engine, put together. No policy lives here."""

import asyncio
import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from plughost._engine.base.identity import Folders, Identity
from plughost._engine.base.secrets import Secrets
from plughost._engine.calling.grants import Grants
from plughost._engine.calling.pipeline import Pipeline
from plughost._engine.calling.routing import Router
from plughost._engine.loading.installed import InstalledPlugins
from plughost._engine.loading.lifecycle import Lifecycle
from plughost._engine.loading.slot import Slot
from plughost._engine.loading.slots import Slots
from plughost._engine.model.document import Documents
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin
from plughost._engine.model.registry import Registry
from plughost._engine.model.settings import Settings
from plughost._engine.model.stats import Metrics
from plughost._engine.runtimes.local import Surroundings
from plughost._engine.telemetry import tracing
from plughost._engine.telemetry.audit import AuditLog
from plughost._engine.telemetry.events import Events
from plughost._engine.telemetry.recorder import Recorder

if TYPE_CHECKING:
    from plughost._engine.selection.embedding import EmbedFunction
    from plughost._engine.selection.selector import Selector


class Host:
    """Without `folders`, a host has no settings, no installed plugins and no audit log."""

    def __init__(
        self,
        identity: Identity,
        folders: Folders | None,
        session: Any,
        *,
        grant: Iterable[str] = (),
        hard_timeout: float = math.inf,
        embed_fn: "EmbedFunction | None" = None,
    ) -> None:
        self.identity = identity
        self.folders = folders
        self.settings = Settings()
        self.secrets = Secrets()
        self.secrets.publish()
        self.registry = Registry()
        self.grants = Grants(grant)
        self.documents = Documents(session)
        self.metrics = Metrics()
        self.events = Events(identity.log, self.secrets)
        self.audit = AuditLog(folders.audit_file if folders else None, identity.log)
        self.recorder = Recorder(self.metrics, self.audit, self.events)
        self.router = Router(identity, self.registry, self.grants)
        self.pipeline = Pipeline(self.router, self.documents, self.recorder, self.secrets)
        around = Surroundings(identity, self.documents, self.secrets)
        self.lifecycle = Lifecycle(self.registry, self.recorder, around)
        self.call: tracing.Caller = self.pipeline.call
        if tracing.is_configured():
            self.call = tracing.traced(self.call, self.registry, identity)

        self.installed: InstalledPlugins | None = None
        if folders:
            self.installed = InstalledPlugins(Slots(self.lifecycle, self.grants, folders))
            self.router.loader = self.installed.waker
        self._embed_fn = embed_fn
        self._closing: asyncio.Task[None] | None = None
        self._watcher: asyncio.Task[None] | None = None
        self.limit_timeouts(hard_timeout)

    @cached_property
    def selector(self) -> "Selector":
        from plughost._engine.selection.embedding import embedder_for
        from plughost._engine.selection.selector import Selector

        cache = self.folders.cache if self.folders else None
        return Selector(self.registry, lambda: embedder_for(self._embed_fn, self.settings, cache))

    def slot_of(self, plugin: str) -> Slot | None:
        """The state of an installed plugin that the gate has admitted."""
        return self.installed.slots.by_name.get(plugin) if self.installed else None

    def limit_timeouts(self, hard_timeout: float) -> None:
        self.hard_timeout = hard_timeout
        self.pipeline.timeout_cap = min(hard_timeout, self.settings.project_timeout or math.inf)

    def add_own(self, name: str, operations: Sequence[Operation], grant: Iterable[str]) -> None:
        """Add operations that are the application's own code, and so pass no gate."""
        plugin = Plugin(name)
        self.registry.commit(plugin, operations)
        self.lifecycle.adopt(plugin)
        self.grants.offer(name, grant)

    async def sync(self, really: Collection[str] = (), *, retry: bool = True) -> None:
        """Read the settings, and bring the installed plugins in step with them and the disk."""
        if self.installed is None or self.router.closed:
            return
        self.router.started = True
        previous, self.settings = self.settings, self.installed.slots.files.read()
        for warning in self.settings.warnings:
            if warning not in previous.warnings:
                self.identity.log.warning("%s", warning)
        self.pipeline.limits = self.settings.limits
        self.limit_timeouts(self.hard_timeout)
        for name in self.registry.plugins.keys() - self.installed.slots.by_name.keys():
            self.grants.withdraw(name, previous.plugin(name).grant)
            self.grants.offer(name, self.settings.plugin(name).grant)
            self.registry.plugins[name].timeout = self.settings.plugin(name).timeout
        await self.installed.sync(really, retry=retry)
        if previous != self.settings:
            self.registry.touch()

    def watch(self) -> None:
        """Call `sync` whenever the settings, the installed packages or their sources change."""
        from plughost._engine.loading.watching import start_watching

        if self._watcher is None and self.installed:
            self._watcher = start_watching(self.installed.slots, self.sync)

    async def close(self) -> None:
        self.router.closed = True
        self._closing = self._closing or asyncio.create_task(self._close())
        if not self._closing.done():
            await asyncio.shield(self._closing)

    async def _close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])
        if self.installed:
            await self.installed.settle()
        await self.lifecycle.close()
        self.audit.close()
