import json
from typing import Any

from plughost._engine.model.files import without_contents
from plughost.contract._envelope import Envelope


def text_for_model(envelope: Envelope, most_chars: int) -> str:
    """An envelope as a model reads it: warnings first, then the data as JSON or the error.

    A file is its name, type and size. Past `most_chars` the end is cut, and a last line says so.
    """
    lines = [f"Warning: {warning}" for warning in envelope.meta.get("warnings", ())]
    data = without_contents(envelope)
    if (error := envelope.error) is None:
        lines.append(_as_json(data))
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


def _as_json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))
