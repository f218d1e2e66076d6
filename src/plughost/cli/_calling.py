"""One call from the shell: the body of `call`, and of an operation's own command."""

import json
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from plughost._engine.base.files import working_folder
from plughost._engine.base.wording import clipped
from plughost._engine.model.request import PLAIN
from plughost.cli._common import Output, as_plugin_error, as_text, command, note, note_failure
from plughost.cli._exiting import Ending
from plughost.cli._load_log import LoadLog, load_log
from plughost.cli._offered import ending_of
from plughost.cli._progress import ProgressBar
from plughost.cli._windows import is_terminal
from plughost.contract._context import ConfirmationRequest, ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application

Pairs = Mapping[str, str | Sequence[str]]
_MOST_SHOWN = 2000


def args_option(overridden_by: str) -> Any:
    text = f"Arguments as a JSON object. {overridden_by} overrides them."
    return typer.Option("--args", metavar="JSON|@FILE|-", help=text)


def run_call(
    app: Application,
    ctx: Any,
    name: str,
    read_pairs: Callable[[], Pairs],
    *,
    source: str | None,
    path: Path | None,
    yes: bool,
    as_json: bool,
) -> None:
    """If `read_pairs` raises `PluginError`, the usage was wrong."""
    with ending_of(ctx) as ending, command(app) as output, load_log(app, [name]) as log:
        try:
            pairs = read_pairs()
        except PluginError as error:
            _print_answer(output, _never_made(name, error), as_json)
            raise typer.Exit(2) from None
        try:
            envelope = _call(app, path, name, pairs, source, yes, ending, log)
        except (PluginError, OSError) as error:
            envelope = _never_made(name, error)
        _print_answer(output, envelope, as_json)
        if envelope.error:
            log.printed += [envelope.error.message, envelope.error.hint]
            raise typer.Exit(1)


def _call(
    app: Application,
    path: Path | None,
    name: str,
    pairs: Pairs,
    source: str | None,
    confirmed: bool,
    ending: Ending,
    log: LoadLog,
) -> Envelope:
    from plughost.cli._call_arguments import gather_arguments
    from plughost.sdk._workbench import Workbench

    folder = working_folder()  # now, since a plugin may change it
    on_terminal = is_terminal(sys.stdin) and is_terminal(sys.stderr)
    with Workbench.open(path, app=app, confirm=_ask if on_terminal else None) as workbench:
        host = workbench._host
        ending.last_resort = host.record_unfinished_calls
        operation = workbench._loop.run(host.find(name))
        log.narrow(host)
        schema = operation.input_schema if operation else {}
        try:
            most_bytes = host.settings.limits.input_bytes
            arguments = gather_arguments(pairs, source, folder, schema, most_bytes)
        except PluginError as error:
            return host.refuse(name, error)
        try:
            with ProgressBar(host.secrets.mask) as bar:
                context = ExecutionContext(on_progress=bar.report)
                return workbench.invoke(name, arguments, context=context, confirmed=confirmed)
        except KeyboardInterrupt:
            if operation and not operation.read_only:
                note(f"Stopped. If {name!r} had started, check its effect before you run it again.")
            raise


def _ask(request: ConfirmationRequest) -> bool:
    arguments = clipped(json.dumps(request.arguments, ensure_ascii=False), _MOST_SHOWN)
    run = f"Let the plugin {request.caller} run" if request.caller else "Run"
    question = as_text(f"{run} {request.operation} with {arguments}? [y/N] ")
    print(question, end="", file=sys.stderr, flush=True)
    # This is a daemon thread. If Ctrl-C left it holding sys.stdin's lock, Python would abort.
    answer = os.read(sys.stdin.fileno(), 1024)
    if not answer and sys.platform == "win32":
        time.sleep(0.2)  # Ctrl-C ends the read there, a moment before the signal arrives
    return answer.strip().lower() in (b"y", b"yes")


def _never_made(name: str, error: PluginError | OSError) -> Envelope:
    """The answer when there is not even a host to refuse the call."""
    from plughost._engine.model.call import Call

    failure = as_plugin_error(error)
    return Call(name, PLAIN, None).failed(failure)


def _print_answer(output: Output, envelope: Envelope, as_json: bool) -> None:
    if as_json:
        output.json(envelope.to_dict())
        return
    if isinstance(envelope.data, str):
        output.line(envelope.data)
    elif envelope.data is not None:
        output.line(json.dumps(envelope.data, indent=2, ensure_ascii=False))
    for warning in envelope.meta["warnings"]:
        note(f"Warning: {warning}")
    if error := envelope.error:
        note_failure(f"Error ({error.code}): {error.message}", error.hint)
