"""Where each provider puts a tool call, and how it wants the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Format = Literal["openai", "openai-responses", "anthropic"]


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asked for. `arguments` is as it sent them: JSON text, or parsed."""

    id: str
    name: str
    arguments: Any


class Answer(NamedTuple):
    call_id: str
    text: str
    failed: bool


def calls_in(reply: Any) -> tuple[Format, list[ToolCall]]:
    """The function calls in a reply, which may be an SDK's object or plain data."""
    format: Format = "openai"
    calls = []
    for item in _items_of(reply):
        if function := _field(item, "function"):
            format, call_id, source, arguments = "openai", "id", function, "arguments"
        elif _field(item, "type") == "function_call":
            format, call_id, source, arguments = "openai-responses", "call_id", item, "arguments"
        elif _field(item, "type") == "tool_use":
            format, call_id, source, arguments = "anthropic", "id", item, "input"
        else:
            continue  # text, reasoning, or a tool that the provider runs itself
        name = str(_field(source, "name") or "")
        calls.append(ToolCall(_field(item, call_id) or "", name, _field(source, arguments)))
    return format, calls


def result_messages(format: Format, answers: Sequence[Answer]) -> list[dict[str, Any]]:
    if format == "openai":
        return [{"role": "tool", "tool_call_id": a.call_id, "content": a.text} for a in answers]
    if format == "openai-responses":
        return [
            {"type": "function_call_output", "call_id": a.call_id, "output": a.text}
            for a in answers
        ]
    blocks = [
        {"type": "tool_result", "tool_use_id": a.call_id, "content": a.text, "is_error": a.failed}
        for a in answers
    ]
    return [{"role": "user", "content": blocks}] if blocks else []


def _items_of(reply: Any) -> Sequence[Any]:
    if isinstance(reply, list | tuple):
        return reply
    if isinstance(choices := _field(reply, "choices"), list):
        if len(choices) > 1:
            raise ValueError(
                f"The reply has {len(choices)} choices. Pass the message of the one to act on."
            )
        return _items_of(_field(choices[0], "message")) if choices else []
    for name in ("tool_calls", "output", "content"):
        if isinstance(items := _field(reply, name), list):
            return items
    if _field(reply, "role") == "assistant":
        return []
    raise TypeError(
        f"This {type(reply).__name__} is not a model's reply. Pass a whole chat completion, "
        "response or message; of a stream, pass the final one."
    )


def _field(source: Any, name: str) -> Any:
    return source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
