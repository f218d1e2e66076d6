"""Text, cut into the terms that requests and operations are matched by."""

import re
import unicodedata
from typing import Any

_STOP_WORDS = frozenset(
    """
    a about above after again all also am an and any anyone anything are as at be because been
    before being below between both but by can cannot could d did do does doing don down during
    each few for from further had has have having he her here hers him his how i if in into is it
    its itself just let ll m may me might more most much must my myself no nor not now of off on
    once only or other our ours out over own re s same shall she should so some someone something
    such t than that the their theirs them then there these they this those through to too under
    until up us ve very was we were what when where which while who whom whose why will with would
    you your yours
    hello hey hi kindly please thank thanks want wants need needs like able
    das dem den der des die ein eine einen fur ich ist mit und von zu
    con de del el en la las los para por que un una y
    au avec dans du est et je le les pour une
    в и как на по с что
    """.split()  # noqa: SIM905
)
# Words that requests and descriptions use whatever their subject. No catalog is large enough to
# show how common they are.
FILLER = """
    allow ask assist available based best check current detail different find get give go good
    great help include information know latest look make many new one possible provide really
    recent regarding related see show specific suggest sure take tell thing today tool try use
    using various way well work
"""
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Indic vowel signs count as marks, not letters, but belong to their word.
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+|\d+")
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0652]")
_LANGUAGE_BY_SCRIPT = {
    "ARABIC": "arabic",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
}


def split_identifiers(text: str) -> str:
    return _CAMEL_JOINT.sub(" ", text).replace("_", " ")


class Analyzer:
    def __init__(self) -> None:
        self._stemmers: dict[str, Any] = {}

    def terms(self, text: str) -> list[str]:
        text = split_identifiers(text).casefold()
        if not text.isascii():
            text = unicodedata.normalize(
                "NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
            )
        terms = []
        for word in _WORD.findall(text):
            if word in _STOP_WORDS:
                continue
            if word.isascii():
                terms.append(self._stem(word, "english"))
            elif re.match(f"[{_UNSPACED}]", word):
                # These scripts have no spaces, so overlapping pairs stand in for words.
                terms += [word[i : i + 2] for i in range(max(len(word) - 1, 1))]
            else:
                script = unicodedata.name(word[0], "").partition(" ")[0]
                terms.append(self._stem(word, _LANGUAGE_BY_SCRIPT.get(script, "english")))
        return terms

    def _stem(self, word: str, language: str) -> str:
        if language not in self._stemmers:
            from Stemmer import Stemmer  # a private environment may lack it

            self._stemmers[language] = Stemmer(language)
        return str(self._stemmers[language].stemWord(word))
