"""The header section of a STEP file (ISO 10303-21), which is the format of .ifc files."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

Value: TypeAlias = "str | list[Value] | None"

_MOST_NESTING = 16
_TOKEN = re.compile(
    r"""
      (?P<skip>   \s+ | /\*.*?\*/ )
    | (?P<string> '(?: \\\\ | \\S\\' | '' | [^'] )*+' )
    | (?P<word>   [\w!+.-]+ )
    | (?P<mark>   . )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r"""
      (?P<doubled> '' | \\\\ )
    | \\P(?P<page>[A-I])\\
    | \\S\\(?P<shifted>[ -~])
    | \\X\\(?P<byte>[0-9A-Fa-f]{2})
    | \\X(?P<width>[24])\\(?P<wide>[0-9A-Fa-f]*)\\X0\\
    """,
    re.VERBOSE,
)


class StepError(ValueError):
    """The text is not a STEP header."""


class _Token(NamedTuple):
    kind: str | None
    text: str
    offset: int


def header_entities(text: str) -> dict[str, list[Value]]:
    """The parameters of each entity in the header, by the entity's name."""
    parser = _Parser(text)
    parser.expect("ISO-10303-21", ";", "HEADER", ";")
    entities = {}
    while not parser.accept("ENDSEC"):
        name = parser.word()
        parser.expect("(")
        entities[name] = parser.rest_of_list(depth=1)
        parser.expect(";")
    return entities


def decoded(literal: str) -> str:
    """The text that a string stands for. `literal` is what lies between its quotes."""
    page = "iso8859-1"

    def replace(escape: re.Match[str]) -> str:
        nonlocal page
        if escape["doubled"]:
            return escape["doubled"][0]
        if escape["page"]:
            page = f"iso8859-{ord(escape['page']) - ord('A') + 1}"
            return ""
        if escape["shifted"]:
            return bytes([ord(escape["shifted"]) + 128]).decode(page)
        if escape["byte"]:
            return chr(int(escape["byte"], 16))
        encoding = "utf-16-be" if escape["width"] == "2" else "utf-32-be"
        return bytes.fromhex(escape["wide"]).decode(encoding)

    # Exporters wrap long lines anywhere, even inside an escape, and the break means nothing.
    text = _ESCAPE.sub(replace, re.sub("[\r\n]", "", literal))
    text.encode()  # raises for bytes that were not UTF-8
    return text


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _tokens(text)
        self._token = next(self._tokens)

    def accept(self, text: str) -> bool:
        if found := self._token.text.upper() == text:
            self._advance()
        return found

    def expect(self, *texts: str) -> None:
        for text in texts:
            if not self.accept(text):
                raise self._wanted(repr(text))

    def word(self) -> str:
        if self._token.kind != "word":
            raise self._wanted("a name or a value")
        return self._advance().upper()

    def rest_of_list(self, depth: int) -> list[Value]:
        if depth > _MOST_NESTING:
            raise self._fault(f"lists are nested more than {_MOST_NESTING} deep")
        values: list[Value] = []
        while not self.accept(")"):
            if values:
                self.expect(",")
            values.append(self._value(depth))
        return values

    def _value(self, depth: int) -> Value:
        if self.accept("("):
            return self.rest_of_list(depth + 1)
        if self.accept("$") or self.accept("*"):
            return None
        if self._token.kind != "string":
            return self.word()
        try:
            text = decoded(self._token.text[1:-1])
        except ValueError:
            raise self._fault("a string has a broken escape, or is not UTF-8") from None
        self._advance()
        return text

    def _advance(self) -> str:
        passed, self._token = self._token, next(self._tokens)
        return passed.text

    def _wanted(self, what: str) -> StepError:
        found = ascii(self._token.text[:30]) if self._token.text else "no more text"
        return self._fault(f"expected {what}, but found {found}")

    def _fault(self, problem: str) -> StepError:
        line = self._text.count("\n", 0, self._token.offset) + 1
        return StepError(f"line {line}: {problem}")


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        if match.lastgroup != "skip":
            yield _Token(match.lastgroup, match[0], match.start())
    yield _Token(None, "", len(text))
