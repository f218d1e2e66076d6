import json
from typing import Any

from plughost._engine.model.files import without_contents
from plughost._engine.model.settings import Settings
from plughost.contract._envelope import Envelope


def result_text(envelope: Envelope, settings: Settings) -> str:
    as_written = is_servers_text(envelope, settings)
    return text_for_model(envelope, settings.limits.model_chars, as_written=as_written)


def is_servers_text(envelope: Envelope, settings: Settings) -> bool:
    """Whether the data holds text that an MCP server wrote for a model, which JSON would escape."""
    if not settings.plugin(envelope.meta.get("plugin") or "").mcp:
        return False
    return any(isinstance(piece, str) and piece.strip() for piece in _pieces(envelope.data))


def text_for_model(envelope: Envelope, most_chars: int, *, as_written: bool = False) -> str:
    """An envelope as a model reads it: warnings first, then the data as JSON or the error.

    A file is its name, type and size. Past `most_chars` the end is cut, and a last line says so.
    """
    lines = [f"Warning: {warning}" for warning in envelope.meta.get("warnings", ())]
    data = without_contents(envelope)
    if (error := envelope.error) is None:
        pieces = _pieces(data) if as_written else [data]
        lines += [one if as_written and isinstance(one, str) else _as_json(one) for one in pieces]
    else:
        lines.append(f"Error ({error.code}): {error.message}")
        if error.hint:
            lines.append(f"Hint: {error.hint}")
        if data is not None:
            lines.append(f"Data: {_as_json(data)}")
    text = "\n".join(lines)
    if len(text) <= most_chars:
        return text
    notice = f"\n[Shortened from {len(text)} characters. Ask for less at a time.]"
    return text[: max(0, most_chars - len(notice))] + notice


def _pieces(data: Any) -> list[Any]:
    return data if isinstance(data, list) else [data]


def _as_json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))
