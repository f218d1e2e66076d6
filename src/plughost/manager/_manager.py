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
from plughost.contract._errors import ErrorCode, PluginError
from plughost.manager._composing import run_batch, run_pipeline
from plughost.manager._guard import PermissionGuard
from plughost.manager._hot_reload import HotReload
from plughost.manager._loader import PluginLoader
from plughost.manager._observability import PluginObservability
from plughost.manager._registrar import ManagedRegistrar
from plughost.manager._registry import PluginRegistry, summary_of
from plughost.manager._sandbox import ExecutionSandbox
from plughost.manager._selector import AIPluginSelector
from plughost.sdk._application import Application
from plughost.sdk._assembly import host_options
from plughost.sdk._async_workbench import AsyncWorkbench


class PluginManager:
    """A manager loads class-style plugins from code and from directories, and runs them.

    Use it in `async with`, which calls `startup` and `shutdown`.

    Args:
        plugin_dirs: Directories of plugin files. Their code runs in this process, and no allowlist
            applies to it.
        system_version: Your application's version, which must lie in each plugin's range.
        safe_mode: Whether to grant no permission automatically, and to screen input more strictly.
        auto_discover: Whether `startup` loads the files in `plugin_dirs`.
        default_config: The config of which each discovered plugin gets a copy.
        embed_fn: A function from text to a vector, which lets selection match by meaning.
        hard_timeout: The most seconds that any call may take, including its retries.
        app: An application whose allowed plugins are loaded too. Their grants and isolation come
            from the user's settings, whatever `safe_mode` is.
        home: The folder of that application's settings, if it is not the usual one.
        confirm: A sync or async function that gets a `ConfirmationRequest`, and returns `True` to
            let the call run.

    Attributes:
        registry: The `PluginRegistry` that lists the plugins.
        loader: The `PluginLoader` for `plugin_dirs`.
        security: The `PermissionGuard` that every call is checked against.
        sandbox: The `ExecutionSandbox` that holds the hard timeout.
        selector: The `AIPluginSelector` behind `select`.
        metrics: The `PluginObservability` that counts the calls.
        workbench: An `AsyncWorkbench` over the same plugins, for MCP, tool calling, workflows and
            the console.

    Raises:
        ValueError: `system_version` or `hard_timeout` is not valid, or `home` is given without
            `app`.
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
            # `get` and hooks return the plugin objects, so no plugin can be loaded lazily.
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
        self._registrar = self.loader._registrar = ManagedRegistrar(self.registry, system_version)
        self._hot_reload = HotReload(self.loader)
        self._started = self._stopped = False

    @property
    def safe_mode(self) -> bool:
        """In safe mode, no permission is granted automatically and input is screened strictly."""
        return self._host.options.controls.safe_mode

    @safe_mode.setter
    def safe_mode(self, on: bool) -> None:
        self._host.options.controls.safe_mode = on

    @property
    def system_version(self) -> str:
        """This is the version that each plugin's range is checked against."""
        return self._registrar.system_version

    async def __aenter__(self) -> Self:
        await self.startup()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.shutdown()

    async def startup(self) -> None:
        """Discover the plugins, and start them in dependency order.

        A plugin that fails, or is in a dependency cycle, does not stop the others. It stays listed
        with the status `ERROR`, and the cause is in its `error_msg` and in the log.

        Raises:
            PluginError: The manager has been shut down.
        """
        self._host.require_open()
        if self._started:
            return
        self._started = True
        await self._host.reload()
        if self.auto_discover:
            await self.loader.discover_all()
        waiting = filter(self._registrar.is_unstarted, self.registry.all())
        await self._registrar.start_listed(
            [one for one in waiting if one.status != PluginStatus.ERROR]
        )
        await self._host.announce(events.STARTUP, manager=self)

    async def shutdown(self) -> None:
        """Give running calls 5 seconds to finish, then clean up every plugin.

        The plugin that started last is cleaned up first. It is safe to call this twice.
        """
        if not self._stopped:
            self._stopped = True
            await self.disable_hot_reload()
            await self._host.announce(events.SHUTDOWN, manager=self)
        await self._host.close()

    async def register(self, plugin: BasePlugin) -> bool:
        """Check a plugin's version range and dependencies, start it, and return whether it started.

        If the result is `False`, the cause is in `plugin.error_msg` and in the log. Outside safe
        mode, the plugin is granted the permissions that it declares.
        """
        return await self._registrar.add(checked(plugin))

    async def unregister(self, name: str, force: bool = False) -> bool:
        """Remove a plugin and clean it up, and return whether it was removed.

        The result is `False` if the name is unknown, or if another plugin depends on this one and
        `force` is off. Naming one operation of a `register(api)` plugin removes that whole plugin.
        """
        return await self._registrar.remove(name, force)

    async def execute(
        self,
        name: str,
        input_data: dict[str, Any],
        context: ExecutionContext | None = None,
        use_retry: bool = False,
    ) -> Any:
        """Call a plugin, and return the object that it returned.

        Keys that the plugin's input schema does not declare are dropped with a warning.

        If the manager has no `confirm` callback, an action runs without confirmation, so your code
        must check `REQUIRES_CONFIRMATION`. An operation that the user has listed in the `confirm`
        setting is refused instead.

        Args:
            name: The plugin's name.
            input_data: The input for its `execute` method.
            context: Who is calling and why. The plugin gets this object unchanged.
            use_retry: Whether to retry a failure, as `BasePlugin.safe_execute_with_retry` does.

        Raises:
            KeyError: No plugin has that name.
            PluginValidationError: The input is refused. Its `fields` maps each path to the problem.
            PluginPermissionError: A permission is missing, or `can_execute` or `confirm` refused.
            PluginTimeoutError: The plugin's `config.timeout` or the hard timeout has passed.
            PluginError: The plugin raised, is disabled or is in the error state, or the manager has
                been shut down. This is also the base class of the three errors above.
        """
        cannot_ask = self._host.options.confirm is None
        options = CallOptions(context, native=True, retry=use_retry, waives_confirmation=cannot_ask)
        return await self._call(name, input_data, options)

    async def execute_batch(
        self,
        calls: Sequence[tuple[str, dict[str, Any]]],
        context: ExecutionContext | None = None,
        parallel: bool = True,
    ) -> dict[str, Any]:
        """Run several `(name, input_data)` calls, and return their results by name.

        A repeated name gets the keys `name`, `name#2` and so on. A failed call does not stop the
        others, and its result is `{"error": message}`. With `parallel=False`, the calls run one
        after another.
        """
        return await run_batch(partial(self.execute, context=context), list(calls), parallel)

    async def execute_pipeline(
        self,
        pipeline: Sequence[str],
        initial: dict[str, Any],
        context: ExecutionContext | None = None,
    ) -> Any:
        """Run plugins in order, pass each result to the next, and return the last result.

        A dict is passed on as it is, a list as `{"items": result}`, and anything else as `{"value":
        result}`. Every name is checked before the first step runs. The first failure raises, as in
        `execute`.
        """
        for name in pipeline:
            await self._host.find(name)
            self.registry.get_or_raise(name)  # fail before any step has had an effect
        return await run_pipeline(partial(self.execute, context=context), pipeline, initial)

    async def auto_execute(
        self,
        query: str,
        input_data: dict[str, Any] | None = None,
        context: ExecutionContext | None = None,
        **selector_kwargs: Any,
    ) -> Any:
        """Run the plugin that best fits a request, or return `None` if no plugin fits.

        An action that requires confirmation runs only if the manager's `confirm` callback agrees. A
        failure raises, as in `execute`.

        Args:
            query: The request, in plain words.
            input_data: The plugin's input. The default is `{"query": query}` if the plugin takes a
                query, and otherwise `{}`.
            context: Who is calling and why. The default holds only the query.
            **selector_kwargs: The filters of `select`: `plugin_type` and `max_cost`.
        """
        if (plugin := self.select_one(query, **selector_kwargs)) is None:
            return None
        if input_data is None:
            schema = self._host.operation(plugin.name).input_schema
            fields = schema.get("properties", {})
            takes_query = schema.get("additionalProperties") or "query" in fields
            input_data = {"query": query} if takes_query else {}
        options = CallOptions(context or ExecutionContext(query=query), native=True)
        return await self._call(plugin.name, input_data, options)

    def select(
        self,
        query: str,
        plugin_type: str | None = None,
        max_cost: CostTier | None = None,
        top_k: int = 3,
    ) -> list[BasePlugin]:
        """Return up to `top_k` plugins that fit a request, as `AIPluginSelector.select` does."""
        return self.selector.select(query, plugin_type, max_cost, top_k)

    def select_one(self, query: str, **kwargs: Any) -> BasePlugin | None:
        """Return the plugin that best fits a request, or `None`. It takes `select`'s filters."""
        return self.selector.select_one(query, **kwargs)

    def tool_descriptors(self) -> list[dict[str, Any]]:
        """Describe the enabled plugins as tools for OpenAI's Chat Completions API."""
        return self.registry.to_tool_descriptors()

    def anthropic_tools(self) -> list[dict[str, Any]]:
        """Describe the enabled plugins as tools for Anthropic's Messages API."""
        return self.registry.to_anthropic_tools()

    async def enable_hot_reload(self, interval: float = 5.0) -> None:
        """Look for edited, new and deleted plugin files every `interval` seconds.

        Each changed file goes through `PluginLoader.reload_file`. If a file needs a plugin from
        another file, or a name that another file still holds, it is tried again after each
        successful reload.

        Raises:
            ValueError: `interval` is not above 0.
            PluginError: The manager has been shut down.
        """
        self._host.require_open()
        await self._hot_reload.start(interval)

    async def disable_hot_reload(self) -> None:
        """Stop looking for changed plugin files. `shutdown` does this too."""
        await self._hot_reload.stop()

    def on(self, event: str, callback: events.Hook, priority: int = 50) -> None:
        """Add a sync or async hook, which is called with keyword arguments at each `event`.

        Hooks with a higher priority run first. A hook that raises, or waits for more than 10
        seconds, is logged and skipped.

        | Event | Keyword arguments |
        |---|---|
        | `system.startup`, `system.shutdown` | `manager` |
        | `plugin.registered` | `plugin` |
        | `plugin.unregistered` | `plugin_name` |
        | `plugin.executed` | `plugin`, `result` |
        | `plugin.failed` | `plugin`, and `error` as text |
        """
        self._host.events.on(event, callback, priority)

    def off(self, event: str, callback: events.Hook) -> None:
        """Remove a hook that `on` added."""
        self._host.events.off(event, callback)

    def dashboard(self) -> dict[str, Any]:
        """Return the state and the statistics of the manager and all of its plugins.

        The keys are `system_version`, `safe_mode`, `hot_reload`, `total_plugins`,
        `enabled_plugins`, `plugins` and `metrics`. Each item of `plugins` is that plugin's
        `get_stats()`, with its `get_health()` under `health`. `metrics` is `metrics.summary()`.
        None of them holds a call's arguments.
        """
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
        """Return each plugin's `get_health()` by name. This does not run `health_check`."""
        return {plugin.name: plugin.get_health() for plugin in self.registry.all()}

    def get(self, name: str) -> BasePlugin | None:
        """Return the plugin with this name, or `None`. It may be a proxy; see `PluginRegistry`."""
        return self.registry.get(name)

    def list_plugins(self, plugin_type: str | None = None) -> list[dict[str, Any]]:
        """Return a summary of each plugin, or of each plugin of one type.

        A summary has `name`, `version`, `type`, `status`, `enabled`, `tags`, `capabilities` and
        `cost_tier`.
        """
        plugins = self.registry.list_by_type(plugin_type) if plugin_type else self.registry.all()
        return [summary_of(one) | {"cost_tier": str(one.metadata.cost_tier)} for one in plugins]

    def grant_permission(self, plugin_name: str, permission: str) -> None:
        """Grant a permission to a plugin, for every caller, from the next call on."""
        self.security.grant(plugin_name, permission)

    def revoke_permission(self, plugin_name: str, permission: str) -> None:
        """Revoke a permission. This blocks the next call that needs it, in or out of safe mode."""
        self.security.revoke(plugin_name, permission)

    async def _call(self, name: str, input_data: dict[str, Any], options: CallOptions) -> Any:
        started = perf_counter()
        envelope = await self._host.call(name, input_data, options)
        self.sandbox._warn_if_slow(name, perf_counter() - started)
        if envelope.ok:
            return envelope.data
        failure: PluginError = envelope.data
        if failure.code == ErrorCode.UNKNOWN_OPERATION and not self.registry.exists(name):
            if self._host.home is None:  # the engine's hint names a command that needs a home
                self.registry.get_or_raise(name)
            raise KeyError(str(failure))
        if failure.code == ErrorCode.NEEDS_CONFIRMATION and self._host.options.confirm is None:
            failure.hint = "Give the manager a confirm= callback, or ask the user and call execute."
        raise failure
