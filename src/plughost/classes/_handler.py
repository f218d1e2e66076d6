"""Turns a class-style plugin into an operation."""

from typing import Any

from plughost._engine.model.handler import Handler
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import Request, is_duration
from plughost._engine.model.stats import Metrics
from plughost.classes._metadata import SchemaProperty, object_schema
from plughost.classes._sanitizer import Sanitizer
from plughost.classes._state import ClassPlugin, host_request
from plughost.contract._capability import only_reads

# `retrieve` and `process` send these fields, whether or not the plugin declares them.
_OWN_FIELDS = {
    "retrieval": [
        SchemaProperty("query", "string", "What to look for.", required=False),
        SchemaProperty("top_k", "integer", "How many results to return.", required=False),
    ],
    "processing": [
        SchemaProperty("items", "array", "The items to process.", required=False, screen=False)
    ],
}


class ClassHandler(Handler):
    def __init__(self, plugin: ClassPlugin, fields: list[SchemaProperty]) -> None:
        self.plugin, self.function = plugin, plugin.execute
        self._sanitizer = Sanitizer(plugin.name, fields) if plugin.metadata.input_schema else None

    @property
    def timeout(self) -> float:  # type: ignore[override]
        return self.plugin.config.timeout

    @property
    def available(self) -> bool:  # type: ignore[override]
        return self.plugin._is_usable

    @property
    def caches(self) -> bool:  # type: ignore[override]
        return self.plugin.config.cache_results

    def validate(self, arguments: dict[str, Any], request: Request) -> dict[str, Any]:
        if self._sanitizer is None:
            return dict(arguments)
        strict = not request.options.native
        return self._sanitizer.clean(arguments, strict=strict, mentions=request.safe_mode)

    async def run(self, checked: dict[str, Any], request: Request) -> Any:
        plugin = self.plugin
        execute = plugin.safe_execute_with_retry if request.options.retry else plugin.safe_execute
        outer = host_request.get()
        host_request.set((plugin._base_state, request))
        try:
            return await execute(checked, request.context)
        finally:
            # `reset` would fail if an overdue call has been moved to a task of its own.
            host_request.set(outer)

    def attach(self, metrics: Metrics) -> None:
        state = self.plugin._base_state
        state.stats, state.shares_stats = metrics.renew(self.plugin.name), True


def class_operation(plugin: ClassPlugin, handler: type[ClassHandler] = ClassHandler) -> Operation:
    metadata, kind = plugin.metadata, plugin.PLUGIN_TYPE
    declared = {field.name for field in metadata.input_schema}
    own = [field for field in _OWN_FIELDS.get(kind, ()) if field.name not in declared]
    fields = [*metadata.input_schema, *own]
    reads = kind in _OWN_FIELDS or only_reads(metadata.permissions)
    return Operation(
        name=metadata.name,
        plugin=metadata.name,
        description=metadata.description,
        input_schema=object_schema(fields) | {"additionalProperties": not declared},
        required_capabilities=metadata.permissions,
        read_only=reads and not plugin._is_action,
        idempotent=bool(plugin.IDEMPOTENT),
        confirm=bool(getattr(plugin, "REQUIRES_CONFIRMATION", False)),
        timeout=plugin.config.timeout if is_duration(plugin.config.timeout) else None,
        tags=metadata.tags,
        abilities=metadata.capabilities,
        use_cases=metadata.use_cases,
        kind=kind,
        cost_tier=str(metadata.cost_tier),
        self_guarded=True,
        handler=handler(plugin, fields),
    )
