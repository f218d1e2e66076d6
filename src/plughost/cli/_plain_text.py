"""Keeping a plugin's text as text in Typer's help pages and in shell completion."""

import re
from typing import Any

from typer.core import HAS_RICH, MarkupMode

from plughost.cli._common import as_text

SHELL_WORD = re.compile(r"\w[\w.+/-]{0,63}")
"""A word that no shell splits or expands."""

_NOT_FOR_SHELLS = re.compile(r"[^\w .,+/-]")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_RESET = "\x1b[0m"


def markup_of(command: Any) -> MarkupMode:
    mode: MarkupMode = command.rich_markup_mode if HAS_RICH else None
    return mode


def for_help(text: str, markup: MarkupMode) -> str:
    text = as_text(text.replace("\r\n", "\n")).strip()
    if markup == "markdown":
        return _PUNCTUATION.sub(r"\\\g<0>", text)
    if markup == "rich" and text:
        # Typer reads neither tags nor :emoji: in a paragraph that has a colour code, and prints
        # no such code. Rich's own `escape` lets emoji through, and loses some backslashes.
        return "\n\n".join(_RESET + paragraph for paragraph in text.split("\n\n"))
    return text


def for_shell(text: str) -> str:
    """Make a completion's description harmless: Typer reads it as markup, and Zsh evaluates it."""
    return gist(_NOT_FOR_SHELLS.sub(" ", gist(text).replace("'", "")), 60)


def gist(text: str, most: int = 200) -> str:
    """The first paragraph, on one line."""
    line = " ".join(text.strip().partition("\n\n")[0].split())
    return line if len(line) <= most else f"{line[: most - 3]}..."
