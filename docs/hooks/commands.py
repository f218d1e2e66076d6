"""An mkdocs hook that writes the command reference from the real program's help."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import typer

from plughost.cli import build

MARKER = "<!-- commands -->"
_MARKUP = re.compile(r"[\\`*_\[\]{}<>|&#~]|^[-+](?= )|(?<=\d)\.(?= )")


def on_page_markdown(markdown: str, **context: Any) -> str:
    return markdown.replace(MARKER, reference()) if MARKER in markdown else markdown


def reference() -> str:
    """Return a section of Markdown for each command, in the order of `--help`."""
    program = typer.main.get_command(build())
    return "\n\n".join(_sections(typer.Context(program, info_name="plughost"), []))


def _sections(context: Any, words: list[str]) -> Iterator[str]:
    command = context.command
    yield f"{'#' * max(2, len(words) + 1)} {' '.join(words) or context.info_name}"
    yield _block(" ".join([context.command_path, *command.collect_usage_pieces(context)]))
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        is_example = paragraph.startswith(" ")
        yield _block(textwrap.dedent(paragraph)) if is_example else escaped(paragraph)
    for kind in ("argument", "option"):
        if rows := [_row(one) for one in command.params if one.param_type_name == kind]:
            yield "\n".join([f"| {kind.title()} | Meaning |", "|---|---|", *rows])
    # `list_commands` would add the commands of whichever plugins this machine allows.
    for name, inner in getattr(command, "commands", {}).items():
        yield from _sections(typer.Context(inner, context, info_name=name), [*words, name])


def _row(parameter: Any) -> str:
    spelling, text = parameter.metavar, parameter.help
    if parameter.param_type_name == "option":
        spelling = ", ".join([*parameter.opts, *parameter.secondary_opts])
        if not parameter.is_flag:
            spelling += f" {parameter.metavar}"
        if parameter.required:
            text += " Required."
        elif not parameter.is_flag and parameter.default is not None:
            text += f" The default is {parameter.default}."
    # Markdown's own code spans cannot hold the | of a placeholder inside a table.
    return f'| <code style="white-space: nowrap">{escaped(spelling)}</code> | {escaped(text)} |'


def _block(text: str) -> str:
    return f"```text\n{text}\n```"


def escaped(text: str) -> str:
    """Return the text on one line, with nothing in it that Markdown or HTML would interpret."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
