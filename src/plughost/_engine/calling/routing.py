"""The start of the call path: which operation is meant, and whether it may run."""

from typing import NoReturn, Protocol

from plughost._engine.base.failures import host_error, unavailable
from plughost._engine.base.identity import Identity
from plughost._engine.base.wording import clipped, did_you_mean, encodable, sentences
from plughost._engine.calling.grants import Grants
from plughost._engine.calling.nesting import require_within_limits
from plughost._engine.model.call import Call
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin
from plughost._engine.model.registry import Registry, Route
from plughost._engine.model.runtime import State
from plughost._engine.model.settings import Settings
from plughost.contract._capability import CALL_PREFIX
from plughost.contract._context import ExecutionContext
from plughost.contract._errors import ErrorCode


class Loader(Protocol):
    """What the call path needs of the layer that loads plugins."""

    settings: Settings

    @property
    def closed(self) -> bool: ...

    async def wake(self, plugin: Plugin, skip_backoff: bool) -> None:
        """Wait for a plugin that is not running to change its state, or raise `PluginError`."""

    async def look_for(self, operation: str) -> None:
        """Load the plugins that are known only from the catalog, until one has this operation."""

    def former_route(self, operation: str) -> tuple[Operation, Plugin] | None:
        """An operation that went when its plugin failed or was refused."""

    def advice_for(self, operation: str) -> str:
        """What to do if the operation may belong to a plugin that is not loaded."""


class Router:
    def __init__(
        self, identity: Identity, registry: Registry, grants: Grants, loader: Loader
    ) -> None:
        self.registry = registry
        self.loader = loader
        self._identity = identity
        self._grants = grants

    def authorise(self, operation: Operation, context: ExecutionContext | None) -> None:
        plugin = operation.plugin
        if missing := self._grants.missing(plugin, operation.required_capabilities, context):
            raise host_error(
                ErrorCode.NOT_PERMITTED,
                f"{operation.name!r} needs {self._grants.described(missing)}, "
                f"which the plugin {plugin!r} has not been granted.",
                self.how_to_grant(plugin, missing),
            )

    def how_to_grant(self, name: str, capabilities: list[str]) -> str:
        if (plugin := self.registry.plugins.get(name)) and plugin.installed:
            return f"To grant it, run: {self._identity.grant_command(name, capabilities)}"
        return (
            "The application grants that in code: with grant= on a FunctionToolSource, "
            "or with PluginManager.grant_permission()."
        )

    async def find(self, name: str) -> Operation | None:
        """The operation, even if the catalog did not know of it."""
        if name not in self.registry.routes:
            await self.loader.look_for(name)
        return self.registry.get(name)

    async def running_route(self, call: Call) -> Route:
        """Load the plugin, and authorise again: the real load may differ from the catalog."""
        options = call.options
        if not (options.parent or options.at_point):
            await self.find(call.name)
        while True:
            if options.parent:
                operation, plugin = self._route_for(options.parent.plugin, call)
            else:
                routes = self.registry.internal if options.at_point else self.registry.routes
                operation, plugin = routes.get(call.name) or self.unknown(call)
            call.operation = operation
            if not operation.service:
                self.authorise(operation, options.context)
            if plugin.state is State.RUNNING or self._cannot_wait(call, plugin):
                return operation, plugin
            self._refuse_if_closed()
            await self.loader.wake(plugin, options.skip_backoff)

    def _route_for(self, caller: str, call: Call) -> Route:
        """A service, or an operation of a plugin that `caller` requires."""
        manifest = self.registry.manifest_of(caller)
        required = manifest.requires if manifest else ()

        def is_in_reach(operation: Operation) -> bool:
            return operation.service or (operation.is_offered and operation.plugin in required)

        route = self.registry.route(call.name) if manifest else None
        if route is None or not is_in_reach(route[0]):
            # The same answer whether or not it exists, which is none of the caller's business.
            call.name = name = encodable(clipped(call.name, 100))
            routes = (*self.registry.internal.values(), *self.registry.routes.values())
            raise host_error(
                ErrorCode.NOT_PERMITTED,
                f"The plugin {caller!r} may not call {name!r}, which is neither a service nor "
                "an operation of a plugin that it requires.",
                did_you_mean(name, (one.name for one, _ in routes if is_in_reach(one)))
                or "To call another plugin, name it in the manifest's requires.",
            )
        call.operation = operation = route[0]
        require_within_limits(call)
        needed = (
            operation.required_capabilities
            if operation.service
            else [CALL_PREFIX + operation.plugin]
        )
        if missing := self._grants.missing(caller, needed, call.options.context):
            raise host_error(
                ErrorCode.NOT_PERMITTED,
                f"To call {call.name!r}, the plugin {caller!r} needs "
                f"{self._grants.described(missing)}, which it has not been granted.",
                self.how_to_grant(caller, missing),
            )
        return route

    def _cannot_wait(self, call: Call, plugin: Plugin) -> bool:
        """A reload or a shutdown waits for the calls in flight, and so for those that they make.

        It has not touched any plugin yet, so such a call goes to the version that still runs.
        """
        if plugin.state not in (State.LOADING, State.CLOSED):
            return False
        outer = call.outer
        while outer and not self._holds_up(outer, plugin.state):
            outer = outer.outer
        if outer is None:
            return False
        if (runtime := plugin.version.runtime) and runtime.state is State.RUNNING:
            return True
        self._refuse_if_closed()
        raise unavailable(
            f"The plugin {plugin.name!r} is being reloaded, which waits for {outer.name!r}.",
            f"Call {outer.name!r} again.",
        )

    def _holds_up(self, call: Call, state: State) -> bool:
        plugin = self.registry.plugins.get(call.plugin or "")
        if plugin is None or call.nest is None:
            return False
        return plugin.state is state and call.in_flight is plugin.version.calls

    def unknown(self, call: Call) -> NoReturn:
        call.name = name = encodable(clipped(str(call.name), 100))
        self._refuse_if_closed()
        former = self.loader.former_route(name)
        if former and former[0].is_offered != call.options.at_point:
            call.operation, plugin = former  # so that the call is recorded under its plugin
            if plugin.failure:
                plugin.failure_was_told = True
                raise unavailable(plugin.failure.message, plugin.failure.hint)
        hint = sentences(did_you_mean(name, self.registry.routes), self.loader.advice_for(name))
        raise host_error(
            ErrorCode.UNKNOWN_OPERATION,
            f"There is no operation named {name!r}.",
            hint or f"To see which there are, run: {self._identity.command('tools', 'list')}",
        )

    def _refuse_if_closed(self) -> None:
        if self.loader.closed:
            raise unavailable("The host has been shut down.", "Open a new one to make more calls.")
