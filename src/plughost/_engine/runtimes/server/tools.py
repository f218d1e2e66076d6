"""A server's tool as an operation, and the handler that checks its arguments and its result."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from mcp import types
from pydantic_core import from_json

from plughost._engine.base.failures import recorded_as
from plughost._engine.base.faults import Fault, invalid_arguments
from plughost._engine.model.handler import Handler, Outcome
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import Request
from plughost._engine.model.transfer import pack_arguments
from plughost._engine.runtimes.server.schemas import Checker
from plughost._engine.schema.results import invalid_output
from plughost.contract._errors import ErrorCode, PluginError
from plughost.contract._file import File

Invoke = Callable[
    [str, dict[str, Any], Request], Coroutine[Any, Any, types.CallToolResult | PluginError]
]
"""Takes the tool's own name, and the arguments."""


def tool_operation(server: str, name: str, tool: dict[str, Any], invoke: Invoke) -> Operation:
    """Raises `Unusable`."""
    inputs = Checker(tool.get("inputSchema"), is_input=True)
    declared = tool.get("outputSchema")
    outputs = None if declared is None else Checker(declared, is_input=False)
    hints = tool["annotations"] if isinstance(tool.get("annotations"), dict) else {}
    texts = (tool.get("description"), tool.get("title"), hints.get("title"))
    return Operation(
        name=name,
        plugin=server,
        description=next((text.strip() for text in texts if isinstance(text, str) and text), ""),
        input_schema=inputs.schema,
        output_schema=outputs.schema if outputs else None,
        read_only=hints.get("readOnlyHint") is True,
        idempotent=hints.get("idempotentHint") is True,
        handler=ToolHandler(tool["name"], inputs, outputs, invoke),
    )


@dataclass(eq=False)
class ToolHandler(Handler):
    tool: str
    inputs: Checker
    outputs: Checker | None
    invoke: Invoke

    def validate(self, arguments: dict[str, Any], request: Request) -> Any:
        plain = from_json(pack_arguments(request.name, arguments))
        if faults := self.inputs.faults(plain):
            raise invalid_arguments(request.name, faults, self.inputs.schema["properties"])
        return plain

    def run(self, checked: Any, request: Request) -> Coroutine[Any, Any, Any]:
        return self.invoke(self.tool, checked, request)

    def outcome(self, returned: Any, request: Request) -> Outcome:
        if isinstance(returned, PluginError):
            return returned
        data = _data_of(returned)
        outcome = super().outcome(data, request)  # first, since it refuses what is too large
        if self.outputs and returned.structured_content is None:
            raise invalid_output([Fault((), "has no structured content, though it has a schema")])
        if self.outputs and (faults := self.outputs.faults(data)):
            raise invalid_output(faults)
        return outcome


def tool_error(operation: str, result: types.CallToolResult) -> PluginError:
    """Its text is the message. Anything else that came with it is the data."""
    texts = [one.text for one in result.content if isinstance(one, types.TextContent)]
    has_more = result.structured_content is not None or len(texts) < len(result.content)
    message = "\n".join(texts).strip() or f"{operation!r} answered with an error, and no text."
    error = PluginError(
        message, code=ErrorCode.TOOL_ERROR, data=_data_of(result) if has_more else None
    )
    return recorded_as(error, "The server answered with an error.")


def _data_of(result: types.CallToolResult) -> Any:
    if result.structured_content is not None:
        return result.structured_content
    pieces = [_piece(content) for content in result.content]
    return pieces[0] if len(pieces) == 1 else pieces


def _piece(content: Any) -> Any:
    match content.resource if isinstance(content, types.EmbeddedResource) else content:
        case types.TextContent(text=text) | types.TextResourceContents(text=text):
            return text
        case types.ImageContent() | types.AudioContent():
            return _file("", content.mime_type, content.data)
        case types.BlobResourceContents(uri=uri, mime_type=media_type, blob=blob):
            name = unquote(str(uri).partition("?")[0].rpartition("/")[2])
            return _file(name, media_type, blob)
    # A link to a resource, which the host never follows.
    return content.model_dump(mode="json", by_alias=True, exclude_none=True)


def _file(name: str, media_type: str | None, content: str) -> File:
    try:
        return File.from_dict({"name": name, "media_type": media_type, "base64": content})
    except ValueError:
        problem = "holds content that is not valid base64, or has no valid media type"
        raise invalid_output([Fault((), problem)]) from None
