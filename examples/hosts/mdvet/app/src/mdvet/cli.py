"""mdvet's own command, beside those that come with the host."""

import sys
from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer

from mdvet.application import app
from mdvet.files import Document
from mdvet.points import fix, lint
from plughost import Answer, PluginError, Workbench
from plughost.cli import build

cli = build(app)
cli.info.help = "Check Markdown files, with the plugins that you allow."


class Outcome(IntEnum):
    """The exit code is the worst of these."""

    CLEAN = 0
    FINDINGS = 1
    FAILED = 2


@cli.command()
def check(
    files: Annotated[list[Path], typer.Argument(help="Markdown files.")],
    mend: Annotated[bool, typer.Option("--fix", help="First mend what plugins can.")] = False,
) -> None:
    """Check Markdown files. Exits with 1 on a finding, and 2 if a check could not run."""
    try:
        with Workbench.open(app=app) as workbench:
            # A plugin that never loaded gives no answer, and must not look like one that passed.
            broken = [plugin for plugin in workbench.plugins() if plugin.broken]
            outcomes = [_fail(plugin.name, plugin.error, plugin.hint) for plugin in broken]
            if not workbench.extensions(lint).plugins:
                raise PluginError("No plugin checks anything.", "Run: mdvet plugins list")
            outcomes += [_check_file(workbench, path, mend) for path in files]
    except PluginError as error:
        outcomes = [_fail("mdvet", error.message, error.hint)]
    raise typer.Exit(max(outcomes))


def _check_file(workbench: Workbench, path: Path, mend: bool) -> Outcome:
    try:
        document = Document.read(path)
        outcome = _mend(workbench, document) if mend else Outcome.CLEAN
        text = Document.read(path).text if mend else document.text
    except PluginError as error:
        return _fail(str(path), error.message, error.hint)
    answers = workbench.extensions(lint).all(text, str(path))
    found = [(one.line, one.message, said.plugin) for said in answers for one in said.value or ()]
    for line, message, plugin in sorted(found):
        _say(f"{path}:{line}: {message} [{plugin}]")
    failures = [_plugin_failed(path, answer) for answer in answers if not answer.ok]
    return max(outcome, Outcome.FINDINGS if found else Outcome.CLEAN, *failures)


def _mend(workbench: Workbench, document: Document) -> Outcome:
    answer = workbench.extensions(fix).chain(document.text)
    if not answer.ok:
        return _plugin_failed(document.path, answer)
    if (text := answer.unwrap()) != document.text:
        document.save(text)
        _say(f"{document.path}: Fixed.")
    return Outcome.CLEAN


def _plugin_failed(path: Path, answer: Answer[object]) -> Outcome:
    error = answer.error
    assert error is not None
    return _fail(str(path), f"The plugin {answer.plugin!r} failed: {error.message}", error.hint)


def _fail(subject: str, *sentences: str | None) -> Outcome:
    _say(f"{subject}: {' '.join(filter(None, sentences))}", err=True)
    return Outcome.FAILED


def _say(line: str, *, err: bool = False) -> None:
    """Escape control characters, which could forge a line, and what the output cannot encode."""
    stream = sys.stderr if err else sys.stdout
    line = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in line)
    print(line.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)
