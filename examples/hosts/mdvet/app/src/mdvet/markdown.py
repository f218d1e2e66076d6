"""One reading of Markdown, for the application and all its plugins."""

import re
from collections import Counter
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARSER = MarkdownIt("commonmark").enable("table")
_FRONT_MATTER = re.compile(r"\A--- *\n(\S.*?\n)--- *$", re.DOTALL | re.MULTILINE)
_HTML_ANCHOR = re.compile(r"""\s(?:id|name)=["']?([^"'\s>]+)""")


def parse(text: str) -> list[Token]:
    """Return markdown-it's tokens. Front matter comes as a fenced block of YAML."""
    return _PARSER.parse(_FRONT_MATTER.sub(r"~~~~~~~~yaml\n\1~~~~~~~~", text))


def anchors(text: str) -> list[str]:
    """Return what may follow `#` in a link to this text, in lower case and GitHub's style."""
    found = [name.lower() for name in _HTML_ANCHOR.findall(text)]
    seen: Counter[str] = Counter()
    for opening, heading in pairwise(parse(text)):
        if opening.type == "heading_open":
            parts = (one for one in heading.children or () if one.type in ("text", "code_inline"))
            title = "".join(part.content for part in parts)
            slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            found.append(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found
