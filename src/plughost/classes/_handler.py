"""A class-style plugin, as an operation."""

from collections.abc import Coroutine
from typing import Any

from plughost._engine.model.call import Call
from plughost._engine.model.operation import Handler, Operation, is_duration
from plughost._engine.schema.results import encode_untyped
from plughost.classes._base import BasePlugin, hosts_timeout
from plughost.classes._metadata import SchemaProperty, object_schema
from plughost.classes._sanitizer import Sanitizer
from plughost.contract._capability import only_reads

# What `retrieve` and `process` send, whether or not the plugin declares it.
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
    def __init__(self, plugin: BasePlugin, fields: list[SchemaProperty]) -> None:
        self.plugin = plugin
        self._sanitizer = Sanitizer(plugin.name, fields) if plugin.metadata.input_schema else None

    @property
    def timeout(self) -> float:  # type: ignore[override]
        return self.plugin.config.timeout

    @property
    def available(self) -> bool:  # type: ignore[override]
        return self.plugin._is_usable

    def validate(self, arguments: dict[str, Any], call: Call) -> dict[str, Any]:
        if self._sanitizer is None:
            return dict(arguments)
        if call.options.native:
            return self._sanitizer.clean(arguments, "drop", mentions=call.safe_mode)
        return self._sanitizer.clean(arguments, "refuse", mentions=call.safe_mode)

    def run(self, checked: dict[str, Any], call: Call) -> Coroutine[Any, Any, Any]:
        plugin = self.plugin
        execute = plugin.safe_execute_with_retry if call.options.retry else plugin.safe_execute
        work = execute(checked, call.context)
        return work if call.timeout == plugin.config.timeout else self._overruling(call, work)

    def encode(self, result: Any) -> bytes:
        return encode_untyped(result)

    async def _overruling(self, call: Call, work: Coroutine[Any, Any, Any]) -> Any:
        token = hosts_timeout.set((self.plugin, call.timeout))
        try:
            return await work
        finally:
            hosts_timeout.reset(token)


def class_operation(plugin: BasePlugin, handler: type[ClassHandler] = ClassHandler) -> Operation:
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
