"""Rebuilding a model's message history from the events that a page has kept."""

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from plughost._engine.model.files import described, without_contents
from plughost._engine.model.settings import Settings
from plughost.console._chat.conversation import Event
from plughost.contract._envelope import Envelope
from plughost.llm._results import result_text

_UNKNOWN = "This call was interrupted, so it is not known whether it took effect."
_NOT_RUN = "This call was not run, since it was not approved."


def history_from(events: list[Event], settings: Settings) -> list[ModelMessage]:
    results = {
        event["id"]: result_text(_result_in(event), settings)
        for event in events
        if event["type"] == "result"
    }
    approved = {
        event["id"] for event in events if event["type"] == "decision" and event["approved"]
    }
    history: list[ModelMessage] = []
    for event in events:
        match event:
            case {"type": "user", "text": str(text)}:
                history.append(ModelRequest([UserPromptPart(text)]))
            case {"type": "text", "text": str(text)}:
                history.append(ModelResponse([TextPart(text)]))
            case {"type": "start", "again": True} if history:
                if isinstance(history[-1], ModelResponse):
                    history.pop()
            case {"type": "call", "id": str(id), "name": str(name), "arguments": shown}:
                arguments = shown if isinstance(shown, dict) else {}
                history.append(ModelResponse([ToolCallPart(name, arguments, id)]))
                missing = _NOT_RUN if event.get("confirm") and id not in approved else _UNKNOWN
                history.append(ModelRequest([ToolReturnPart(name, results.get(id, missing), id)]))
    return history


def _result_in(event: Event) -> Envelope:
    """The page keeps only a file's name, type and size, so no content is looked for later."""
    kept = Envelope.from_dict(event["envelope"])
    data = without_contents(kept, lambda file: described(file) if "base64" in file else file)
    return Envelope(kept.ok, data, kept.error, {**kept.meta, "files": []})
