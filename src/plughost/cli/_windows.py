"""What the command line must make up for on Windows."""

import io
import json
import os
import re
import sys
from typing import IO, Any

if sys.platform == "win32":
    from plughost._engine.base.windows import is_console

_LIST_OR_OBJECT = re.compile(r"""(?:[\w.-]+=)?'?(\[[^"']*\]|\{[^"':]+:[^"']*)'?""")


def use_utf8_output() -> None:
    """Write UTF-8, since the code page that a pipe or a file gets lacks most characters."""
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.__stdout__, sys.__stderr__):
            if isinstance(stream, io.TextIOWrapper) and stream.encoding != "utf-8":
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def is_terminal(stream: IO[Any] | None) -> bool:
    """Whether this is a terminal. On Windows, `isatty` is also true of NUL, which scripts use."""
    if stream is None or not stream.isatty():
        return False
    if sys.platform == "win32":
        return is_console(stream.fileno())
    return True


def lost_quotes_advice() -> str | None:
    """Return advice for a failed command, if its shell may have removed the quotes from JSON."""
    if sys.platform == "win32" and any(map(_lacks_quotes, sys.argv[1:])):
        return (
            "If you typed JSON, its double quotes did not arrive: cmd.exe and Windows PowerShell 5 "
            'remove them. There, write each as \\", or give the JSON in a file or through a pipe.'
        )
    return None


def _lacks_quotes(word: str) -> bool:
    try:
        if found := _LIST_OR_OBJECT.fullmatch(word):
            json.loads(found[1])
    except (ValueError, RecursionError):
        return True
    return False
