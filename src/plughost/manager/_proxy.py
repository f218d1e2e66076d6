"""Presents an operation as a `BasePlugin` when it has no such object in this process."""

import copy
import re
from dataclasses import dataclass, field
from typing import Any

from plughost._engine.host import Host
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import CallOptions
from plughost.classes._base import BasePlugin
from plughost.classes._config import PluginConfig
from plughost.classes._enums import CostTier, PluginStatus
from plughost.classes._metadata import PluginMetadata
from plughost.classes._types import ProcessingPlugin, RetrievalPlugin
from plughost.contract._context import ExecutionContext


@dataclass
class _MetadataWithSchema(PluginMetadata):
    """Keeps the JSON schema itself, since a list of `SchemaProperty` cannot express them all."""

    parameters: dict[str, Any] = field(default_factory=dict)

    def _parameters(self) -> dict[str, Any]:
        return copy.deepcopy(self.parameters)


class _FixedConfig(PluginConfig):
    """A change would never reach the real plugin, so it is refused rather than ignored."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise AttributeError(
                f"This plugin is reached through a proxy, so config.{name} cannot be set. "
                "Change the user's settings, or unregister it."
            )
        super().__setattr__(name, value)


class OperationProxy(BasePlugin):
    """Represents a function-style operation, or a plugin in a worker.

    Its statistics are those of the operation's whole plugin.
    """

    def __init__(self, host: Host, operation: Operation) -> None:
        manifest = host.registry.manifest_of(operation.plugin)
        version = re.findall("[0-9]+", manifest.version if manifest else "")
        tier = next((tier for tier in CostTier if tier == operation.cost_tier), CostTier.EXPENSIVE)
        vars(self)["PLUGIN_TYPE"] = operation.kind
        vars(self)["REQUIRES_CONFIRMATION"] = operation.confirm
        vars(self)["METADATA"] = _MetadataWithSchema(
            name=operation.name,
            version=".".join([*version, "0", "0", "0"][:3]),
            author=operation.plugin,
            description=operation.description.strip() or operation.name,
            capabilities=list(operation.abilities),
            tags=list(operation.tags),
            use_cases=list(operation.use_cases),
            cost_tier=tier,
            dependencies=list(manifest.requires if manifest else ()),
            permissions=list(operation.required_capabilities),
            parameters=operation.input_schema,
        )
        super().__init__(_FixedConfig())
        self.status = PluginStatus.ENABLED
        self.operation = operation
        self._host = host
        self._base_state.stats = host.metrics.plugins[operation.plugin]

    async def execute(self, input_data: dict[str, Any], context: ExecutionContext) -> Any:
        options = CallOptions(context, waives_confirmation=self._host.options.confirm is None)
        envelope = await self._host.call(self.name, input_data, options)
        return envelope.unwrap()

    safe_execute = execute

    @property
    def _is_action(self) -> bool:
        return not self.operation.repeatable


class _RetrievalProxy(OperationProxy, RetrievalPlugin):
    """A proxy that also has `retrieve`."""


class _ProcessingProxy(OperationProxy, ProcessingPlugin):
    """A proxy that also has `process`."""


def proxy_for(host: Host, operation: Operation) -> OperationProxy:
    kinds = {"retrieval": _RetrievalProxy, "processing": _ProcessingProxy}
    return kinds.get(operation.kind, OperationProxy)(host, operation)
