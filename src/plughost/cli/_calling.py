"""One call from the shell: the body of `call`, and of an operation's own command."""

import json
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from plughost._engine.base.files import working_folder
from plughost._engine.base.wording import clipped
from plughost._engine.model.request import PLAIN
from plughost.cli._common import as_plugin_error, as_text, command, note
from plughost.cli._load_log import load_log
from plughost.cli._offered import ending_of
from plughost.cli._progress import ProgressBar
from plughost.cli._windows import is_terminal
from plughost.contract._context import ConfirmationRequest, ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost._engine.model.operation import Operation
    from plughost._engine.model.registry import Registry
    from plughost.cli._answers import Answers
    from plughost.sdk._workbench import Workbench

Pairs = Mapping[str, str | Sequence[str]]
_MOST_SHOWN = 2000


@dataclass(frozen=True)
class CallFlags:
    source: str | None
    path: Path | None
    yes: bool
    as_json: bool
    save: Path | None = None
    stream: bool = False
    prints_items: bool = False
    """Print a generator's items as they come, and not as one list."""
    how_to_save: str = "add --save FOLDER."


def args_option(overridden_by: str) -> Any:
    text = (
        "The arguments as a JSON object: inline, in @FILE, or - for standard input. "
        f"{overridden_by} overrides the same key."
    )
    return typer.Option("--args", metavar="JSON|@FILE|-", help=text)


def run_call(
    app: Application, ctx: Any, name: str, read_pairs: Callable[[], Pairs], flags: CallFlags
) -> None:
    """Make the call and print its result. A `PluginError` from `read_pairs` is wrong usage."""
    from plughost.cli._answers import Answers

    with ending_of(ctx) as ending, command(app) as output, load_log(app, [name]) as log:
        answers = Answers(output, flags.as_json, flags.stream, flags.how_to_save)
        try:
            pairs = read_pairs()
        except PluginError as error:
            answers.print(_never_made(name, error))
            raise typer.Exit(2) from None
        with ExitStack() as stack:
            try:
                folder = working_folder()  # before a plugin can change it
                answers.save_in(flags.save)
                workbench = stack.enter_context(_opened(app, flags.path))
                ending.last_resort = workbench._host.record_unfinished_calls
                operation = workbench._loop.run(workbench._host.find(name))
            except (PluginError, OSError) as error:
                answers.print(_never_made(name, error))
            else:
                log.narrow(workbench._host)
                _call(workbench, name, operation, pairs, folder, flags, answers)
            finally:
                if failure := answers.failure:
                    log.printed += [failure.message, failure.hint]
        if failure:
            raise typer.Exit(1)


def _opened(app: Application, path: Path | None) -> "Workbench":
    from plughost.sdk._workbench import Workbench

    def ask(request: ConfirmationRequest) -> bool:
        return _ask(request, workbench._host.registry)

    on_terminal = is_terminal(sys.stdin) and is_terminal(sys.stderr)
    workbench = Workbench.open(path, app=app, confirm=ask if on_terminal else None)
    return workbench


def _call(
    workbench: "Workbench",
    name: str,
    operation: "Operation | None",
    pairs: Pairs,
    folder: Path,
    flags: CallFlags,
    answers: "Answers",
) -> None:
    from plughost.cli._call_arguments import gather_arguments

    host, schema = workbench._host, operation.input_schema if operation else {}
    try:
        most_bytes = host.settings.limits.input_bytes
        arguments = gather_arguments(pairs, flags.source, folder, schema, most_bytes)
    except PluginError as error:
        answers.print(host.refuse(name, error))
        return
    streams = operation is not None and operation.streams
    prints_items = streams and (flags.stream or flags.prints_items)
    # A generator's bar is useless in a log, and on a terminal it would cover the items.
    has_bar = not streams or (
        is_terminal(sys.stderr) and not (prints_items and is_terminal(answers.output.stream))
    )
    try:
        with ProgressBar(host.secrets.mask, transient=streams) as bar:
            context = ExecutionContext(on_progress=bar.report if has_bar else None)
            if prints_items:
                items = workbench.stream(name, arguments, context=context, confirmed=flags.yes)
                # This thread is not the host's, so a slow reader holds back only the generator.
                with closing(items):
                    for item in items:
                        answers.print(item)
                return
            envelope = workbench.invoke(name, arguments, context=context, confirmed=flags.yes)
    except KeyboardInterrupt:
        if operation and not operation.read_only:
            note(f"Stopped. If {name!r} had started, check its effect before you run it again.")
        raise
    answers.print(envelope)


def _ask(request: ConfirmationRequest, registry: "Registry") -> bool:
    from plughost._engine.model.files import shown_arguments

    shown = request.arguments
    with suppress(AttributeError, TypeError):  # a worker can send any JSON as a schema
        shown = shown_arguments(registry, request.operation, shown)
    arguments = clipped(json.dumps(shown, ensure_ascii=False), _MOST_SHOWN)
    run = f"Let the plugin {request.caller} run" if request.caller else "Run"
    question = as_text(f"{run} {request.operation} with {arguments}? [y/N] ")
    print(question, end="", file=sys.stderr, flush=True)
    # This is a daemon thread. If Ctrl-C left it holding sys.stdin's lock, Python would abort.
    answer = os.read(sys.stdin.fileno(), 1024)
    if not answer and sys.platform == "win32":
        time.sleep(0.2)  # Ctrl-C ends the read there, a moment before the signal arrives
    return answer.strip().lower() in (b"y", b"yes")


def _never_made(name: str, error: PluginError | OSError) -> Envelope:
    """Return the envelope for a call that failed before there was a host to refuse it."""
    from plughost._engine.model.call import Call

    return Call(name, PLAIN, None).failed(as_plugin_error(error))
