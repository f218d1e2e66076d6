"""Detects input that looks like a command to a model, a browser or a shell."""

from plughost._engine.base.patterns import lazy_pattern
from plughost._engine.base.untrusted import INSTRUCTIONS

_SHORTEST_MATCH = len("../")
# Each key is text that its pattern needs, so most input never reaches a regular expression.
_CODE = {
    "script": r"<script\b|javascript:(?=\S)",
    "onerror": r"onerror\s{0,8}=",
    ";": r";\s{0,8}(?:rm\s+[-/~*.]|wget\s+(?:-|\S{0,200}[./:])|curl\s+-o\b)",
    "-e": r"\bnc\s+-e\b",
    "..": r"\.\.[/\\](?:\.\.[/\\]|(?:etc|proc|root|windows|\.ssh)\b)",
    "%2e": r"%2e%2e(?:%2f|%5c|[/\\])",
}
_MENTIONS = {
    "act": r"\bact\s+as\s+if\b",
    "prompt": r"system\s*prompt",
    "jailbreak": r"jailbreak",
    "mode": r"\bdan\s+mode",
    "script": r"<script|javascript:",
    ";": r";\s{0,8}(?:rm|wget)\b",
    "..": r"\.\.[/\\]",
    "%2e": r"%2e%2e",
}
_COMMAND_SHAPED = INSTRUCTIONS + [(piece, lazy_pattern(text)) for piece, text in _CODE.items()]
_ANYTHING_LISTED = _COMMAND_SHAPED + [
    (piece, lazy_pattern(text)) for piece, text in _MENTIONS.items()
]


def is_injection(text: str, mentions: bool) -> bool:
    """Return whether the text looks like a command or, with `mentions`, only mentions one."""
    if len(text) < _SHORTEST_MATCH:
        return False
    text = text.lower()
    for piece, pattern in _ANYTHING_LISTED if mentions else _COMMAND_SHAPED:
        if piece in text and pattern.search(text):
            return True
    return False
