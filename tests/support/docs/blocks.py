import json
import shlex
import tomllib
from dataclasses import dataclass

from markdown_it import MarkdownIt

PARSERS = {
    "toml": tomllib.loads,
    "json": json.loads,
    "jsonl": lambda text: [json.loads(line) for line in text.splitlines()],
}
ONLY_SHOWN = {"text", "csv", "ini", "mermaid", "nginx", "xml", "yaml", *PARSERS}
RUN = {"python", "sh", "sh fails", "sh server"}


class PageError(AssertionError):
    pass


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    kind: str
    title: str | None
    text: str

    def error(self, reason):
        return PageError(f"{self.page}:{self.line}: {reason}\n\nThe block:\n{self.text}")


def read_blocks(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [_block(page, token) for token in tokens if token.type in ("fence", "code_block")]


def _block(page, token):
    words = shlex.split(token.info)
    title = next((w.removeprefix("title=") for w in words if w.startswith("title=")), None)
    kind = " ".join(word for word in words if not word.startswith("title="))
    block = Block(page.name, token.map[0] + 1, kind, title, token.content)
    if kind not in RUN | ONLY_SHOWN:
        known = ", ".join(sorted(RUN | ONLY_SHOWN))
        raise block.error(f"the fence {kind!r} is unknown, so nothing would test it. Use: {known}.")
    try:
        PARSERS.get(kind, str)(block.text)
    except ValueError as error:
        raise block.error(f"it is not valid {kind}: {error}") from None
    return block
