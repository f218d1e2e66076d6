"""Commands for a person to paste: into PowerShell on Windows, and into sh elsewhere."""

import shlex
import sys
from collections.abc import Iterable

from plughost._engine.base.patterns import lazy_pattern
from plughost._engine.base.toml_keys import quoted

IS_POWERSHELL = sys.platform == "win32"

# PowerShell splits a word that starts with a dash at a dot or a colon.
_BARE = lazy_pattern(r"[A-Za-z0-9_./][A-Za-z0-9_./:=+-]*|-[A-Za-z0-9-]*")
# It takes typographic quotes for the plain ones.
_SPECIAL_IN_DOUBLE_QUOTES = lazy_pattern('[$`"“”„]')
_SINGLE_QUOTE = lazy_pattern("['‘’‚‛]")


def command_line(words: Iterable[str]) -> str:
    """Windows PowerShell 5.1 drops a double quote inside a word, so give it none."""
    return " ".join(map(_for_powershell if IS_POWERSHELL else shlex.quote, words))


def toml_argument(value: object) -> str:
    """Text, or a list or a table of it, in the quotes that this shell passes on with least ado."""
    if isinstance(value, list):
        return f"[{', '.join(map(toml_argument, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {toml_argument(one)}' for key, one in value.items())} }}"
    return quoted(str(value), single_quotes=IS_POWERSHELL)


def _for_powershell(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    if not _SPECIAL_IN_DOUBLE_QUOTES.search(word):
        return f'"{word}"'  # which cmd.exe understands too
    return "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", word) + "'"
