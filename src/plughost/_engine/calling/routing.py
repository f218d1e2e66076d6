"""The start of the call path: which operation is meant, and whether it may run."""

from collections.abc import Mapping
from time import perf_counter
from typing import NoReturn

from plughost._engine.base.failures import unavailable
from plughost._engine.base.identity import Identity
from plughost._engine.base.wording import clipped, did_you_mean, encodable, listed, sentences
from plughost._engine.calling.grants import Grants
from plughost._engine.model.call import Call, CallOptions
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Plugin
from plughost._engine.model.registry import Registry
from plughost.contract._context import ExecutionContext
from plughost.contract._errors import ErrorCode, PluginError, PluginPermissionError


class Loader:
    """What the call path needs of whoever loads plugins. This one loads none."""

    async def wake(self, plugin: Plugin) -> None:
        """Make the plugin, or its successor, ready; or raise `PluginError`."""
        raise unavailable(f"The plugin {plugin.name!r} has been stopped.")

    def failure_of(self, operation: str) -> PluginError | None:
        """Why an operation that was once listed is gone, if it is because its plugin broke."""
        return None

    def advice_for(self, operation: str) -> str:
        """What to do if the operation looks like it belongs to a plugin that is not loaded."""
        return ""

    def manages(self, plugin: str) -> bool:
        return False


def stopped_during(call: Call) -> PluginError:
    return unavailable(
        f"The plugin {call.plugin!r} was stopped while {call.name!r} was running.",
        "The call may have done part of its work.",
    )


def require_harmless(operation: Operation, options: CallOptions) -> None:
    if options.read_only and not operation.read_only:
        raise PluginPermissionError(
            f"{operation.name!r} is not read-only, and only read-only operations may run here.",
            "Call it by itself instead.",
        )
    if options.repeatable and not operation.repeatable:
        raise PluginPermissionError(
            f"{operation.name!r} is neither read-only nor idempotent, "
            "and Dask may run a row more than once.",
            "Run it in this process, without workers or a scheduler.",
        )


class Router:
    def __init__(self, identity: Identity, registry: Registry, grants: Grants) -> None:
        self.registry = registry
        self.loader = Loader()
        self.started = self.closed = False
        self.custom_capabilities: Mapping[str, str] = {}
        self._identity = identity
        self._grants = grants

    def authorise(self, operation: Operation, context: ExecutionContext | None) -> None:
        plugin = operation.plugin
        if missing := self._grants.missing(plugin, operation.required_capabilities, context):
            raise PluginPermissionError(
                f"{operation.name!r} needs {self.described(missing)}, "
                f"which the plugin {plugin!r} has not been granted.",
                self.how_to_grant(plugin, missing),
            )

    def described(self, capabilities: list[str]) -> str:
        meanings = self.custom_capabilities
        return listed(f"{c} ({meanings[c]})" if meanings.get(c) else c for c in capabilities)

    def how_to_grant(self, plugin: str, capabilities: list[str]) -> str:
        if not self.loader.manages(plugin):
            return (
                "The application grants that in code: with grant= on a FunctionToolSource, "
                "or with PluginManager.grant_permission()."
            )
        return f"To grant it, run: {self._identity.grant_command(plugin, capabilities)}"

    async def awaken(self, call: Call) -> tuple[Operation, Plugin]:
        """Load the plugin, and authorise again: the real load may differ from the catalog."""
        while True:
            operation, plugin = self.registry.routes.get(call.name) or self.unknown(call)
            call.operation = operation
            self.authorise(operation, call.options.context)
            if plugin.ready:
                call.started = perf_counter()
                return operation, plugin
            self._refuse_if_closed()
            await self.loader.wake(plugin)

    def unknown(self, call: Call) -> NoReturn:
        call.name = name = encodable(clipped(str(call.name), 100))
        self._refuse_if_closed()
        if failure := self.loader.failure_of(name):
            raise failure
        if not self.started and type(self.loader) is not Loader:
            raise PluginError(
                f"There is no operation named {name!r}, because no plugin has been loaded yet.",
                "Start the host first, with `async with` or `await`.",
                code=ErrorCode.UNKNOWN_OPERATION,
            )
        hint = sentences(did_you_mean(name, self.registry.routes), self.loader.advice_for(name))
        raise PluginError(
            f"There is no operation named {name!r}.",
            hint or f"To see which there are, run: {self._identity.command('tools', 'list')}",
            code=ErrorCode.UNKNOWN_OPERATION,
        )

    def _refuse_if_closed(self) -> None:
        if self.closed:
            raise unavailable("The host has been shut down.", "Open a new one to make more calls.")
