"""Where each provider puts a tool call, and how it wants the result."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from plughost.contract._envelope import Envelope
from plughost.llm._image_formats import Image
from plughost.llm._images import ANTHROPIC, OPENAI, ImageBudget
from plughost.llm._unread_calls import HOW_TO_CONVERT, check_item, check_message, field

Format = Literal["openai", "openai-responses", "anthropic"]
"""A provider's API: OpenAI Chat Completions, OpenAI Responses or Anthropic Messages."""


@dataclass(frozen=True)
class ToolCall:
    """A `ToolCall` is a call that a model asked for, as `on_result` receives it."""

    id: str
    """The model's ID for the call, or `""` if it gave none."""
    name: str
    """The name that the model used. There may be no such operation."""
    arguments: Any
    """The arguments as the model sent them, before validation.

    They are JSON text or parsed data, depending on the provider.
    """


class ToolResult(NamedTuple):
    call_id: str
    text: str
    envelope: Envelope


def calls_in(reply: Any) -> tuple[Format, list[ToolCall]]:
    """The function calls in a reply, which may be an SDK's object or plain data.

    Raises `TypeError` if it may hold a call in some other shape.
    """
    message = _chosen_message(reply)
    format: Format = "openai"
    calls = []
    for item in _items_of(message):
        kind = field(item, "type")
        if function := field(item, "function"):
            format, call_id, source, arguments = "openai", "id", function, "arguments"
        # Gemini has a function_call too, with an id in place of the call_id.
        elif kind == "function_call" and (field(item, "call_id") or not field(item, "id")):
            format, call_id, source, arguments = "openai-responses", "call_id", item, "arguments"
        elif kind == "tool_use":
            format, call_id, source, arguments = "anthropic", "id", item, "input"
        else:
            check_item(item)
            continue  # text, reasoning, or a tool that the provider runs itself
        name = str(field(source, "name") or "")
        calls.append(ToolCall(field(item, call_id) or "", name, field(source, arguments)))
    if not calls:
        check_message(message)
    return format, calls


def result_messages(format: Format, results: Sequence[ToolResult]) -> list[dict[str, Any]]:
    if format == "openai":
        return [{"role": "tool", "tool_call_id": r.call_id, "content": r.text} for r in results]
    if format == "openai-responses":
        budget = ImageBudget(OPENAI)
        return [_function_call_output(result, budget) for result in results]
    budget = ImageBudget(ANTHROPIC)
    blocks = [_tool_result(result, budget) for result in results]
    return [{"role": "user", "content": blocks}] if blocks else []


def _function_call_output(result: ToolResult, budget: ImageBudget) -> dict[str, Any]:
    def item(part: str | Image) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "input_text", "text": part}
        url = f"data:{part.media_type};base64,{base64.b64encode(part.data).decode()}"
        return {"type": "input_image", "image_url": url}

    parts = budget.parts(result.envelope)
    output = [item(result.text), *map(item, parts)] if parts else result.text
    return {"type": "function_call_output", "call_id": result.call_id, "output": output}


def _tool_result(result: ToolResult, budget: ImageBudget) -> dict[str, Any]:
    def block(part: str | Image) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        content = {"media_type": part.media_type, "data": base64.b64encode(part.data).decode()}
        return {"type": "image", "source": {"type": "base64", **content}}

    failed = not result.envelope.ok
    parts = [] if failed else budget.parts(result.envelope)  # Anthropic allows only text in errors
    return {
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "content": [block(result.text), *map(block, parts)] if parts else result.text,
        "is_error": failed,
    }


def _chosen_message(reply: Any) -> Any:
    if not isinstance(choices := field(reply, "choices"), list):
        return reply
    if len(choices) > 1:
        raise ValueError(
            f"The reply has {len(choices)} choices. Pass the message of the one to act on."
        )
    return field(choices[0], "message") if choices else []


def _items_of(reply: Any) -> Sequence[Any]:
    if isinstance(reply, list | tuple):
        return reply
    for name in ("tool_calls", "output", "content"):
        if isinstance(items := field(reply, name), list):
            return items
    if field(reply, "role") == "assistant":
        return []
    raise TypeError(
        f"This {type(reply).__name__} is not a model's reply in OpenAI's or Anthropic's shape. "
        "Pass a whole chat completion, response or message; of a stream, pass the final one. "
        f"{HOW_TO_CONVERT}"
    )
