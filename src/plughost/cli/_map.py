"""`map`: call an operation for each row of a file."""

import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import perf_counter
from types import FrameType
from typing import TYPE_CHECKING, Annotated

import typer

from plughost._engine.base.files import working_folder
from plughost._engine.base.signals import STOP_SIGNALS, signal_this_process
from plughost.cli._common import JsonFlag, OpenOption, SaveOption, YesFlag, command, note
from plughost.cli._crash_dumps import brief_crash_dumps
from plughost.cli._exiting import Ending, handling, sure_to_exit
from plughost.cli._layout import counted
from plughost.cli._load_log import load_log
from plughost.cli._windows import is_terminal
from plughost.contract._errors import ErrorCode, PluginError
from plughost.contract._paths import expand_home
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost._batches.output_file import OutputFile, Target
    from plughost._batches.retries import Retry
    from plughost.sdk._file_batch import FileBatch

_WAIT_AFTER_SIGNAL_SECONDS = 3


def add_commands(cli: typer.Typer, app: Application) -> None:
    @cli.command("map")
    def map_rows(
        operation: Annotated[str, typer.Argument(metavar="OP", help="The operation to call.")],
        source: Annotated[
            str,
            typer.Argument(
                metavar="IN",
                help="The rows, as JSON Lines, a JSON array, CSV or TSV. Use - for standard input.",
            ),
        ],
        out: Annotated[
            Path,
            typer.Option(
                metavar="OUT.jsonl",
                help="Write the results here, one JSON envelope per line, in the order of the "
                "rows.",
            ),
        ],
        words: Annotated[
            list[str] | None,
            typer.Option(
                "--set",
                metavar="KEY=VALUE",
                help="Give every row this argument, overriding its own. May be repeated.",
            ),
        ] = None,
        keep: Annotated[
            list[str] | None,
            typer.Option(
                metavar="KEY",
                help="Copy this key or column to the result's meta.kept instead of passing it "
                "to the operation. May be repeated.",
            ),
        ] = None,
        save: SaveOption = None,
        workers: Annotated[
            int | None,
            typer.Option(min=1, metavar="N", help="Run the rows in this many local processes."),
        ] = None,
        scheduler: Annotated[
            str | None,
            typer.Option(
                metavar="ADDRESS", help="Run the rows on the Dask cluster at this address."
            ),
        ] = None,
        concurrency: Annotated[
            int | None,
            typer.Option(
                min=1,
                metavar="N",
                help="How many rows may run at once in each process. The default is 16, or the "
                "plugin's max_workers if that is more. For an MCP server's tool that is not "
                "read-only, it is 1.",
            ),
        ] = None,
        document: OpenOption = None,
        open_field: Annotated[
            str | None,
            typer.Option(
                metavar="KEY",
                help="Open the file that this key or column names as each row's document.",
            ),
        ] = None,
        resume: Annotated[
            bool, typer.Option("--resume", help="Continue a batch that was interrupted.")
        ] = False,
        retry_failed: Annotated[
            bool,
            typer.Option(
                "--retry-failed",
                help="Continue the batch, and run its failed rows again where that is safe.",
            ),
        ] = False,
        overwrite: Annotated[
            bool, typer.Option("--overwrite", help="Replace the output file if it exists.")
        ] = False,
        yes: YesFlag = False,
        as_json: JsonFlag = False,
    ) -> None:
        """Call an operation once for each row of a file.

        Each row holds the arguments of one call. A row that fails does not stop the
        others, but makes the exit code 1.

        --workers and --scheduler need the cluster extra. They accept only read-only
        or idempotent operations, since Dask may run a row twice.
        """
        from plughost._batches.input_file import open_input
        from plughost._batches.output_file import Target
        from plughost._batches.save_folder import SaveFolder
        from plughost.cli._call_arguments import split_pairs, with_files_read
        from plughost.sdk._file_batch import FileBatch
        from plughost.sdk._workbench import Workbench

        if workers and scheduler:
            raise typer.BadParameter("Give --workers or --scheduler, not both.")
        if str(out) == "-":
            raise typer.BadParameter("It must be a file, to be resumable.", param_hint="--out")
        if overwrite and (resume or retry_failed):
            flag = "--resume" if resume else "--retry-failed"
            raise typer.BadParameter(f"Give {flag} or --overwrite, not both.")
        try:
            pairs = split_pairs(words or [], "--set")
        except PluginError as error:
            raise typer.BadParameter(str(error)) from None
        if workers:
            # The user did not start this cluster, and its real failures come back as errors.
            dask_log = logging.getLogger("distributed")
            dask_log.propagate = False
            dask_log.addHandler(logging.NullHandler())
        with (
            sure_to_exit() as ending,
            command(app, as_json=as_json) as output,
            load_log(app, [operation]) as log,
            ExitStack() as stack,
        ):
            # Paths are resolved first, since a plugin may change the working folder.
            folder = working_folder()
            if out.suffix.lower() in (".csv", ".tsv", ".xlsx"):
                note(f"Warning: {out} will hold JSON Lines, whatever its name.")
            rows = stack.enter_context(open_input(source))
            path, files = folder / expand_home(out), SaveFolder(save) if save else None
            target = Target(str(out), path, resume, retry_failed, overwrite, files)
            workbench = stack.enter_context(Workbench.open(document, app=app))
            ending.last_resort = workbench._host.record_unfinished_calls
            log.narrow(workbench._host)
            found = workbench._loop.run(workbench._host.find(operation)) if pairs else None
            if found and found.takes_files:
                most_bytes = workbench._host.settings.limits.input_bytes
                pairs = with_files_read(pairs, found.input_schema, folder, most_bytes)
            batch = FileBatch(
                workbench,
                operation,
                rows,
                target,
                pairs,
                keep or [],
                folder,
                concurrency=concurrency,
                workers=workers,
                scheduler=scheduler,
                open_field=open_field,
                confirmed=True,
            )
            for key in keep or []:
                is_parameter = key in batch.operation.input_schema.get("properties", ())
                if is_parameter and key != open_field and key not in pairs:
                    note(f"Warning: {key!r} is kept, so {operation} gets its default in each row.")
            if batch.operation.confirm and not yes:
                _confirm(batch, target)
            with brief_crash_dumps(app, batch.operation.plugin), batch.writing() as written:
                started = perf_counter()
                with _stopping_gently(batch, ending), _progress(batch, written) as show:
                    for _ in batch.steps(written):
                        show()
                        batch.stopping |= written.save_failure is not None
                seconds = perf_counter() - started
            if written.save_failure:
                raise _not_saved(written.save_failure, batch, written)
            if (finished := batch.finished(written)) < batch.total:
                note(
                    f"Stopped after {finished} of {batch.total} rows. Continue with {target.flag}."
                )
                raise typer.Exit(ending.exit_code)
            if as_json:
                output.json(_summary(batch, written))
            else:
                for line in _summary_in_words(batch, written, seconds):
                    output.line(line)
            raise typer.Exit(1 if written.failed else 0)


def _summary(batch: "FileBatch", written: "OutputFile") -> dict[str, object]:
    rows, failed, retry = written.rows, written.failed, batch.retry
    counts = {"rows": rows, "succeeded": rows - failed, "failed": failed}
    if retry:
        counts |= {"retried": retry.done, "left": retry.left.total()}
        if retry.left:
            note(_why_left(retry))
    if written.target.save:
        counts["saved"] = written.saved_files
    if written.held_files:
        note(_held_files(written))
    return {"ok": not failed, **counts, "out": written.target.name}


def _summary_in_words(batch: "FileBatch", written: "OutputFile", seconds: float) -> Iterator[str]:
    yield (
        f"{counted(written.rows, 'row')}: "
        f"{written.rows - written.failed} ok, {written.failed} failed. "
        f"Wrote {batch.written} to {written.target.name} in {seconds:.1f} s."
    )
    if folder := written.target.save:
        yield f"Saved {counted(written.saved_files, 'file')} in {folder.name}."
    if written.held_files:
        yield _held_files(written)
    if retry := batch.retry:
        yield f"Ran {counted(retry.done, 'row')} again."
        if retry.left:
            yield _why_left(retry)
    if written.first_failure:
        yield f"The first failure: {written.first_failure}"


def _why_left(retry: "Retry") -> str:
    reasons = ", and ".join(f"{count} {why.value}" for why, count in retry.left.items())
    return (
        f"Left {counted(retry.left.total(), 'row')}: {reasons}. "
        "Check each one's effect, and put those that had none in a new batch."
    )


def _held_files(written: "OutputFile") -> str:
    held = f"{written.target.name} holds {counted(written.held_files, 'file')} as base64."
    return held if written.target.save else f"{held} With --save FOLDER, a batch writes them there."


def _not_saved(cause: PluginError, batch: "FileBatch", written: "OutputFile") -> PluginError:
    hint = f"Nothing is lost: {_held_files(written)}"
    if (finished := batch.finished(written)) < batch.total:
        hint += (
            f"\nStopped after {finished} of {batch.total} rows. {cause.hint} "
            f"Then continue with {written.target.flag}."
        )
    return PluginError(cause.message, hint, code=cause.code)


def _confirm(batch: "FileBatch", target: "Target") -> None:
    from plughost._engine.base.failures import host_error

    which = "the failed and unfinished ones" if target.retry else "each"
    question = f"Run {batch.operation.name} for {which} of {batch.total} rows?"
    if not (is_terminal(sys.stdin) and typer.confirm(question, err=True)):
        error = host_error(
            ErrorCode.NEEDS_CONFIRMATION,
            f"{batch.operation.name!r} needs confirmation before it runs.",
            "Pass --yes to confirm every row.",
        )
        batch.refuse(error)


@contextmanager
def _stopping_gently(batch: "FileBatch", ending: Ending) -> Iterator[None]:
    """After a signal, let rows with side effects finish, so that their outcome is known."""
    insist = threading.Timer(_WAIT_AFTER_SIGNAL_SECONDS, lambda: signal_this_process(ending.signal))

    def on_signal(number: int, frame: FrameType | None) -> None:
        if batch.stopping:
            previous[number](number, frame)
        else:
            batch.stopping, ending.signal = True, number
            insist.start()

    gentle = batch.runs_rows_once and threading.current_thread() is threading.main_thread()
    handled = [number for number in STOP_SIGNALS if gentle and callable(signal.getsignal(number))]
    with handling(handled, on_signal) as previous, suppress(KeyboardInterrupt):
        try:
            yield
        finally:
            insist.cancel()


@contextmanager
def _progress(batch: "FileBatch", written: "OutputFile") -> Iterator[Callable[[], None]]:
    if not is_terminal(sys.stderr):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        "{task.description}",
        TimeRemainingColumn(),
        "left",
    )
    started, earlier = perf_counter(), batch.finished(written)
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("", total=batch.total, completed=earlier)

        def show() -> None:
            rate = batch.written / (perf_counter() - started)
            state = f"{rate:,.0f} rows/s, {written.failed} failed,"
            progress.update(bar, completed=batch.finished(written), description=state)

        yield show
