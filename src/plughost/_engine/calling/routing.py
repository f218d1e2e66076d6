"""The start of the call path: which operation is meant, and whether it may run."""

from typing import NoReturn, Protocol

from plughost._engine.base.failures import host_error, unavailable
from plughost._engine.base.identity import Identity
from plughost._engine.base.wording import clipped, did_you_mean, encodable, sentences
from plughost._engine.calling.grants import Grants
from plughost._engine.model.call import Call
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin
from plughost._engine.model.registry import Registry
from plughost._engine.model.runtime import State
from plughost._engine.model.settings import Settings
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

    async def running_route(self, call: Call) -> tuple[Operation, Plugin]:
        """Load the plugin, and authorise again: the real load may differ from the catalog."""
        await self.find(call.name)
        while True:
            operation, plugin = self.registry.routes.get(call.name) or self.unknown(call)
            call.operation = operation
            self.authorise(operation, call.options.context)
            if plugin.state is State.RUNNING:
                return operation, plugin
            self._refuse_if_closed()
            await self.loader.wake(plugin, call.options.skip_backoff)

    def unknown(self, call: Call) -> NoReturn:
        call.name = name = encodable(clipped(str(call.name), 100))
        self._refuse_if_closed()
        if former := self.loader.former_route(name):
            call.operation, plugin = former  # so that the call is recorded under its plugin
            if plugin.failure:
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
