"""Small pieces of the messages that people read."""

from collections.abc import Iterable

UNCHANGED = "Nothing was changed."
SETTINGS_UNCHANGED = "The settings were not changed."


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` is most likely a slip for, if any is close."""
    from difflib import get_close_matches

    by_folded = {_fold(candidate): candidate for candidate in candidates}
    matches = get_close_matches(_fold(word[:200]), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    match = nearest(word, candidates)
    return f"Did you mean {match!r}?" if match else ""


def listed(names: Iterable[object], most: int = 8) -> str:
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most} more characters)"


def one_line(text: str) -> str:
    """With line breaks, and the characters that cannot be seen, spelt out."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def encodable(text: str) -> str:
    """An undecodable file name holds surrogates, which JSON and terminals refuse."""
    return text.encode(errors="backslashreplace").decode()


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def _fold(name: str) -> str:
    return name.casefold().replace("-", "_")


def within_edits(one: str, other: str, edits: int) -> bool:
    """An edit adds, drops or changes a character, or swaps two neighbours."""
    if not edits or abs(len(one) - len(other)) > edits:
        return one == other
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    rests += [(one[2:], other[2:])] if one[:2] == other[1::-1] else []
    return any(within_edits(*rest, edits - 1) for rest in rests)
