"""Retrieval: the sections of a folder of Markdown pages, ranked by SQLite's FTS5."""

import re
import sqlite3
from pathlib import Path

from markdown_it import MarkdownIt

from plughost import PermissionType, PluginMetadata, RetrievalPlugin, SchemaProperty

MOST_WORDS = 64
SEARCH = """
    SELECT source, heading, content, -bm25(sections, 0, 3, 1) AS relevance
    FROM sections WHERE sections MATCH ? ORDER BY relevance DESC, rowid LIMIT ?
"""


class SearchDocs(RetrievalPlugin):
    METADATA = PluginMetadata(
        name="search_docs",
        version="1.0.0",
        author="plughost",
        description="Finds the sections of the documentation that mention a request's words.",
        permissions=[PermissionType.FILE_READ],
        input_schema=[
            # A question may quote code. It is only ever searched for, so it needs no screening.
            SchemaProperty("query", "string", "The request, in plain words.", screen=False),
            SchemaProperty("top_k", "integer", "How many sections.", required=False, default=20),
        ],
    )

    async def initialize(self):
        self._index = sqlite3.connect(":memory:")
        self._index.execute(
            "CREATE VIRTUAL TABLE sections USING "
            "fts5(source UNINDEXED, heading, content, tokenize='porter unicode61')"
        )
        folder = Path(self.config.custom["docs"])
        if not (pages := sorted(folder.rglob("*.md"))):
            raise FileNotFoundError(f"There are no .md pages in {folder}")
        for page in pages:
            source = page.relative_to(folder).as_posix()
            rows = [(source, heading, content) for heading, content in sections_of(page)]
            self._index.executemany("INSERT INTO sections VALUES (?, ?, ?)", rows)
        return True

    async def execute(self, input_data, context):
        if not (expression := any_word_of(input_data["query"])):
            return []
        most = max(input_data.get("top_k", 20), 0)
        rows = self._index.execute(SEARCH, (expression, most)).fetchall()
        return [
            {"source": source, "heading": heading, "content": content, "score": score / rows[0][3]}
            for source, heading, content, score in rows
        ]

    async def cleanup(self):
        self._index.close()


def any_word_of(request):
    """Quote each word, so that MATCH does not read NOT, NEAR or `heading:` as query syntax."""
    words = list(dict.fromkeys(re.findall(r"\w+", request)))[:MOST_WORDS]
    return " OR ".join(f'"{word}"' for word in words)


def sections_of(page):
    """Return each heading with its text. A `# comment` in a code block is not a heading."""
    text = page.read_text(encoding="utf-8-sig")
    tokens, lines = MarkdownIt().parse(text), text.split("\n")
    heading, start = page.stem, 0
    sections = []
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            sections.append((heading, lines[start : token.map[0]]))
            heading, start = tokens[position + 1].content, token.map[1]
    sections.append((heading, lines[start:]))
    return [(title, "\n".join(body).strip()) for title, body in sections if any(body)]
