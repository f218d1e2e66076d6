"""Telling a key from ordinary text, in a command, a URL, a variable or a header.

Nothing declares which of a server's settings are secrets, so this is a guess from names and shapes.
"""

import re
from collections.abc import Iterator, Sequence

from plughost._engine.base.patterns import lazy_pattern
from plughost._engine.base.secrets import MASK

_SHORTEST = 6
# How the name of a secret ends, which leaves out KEYSPACE, TOKENIZER and AUTH_MODE.
_NAME = (
    r"(?:key|token|secret|pass(?:word|wd|phrase)|authorization|credentials?|cookie"
    r"|(?<![a-z])(?:auth|pass|pwd?|pat))[_\d]{0,3}"
)
_SCHEME = r"(?:(?:bearer|basic|token) +)?"
_NO_PATH = r"(?![/~.-])"
# Inside a longer text, nothing that a shell would act on, or a command could hide behind the mask.
_VALUE = rf"""{_NO_PATH}([^\s"'`$;|&(){{}}<>]+)"""
_IN_TEXT = [
    lazy_pattern(pattern, re.IGNORECASE)
    for pattern in (
        rf"""{_NAME}["']? ?[=:] ?["']?{_SCHEME}{_VALUE}""",
        rf"(?<!\S)--?[\w-]{{0,40}}{_NAME} {_SCHEME}{_VALUE}",
        r"://(?:[^\s/:@]*:(?!\d+/)(\S{1,200})|([^\s/:]{1,200}))@",
    )
]
_AFTER_A_FLAG = lazy_pattern(rf"(?is)--?[\w-]{{0,40}}{_NAME}[\0=]{_NO_PATH}([^\0]+)")
_PIECE = lazy_pattern(r"[\w.+-]{16,}")
_RANDOM = lazy_pattern(r"[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def masked_words(words: Sequence[str]) -> list[str]:
    """A command, or a URL as its only word, that is fit to show."""
    keys = sorted(set(_keys_in(words)), key=len, reverse=True)
    pattern = "|".join(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])" for key in keys)
    return [re.sub(pattern, MASK, word) if keys else word for word in words]


def secrets_in_words(words: Sequence[str]) -> list[str]:
    """Return the keys in a command. Short ones are left out, or they would mask common words."""
    return [key for key in _keys_in(words) if len(key) >= _SHORTEST]


def secrets_in_value(name: str, value: str) -> list[str]:
    """Return the keys in a variable or a header. A server may quote a token with no scheme."""
    is_secret = re.search(f"{_NAME}$", name, re.IGNORECASE) and not value.startswith(("/", "~"))
    whole = re.sub(f"^{_SCHEME}", "", value, flags=re.IGNORECASE) if is_secret else ""
    return [*([whole] if len(whole) >= _SHORTEST else ()), *secrets_in_words([value])]


def _keys_in(words: Sequence[str]) -> Iterator[str]:
    line = " ".join(words)
    matches = (found for pattern in _IN_TEXT for found in pattern.finditer(line))
    yield from (found[found.lastindex or 0] for found in matches)
    pairs = ("\0".join(words[index : index + 2]) for index in range(len(words)))
    yield from (found[1] for found in map(_AFTER_A_FLAG.match, pairs) if found)
    for word in words:
        if "://" in word or not re.search(r"[/\\]", word):  # a folder may have a random name
            yield from filter(_is_random, _PIECE.findall(word))


def _is_random(piece: str) -> bool:
    return any(not run.isalpha() and not run.isdigit() for run in _RANDOM.findall(piece))
