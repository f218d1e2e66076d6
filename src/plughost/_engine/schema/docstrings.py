"""What a Google, NumPy or Sphinx docstring says of a function's parameters."""

import re
from collections.abc import Container
from typing import NamedTuple

from plughost._engine.base.wording import sentences

_TITLE = r"(?:Other |Keyword )?(?:Arg(?:ument)?|Param(?:eter)?)s"
_INDENTED_LINE = r"\n+[ \t].*"
_FIELD = rf":(?:param|parameter|arg|argument|key|keyword|type) .*(?:{_INDENTED_LINE})*"

# Each section is cut out here, and only then parsed. The parser's own summary of a whole
# docstring drops the sections that it does not know, and most docstrings need no parser at all.
_SECTION = (
    rf"(?im)^(?:{_TITLE}:[ \t]*(?P<GOOGLE>(?:{_INDENTED_LINE})+)"
    rf"|{_TITLE}[ \t]*\n-{{3,}}[ \t]*(?P<NUMPYDOC>(?:\n(?!\S.*\n-{{3,}}).*)+)"
    rf"|(?P<REST>{_FIELD}(?:\n+{_FIELD})*))\n*"
)
_MORE_THAN_A_NAME = re.compile(r"[{(,'\"]")
_HEADINGS = {"GOOGLE": "Summary.\n\nArgs:", "NUMPYDOC": "Summary.\n\nParameters\n----------"}


class Documentation(NamedTuple):
    description: str
    parameters: dict[str, str]


def read_docstring(text: str, taken: Container[str], untyped: Container[str]) -> Documentation:
    """The description is `text` without the sections that the schema now holds whole.

    A section stays unless each of its entries is `taken`, into the schema or out of sight. The
    type that an entry gives joins the description where it may say more than an annotation does.
    """
    parameters: dict[str, str] = {}
    if ":" not in text and "---" not in text:  # compiling the pattern takes milliseconds
        return Documentation(text, parameters)

    def take(section: re.Match[str]) -> str:
        entries = _entries(str(section.lastgroup), section[str(section.lastgroup)])
        for name, kind, description in entries:
            tells_more = name in untyped or not description or _MORE_THAN_A_NAME.search(kind)
            parameters[name] = sentences(description, f"({kind})" if kind and tells_more else "")
        return "" if entries and all(entry[0] in taken for entry in entries) else section[0]

    return Documentation(re.sub(_SECTION, take, text).strip(), parameters)


def _entries(style: str, body: str) -> list[tuple[str, str, str]]:
    """Each parameter's name, type and description."""
    from docstring_parser import DocstringStyle, ParseError, parse

    try:
        parsed = parse(_HEADINGS.get(style, "Summary.\n\n") + body, DocstringStyle[style])
    except ParseError:
        return []
    return [
        (name.strip("\\* "), entry.type_name or "", (entry.description or "").strip())
        for entry in parsed.params
        for name in entry.arg_name.split(",")
    ]
