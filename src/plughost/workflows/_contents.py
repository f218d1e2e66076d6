"""Keeps the contents of files out of a report."""

from typing import Any

from plughost._engine.model.files import described, without_contents
from plughost.contract._envelope import Envelope

# Shorter content could appear in any text by chance.
_SHORTEST_CONTENT = 16


class FileRedactor:
    """Knows a run's files by identity, which works because expressions never copy a value."""

    def __init__(self) -> None:
        self._files: dict[int, dict[str, Any]] = {}

    def readable(self, envelope: Envelope) -> Any:
        """Return the data as `expect` and `show` see it, where each file also has its size."""

        def sized(file: dict[str, str]) -> dict[str, Any]:
            whole = file | described(file)
            self._files[id(whole)] = whole
            return whole

        return without_contents(envelope, sized)

    def redact(self, value: Any) -> Any:
        """Return a value or a message with each file reduced to its name, type and size."""
        if not self._files:
            return value
        if id(value) in self._files:
            return described(value)
        if isinstance(value, dict):
            return {key: self.redact(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.redact(member) for member in value]
        if isinstance(value, str) and len(value) >= _SHORTEST_CONTENT:
            for file in self._files.values():
                if len(file["base64"]) >= _SHORTEST_CONTENT:
                    value = value.replace(file["base64"], "…")
        return value
