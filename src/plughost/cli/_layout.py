"""Tables and lists for people.

They are plain text and never wrapped, so nothing in them is taken for markup and a command in a
hint can be pasted.
"""

from collections.abc import Iterable, Mapping, Sequence

from plughost.cli._common import Output, as_text


def print_table(output: Output, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[heading.upper() for heading in headings], *([*map(_cell, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        output.line("  ".join(map(str.ljust, line, widths)).rstrip())


def print_fields(output: Output, title: str, fields: Mapping[str, object]) -> None:
    """Print a title and labelled values. Each list item gets a line; empty values are left out."""
    shown = {label: value for label, value in fields.items() if value}
    width = max(map(len, shown), default=0)
    output.line(title)
    for label, value in shown.items():
        text = "\n".join(value) if isinstance(value, list) else str(value)
        for number, line in enumerate(text.split("\n")):
            output.line(f"  {'' if number else label:{width}}  {line}".rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _cell(value: object) -> str:
    return as_text(" ".join(str("" if value is None else value).split())) or "-"
