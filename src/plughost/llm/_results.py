"""The text that a model reads as the result of a call."""

import json
from typing import Any

from plughost._engine.model.files import without_contents
from plughost._engine.model.settings import Settings
from plughost.contract._envelope import Envelope


def is_servers_text(envelope: Envelope, settings: Settings) -> bool:
    """Whether the data holds text that an MCP server wrote for a model, which JSON would escape."""
    if not settings.plugin(envelope.meta.get("plugin") or "").mcp:
        return False
    return any(isinstance(piece, str) and piece.strip() for piece in _pieces(envelope.data))


def result_text(envelope: Envelope, settings: Settings) -> str:
    """Write the warnings, and then either the data as JSON or the error.

    A file appears as its name, type and size. Text over `limits.model_chars` is cut at the end.
    """
    lines = [f"Warning: {warning}" for warning in envelope.meta.get("warnings", ())]
    data = without_contents(envelope)
    if (error := envelope.error) is None:
        if is_servers_text(envelope, settings):
            lines += [one if isinstance(one, str) else compact_json(one) for one in _pieces(data)]
        else:
            lines.append(compact_json(data))
    else:
        lines.append(f"Error ({error.code}): {error.message}")
        if error.hint:
            lines.append(f"Hint: {error.hint}")
        if data is not None:
            lines.append(f"Data: {compact_json(data)}")
    text, most_chars = "\n".join(lines), settings.limits.model_chars
    if len(text) <= most_chars:
        return text
    notice = f"\n[Shortened from {len(text)} characters. Ask for less at a time.]"
    return text[: max(0, most_chars - len(notice))] + notice


def _pieces(data: Any) -> list[Any]:
    return data if isinstance(data, list) else [data]


def compact_json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))
