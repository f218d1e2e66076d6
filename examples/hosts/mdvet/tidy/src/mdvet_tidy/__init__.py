"""Finds and removes stray whitespace. It is quick, and runs in mdvet's own process."""

from collections.abc import Iterator

from mdvet import Finding, fix, lint, parse

from plughost import PluginAPI, PluginManifest

manifest = PluginManifest(
    name="tidy", version="1.0.0", description="Finds and removes stray whitespace."
)


def register(api: PluginAPI) -> None:
    @api.registry.implements(lint)
    def find(text: str) -> list[Finding]:
        findings = [Finding(line=row + 1, message="Trailing whitespace.") for row in _untidy(text)]
        if text and not text.endswith("\n"):
            findings.append(Finding(line=text.count("\n") + 1, message="No newline at the end."))
        return findings

    @api.registry.implements(fix)
    def mend(text: str) -> str:
        lines = text.split("\n")
        for row in _untidy(text):
            lines[row] = lines[row].rstrip(" \t")
        return "\n".join([*lines, ""] if lines[-1] else lines)


def _untidy(text: str) -> Iterator[int]:
    """Yield the rows, from 0, that end in whitespace which means nothing."""
    verbatim: set[int] = set()
    continued: set[int] = set()
    for token in parse(text):
        start, end = token.map or (0, 0)
        if token.type in ("fence", "code_block", "html_block"):
            verbatim.update(range(start, end))
        elif token.type == "inline":
            continued.update(range(start, end - 1))
    for row, line in enumerate(text.split("\n")):
        # Inside a paragraph two spaces are a line break, and so is a backslash once it comes last.
        matters = row in continued and (line.endswith("  ") or line.rstrip().endswith("\\"))
        if line.endswith((" ", "\t")) and row not in verbatim and not matters:
            yield row
