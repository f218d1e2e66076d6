"""An MkDocs hook that renders the fences `sh fails` and `sh server` as plain `sh`.

The second word is for the tests that run each page. Markdown would not take such a line as a fence.
"""

import re

_FENCE = re.compile(r"^( *`{3,}sh) (?:fails|server)\b", re.MULTILINE)


def on_page_markdown(markdown, **_):
    return _FENCE.sub(r"\1", markdown)
