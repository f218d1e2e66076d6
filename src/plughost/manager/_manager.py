from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from packaging.version import Version

from plughost._engine.host import Host, HostOptions
from plughost._engine.model import events
from plughost._engine.model.match import EmbedFunction
from plughost._engine.model.options import LoadOptions
from plughost._engine.model.request import CallOptions
from plughost.classes._base import BasePlugin, checked
from plughost.classes._config import PluginConfig
from plughost.classes._enums import CostTier, PluginStatus
from plughost.contract._context import ConfirmCallback, ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError
from plughost.manager._composing import run_batch, run_pipeline
from plughost.manager._guard import PermissionGuard
from plughost.manager._hot_reload import HotReload
from plughost.manager._loader import PluginLoader
from plughost.manager._observability import PluginObservability
from plughost.manager._registry import PluginRegistry, summary_of
from plughost.manager._roster import ManagedRoster
from plughost.manager._sandbox import ExecutionSandbox
from plughost.manager._selector import AIPluginSelector
from plughost.sdk._application import Application
from plughost.sdk._assembly import host_options
from plughost.sdk._async_workbench import AsyncWorkbench


class PluginManager:
    """Class-style plugins from directories and from code, behind one facade.

    In `safe_mode` nothing is granted automatically. With `app`, the plugins that its user has
    allowed are loaded too. With `confirm`, an action that requires confirmation asks it first.
    """

    def __init__(
        self,
        plugin_dirs: Sequence[str | Path] | None = None,
        system_version: str = "1.0.0",
        safe_mode: bool = False,
        auto_discover: bool = True,
        default_config: PluginConfig | None = None,
        embed_fn: EmbedFunction | None = None,
        hard_timeout: float = 60.0,
        *,
        app: Application | None = None,
        home: str | Path | None = None,
        confirm: ConfirmCallback | None = None,
    ) -> None:
        Version(system_version)
        if app is None and home is not None:
            raise ValueError("home is where an application's settings are, so it needs app= too.")
        options = replace(
            HostOptions() if app is None else host_options(app, home),
            confirm=confirm,
            embed_fn=embed_fn,
            present=lambda host, operation: self.registry._view(operation),
            # `get` and hooks hand out the plugins themselves.
            loading=LoadOptions(use_catalog=False),
        )
        self._host = host = Host(options)
        self.auto_discover = auto_discover
        self.safe_mode = safe_mode
        self.registry: PluginRegistry = PluginRegistry._over(host)
        self.security = PermissionGuard._over(host)
        self.metrics = PluginObservability._over(host)
        self.sandbox = ExecutionSandbox._over(host, hard_timeout)
        self.selector = AIPluginSelector(self.registry)
        self.loader = PluginLoader(self.registry, plugin_dirs, default_config)
        self.workbench = AsyncWorkbench(app or Application(), host)
        """The same plugins, for MCP, tool calling, workflows and the console."""
        self._roster = self.loader._roster = ManagedRoster(self.registry, system_version)
        self._hot_reload = HotReload(self.loader)
        self._started = self._stopped = False

    @property
    def safe_mode(self) -> bool:
        return self._host.options.controls.safe_mode

    @safe_mode.setter
    def safe_mode(self, on: bool) -> None:
        self._host.options.controls.safe_mode = on

    @property
    def system_version(self) -> str:
        return self._roster.system_version

    async def __aenter__(self) -> Self:
        await self.startup()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.shutdown()

    async def startup(self) -> None:
        """Discover and initialise. A plugin that fails is logged, and has the status ERROR."""
        self._host.require_open()
        if self._started:
            return
        self._started = True
        await self._host.reload()
        if self.auto_discover:
            await self.loader.discover_all()
        waiting = filter(self._roster.is_unstarted, self.registry.all())
        await self._roster.welcome([one for one in waiting if one.status != PluginStatus.ERROR])
        await self._host.announce(events.STARTUP, manager=self)

    async def shutdown(self) -> None:
        """Give calls in flight a few seconds, then clean up every plugin. Harmless twice."""
        if not self._stopped:
            self._stopped = True
            await self.disable_hot_reload()
            await self._host.announce(events.SHUTDOWN, manager=self)
        await self._host.close()

    async def register(self, plugin: BasePlugin) -> bool:
        """Check, initialise and add a plugin. If False, the log and its `error_msg` say why."""
        return await self._roster.add(checked(plugin))

    async def unregister(self, name: str, force: bool = False) -> bool:
        """Clean up and remove a plugin. False if it is unknown, or is needed and not forced."""
        return await self._roster.remove(name, force)

    async def execute(
        self,
        name: str,
        input_data: dict[str, Any],
        context: ExecutionContext | None = None,
        use_retry: bool = False,
    ) -> Any:
        """Return the plugin's own result. Raises `PluginError`, or `KeyError` for a bad name."""
        cannot_ask = self._host.options.confirm is None
        options = CallOptions(context, native=True, retry=use_retry, waives_confirmation=cannot_ask)
        started = perf_counter()
        envelope = await self._host.call(name, input_data, options)
        self.sandbox._warn_if_slow(name, perf_counter() - started)
        return envelope.data if envelope.ok else self._raise(name, envelope)

    async def execute_batch(
        self,
        calls: Sequence[tuple[str, dict[str, Any]]],
        context: ExecutionContext | None = None,
        parallel: bool = True,
    ) -> dict[str, Any]:
        """Results by name, then `name#2`, and so on. A failure is `{"error": message}`."""
        return await run_batch(partial(self.execute, context=context), list(calls), parallel)

    async def execute_pipeline(
        self,
        pipeline: Sequence[str],
        initial: dict[str, Any],
        context: ExecutionContext | None = None,
    ) -> Any:
        """Feed each result to the next: a list as `items`, any other non-dict as `value`."""
        for name in pipeline:
            await self._host.find(name)
            self.registry.get_or_raise(name)  # before an earlier step has had its effects
        return await run_pipeline(partial(self.execute, context=context), pipeline, initial)

    async def auto_execute(
        self,
        query: str,
        input_data: dict[str, Any] | None = None,
        context: ExecutionContext | None = None,
        **selector_kwargs: Any,
    ) -> Any:
        """Run the plugin that fits best, or return None. An action needs the `confirm` callback."""
        if (plugin := self.select_one(query, **selector_kwargs)) is None:
            return None
        if input_data is None:
            schema = self._host.operation(plugin.name).input_schema
            fields = schema.get("properties", {})
            takes_query = schema.get("additionalProperties") or "query" in fields
            input_data = {"query": query} if takes_query else {}
        options = CallOptions(context or ExecutionContext(query=query), native=True)
        envelope = await self._host.call(plugin.name, input_data, options)
        return envelope.data if envelope.ok else self._raise(plugin.name, envelope)

    def select(
        self,
        query: str,
        plugin_type: str | None = None,
        max_cost: CostTier | None = None,
        top_k: int = 3,
    ) -> list[BasePlugin]:
        return self.selector.select(query, plugin_type, max_cost, top_k)

    def select_one(self, query: str, **kwargs: Any) -> BasePlugin | None:
        return self.selector.select_one(query, **kwargs)

    def tool_descriptors(self) -> list[dict[str, Any]]:
        return self.registry.to_tool_descriptors()

    def anthropic_tools(self) -> list[dict[str, Any]]:
        return self.registry.to_anthropic_tools()

    async def enable_hot_reload(self, interval: float = 5.0) -> None:
        """Look for edited, new and deleted plugin files every `interval` seconds."""
        self._host.require_open()
        await self._hot_reload.start(interval)

    async def disable_hot_reload(self) -> None:
        await self._hot_reload.stop()

    def on(self, event: str, callback: events.Hook, priority: int = 50) -> None:
        self._host.events.on(event, callback, priority)

    def off(self, event: str, callback: events.Hook) -> None:
        self._host.events.off(event, callback)

    def dashboard(self) -> dict[str, Any]:
        plugins = self.registry.all()
        return {
            "system_version": self.system_version,
            "safe_mode": self.safe_mode,
            "hot_reload": self._hot_reload.running,
            "total_plugins": len(plugins),
            "enabled_plugins": len(self.registry.list_enabled()),
            "plugins": [plugin.get_stats() | {"health": plugin.get_health()} for plugin in plugins],
            "metrics": self.metrics.summary(),
        }

    def health_check_all(self) -> dict[str, dict[str, Any]]:
        return {plugin.name: plugin.get_health() for plugin in self.registry.all()}

    def get(self, name: str) -> BasePlugin | None:
        return self.registry.get(name)

    def list_plugins(self, plugin_type: str | None = None) -> list[dict[str, Any]]:
        plugins = self.registry.list_by_type(plugin_type) if plugin_type else self.registry.all()
        return [summary_of(one) | {"cost_tier": str(one.metadata.cost_tier)} for one in plugins]

    def grant_permission(self, plugin_name: str, permission: str) -> None:
        self.security.grant(plugin_name, permission)

    def revoke_permission(self, plugin_name: str, permission: str) -> None:
        """It blocks the next call, in either mode."""
        self.security.revoke(plugin_name, permission)

    def _raise(self, name: str, envelope: Envelope) -> Any:
        failure: PluginError = envelope.data
        if failure.code == ErrorCode.UNKNOWN_OPERATION and not self.registry.exists(name):
            if self._host.home is None:  # the engine's hint, a command, would not apply
                self.registry.get_or_raise(name)
            raise KeyError(str(failure))
        if failure.code == ErrorCode.NEEDS_CONFIRMATION and self._host.options.confirm is None:
            failure.hint = "Give the manager a confirm= callback, or ask the user and call execute."
        raise failure
