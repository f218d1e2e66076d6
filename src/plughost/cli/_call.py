"""`call`: one operation, from the shell."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from plughost._engine.base.files import working_folder
from plughost._engine.base.wording import clipped
from plughost._engine.model.request import PLAIN
from plughost.cli._common import (
    JsonFlag,
    OpenOption,
    Output,
    YesFlag,
    as_plugin_error,
    as_text,
    command,
    note,
    note_failure,
)
from plughost.cli._exiting import Ending, sure_to_exit
from plughost.cli._load_log import LoadLog, load_log
from plughost.cli._progress import ProgressBar
from plughost.cli._windows import is_terminal
from plughost.contract._context import ConfirmationRequest, ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application

_MOST_SHOWN = 2000


def add_commands(cli: typer.Typer, app: Application) -> None:
    @cli.command()
    def call(
        name: Annotated[str, typer.Argument(metavar="OP", help="The operation.")],
        words: Annotated[
            list[str] | None,
            typer.Argument(metavar="KEY=VALUE", help="Arguments, read by the input schema."),
        ] = None,
        source: Annotated[
            str | None,
            typer.Option(
                "--args",
                metavar="JSON|@FILE|-",
                help="Arguments as a JSON object. KEY=VALUE overrides them.",
            ),
        ] = None,
        path: OpenOption = None,
        yes: YesFlag = False,
        as_json: JsonFlag = False,
    ) -> None:
        """Call an operation, and print its result."""
        from plughost.cli._call_arguments import split_pairs

        with sure_to_exit() as ending, command(app) as output, load_log(app, [name]) as log:
            try:
                pairs = split_pairs(words or [])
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
    pairs: dict[str, str],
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
