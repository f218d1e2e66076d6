"""An operation as an MCP tool. It is plain JSON, so that listing needs no SDK."""

from typing import Any

from plughost.contract._capability import Capability
from plughost.llm._repair import repaired_input
from plughost.mcp._output_schema import for_clients
from plughost.sdk._tool import Tool

_LOCAL = frozenset(
    {
        Capability.DOCUMENT_READ,
        Capability.DOCUMENT_WRITE,
        Capability.FILE_READ,
        Capability.FILE_WRITE,
    }
)
_WRAPPER_KEY = "result"


def describe(tool: Tool) -> dict[str, Any]:
    """One entry of `tools/list`."""
    described: dict[str, Any] = {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": repaired_input(tool.input_schema),
    }
    if tool.output_schema is not None:
        described["outputSchema"] = _object_schema(for_clients(tool.output_schema))
    declared = tool.required_capabilities
    described["annotations"] = {
        "readOnlyHint": tool.read_only,
        "destructiveHint": not tool.read_only,
        "idempotentHint": tool.read_only or tool.idempotent,
        # An operation that declares nothing has not shown that it stays on this machine.
        "openWorldHint": not (declared and _LOCAL.issuperset(declared)),
    }
    return described


def structured(data: Any, output_schema: dict[str, Any] | None) -> dict[str, Any]:
    """A result in the shape that `describe` promises for it."""
    if isinstance(data, dict) and (output_schema is None or _is_object(output_schema)):
        return data
    return {_WRAPPER_KEY: data}


def _is_object(schema: dict[str, Any]) -> bool:
    return schema.get("type") == "object"


def _object_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Before protocol 2026-07-28, one output schema that is not an object fails the whole list."""
    if _is_object(schema):
        return schema
    inner = {key: value for key, value in schema.items() if key != "$defs"}
    wrapper = {"type": "object", "properties": {_WRAPPER_KEY: inner}, "required": [_WRAPPER_KEY]}
    # References are resolved from the root, so the definitions move up to it.
    return wrapper | ({"$defs": schema["$defs"]} if "$defs" in schema else {})
