import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import perf_counter
from types import FrameType
from typing import TYPE_CHECKING, Annotated

import typer

from plughost.cli._common import JsonFlag, OpenOption, YesFlag, command, note
from plughost.cli._exiting import STOP_SIGNALS, Ending, handling, sure_to_exit
from plughost.contract._errors import ErrorCode
from plughost.sdk._application import Application

if TYPE_CHECKING:
    from plughost._batches.files import OutputFile
    from plughost.sdk._file_batch import FileBatch

_WAIT_AFTER_SIGNAL_SECONDS = 3


def add_commands(cli: typer.Typer, app: Application) -> None:
    @cli.command("map")
    def map_rows(
        operation: Annotated[str, typer.Argument(metavar="OP", help="The operation to call.")],
        source: Annotated[
            Path, typer.Argument(metavar="IN.jsonl", help="One JSON object of arguments a line.")
        ],
        out: Annotated[Path, typer.Option(metavar="OUT.jsonl", help="Gets one envelope a line.")],
        workers: Annotated[
            int | None, typer.Option(min=1, metavar="N", help="Run on this many local processes.")
        ] = None,
        scheduler: Annotated[
            str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
        ] = None,
        concurrency: Annotated[
            int, typer.Option(min=1, metavar="N", help="Rows at once in each process.")
        ] = 16,
        document: OpenOption = None,
        open_field: Annotated[
            str | None, typer.Option(metavar="KEY", help="The key that names each row's document.")
        ] = None,
        resume: Annotated[bool, typer.Option("--resume", help="Continue OUT.jsonl.")] = False,
        overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace OUT.jsonl.")] = False,
        yes: YesFlag = False,
        as_json: JsonFlag = False,
    ) -> None:
        """Call an operation once for each line of a file.

        --workers and --scheduler take only read-only or idempotent operations.
        """
        from plughost.sdk._file_batch import FileBatch
        from plughost.sdk._workbench import Workbench

        if workers and scheduler:
            raise typer.BadParameter("Give --workers or --scheduler, not both.")
        if str(out) == "-":
            raise typer.BadParameter("It must be a file, to be resumable.", param_hint="--out")
        if resume and overwrite:
            raise typer.BadParameter("Give --resume or --overwrite, not both.")
        if workers:
            # The cluster is this command's own affair, and what matters comes back as an error.
            dask_log = logging.getLogger("distributed")
            dask_log.propagate = False
            dask_log.addHandler(logging.NullHandler())
        with (
            sure_to_exit() as ending,
            command(app, as_json=as_json) as output,
            Workbench.open(document, app=app) as workbench,
        ):
            ending.last_resort = workbench._host.record_unfinished_calls
            batch = FileBatch(
                workbench,
                operation,
                source,
                concurrency=concurrency,
                workers=workers,
                scheduler=scheduler,
                open_field=open_field,
                confirmed=True,
            )
            if batch.operation.confirm and not yes:
                _confirm(batch)
            with batch.writing(out, resume=resume, overwrite=overwrite) as written:
                started, earlier = perf_counter(), written.rows
                with _stopping_gently(batch, ending), _progress(batch, written) as show:
                    for _ in batch.steps(written, resume=resume):
                        show()
                seconds = perf_counter() - started
            if written.rows < batch.total:
                note(f"Stopped after {written.rows} of {batch.total} rows. Continue with --resume.")
                raise typer.Exit(ending.exit_code)
            ok = written.rows - written.failed
            if as_json:
                counts = {"rows": written.rows, "succeeded": ok, "failed": written.failed}
                output.json({"ok": not written.failed, **counts, "out": str(out)})
            else:
                output.line(
                    f"{written.rows} row{'s' * (written.rows != 1)}: "
                    f"{ok} ok, {written.failed} failed. "
                    f"Wrote {written.rows - earlier} to {out} in {seconds:.1f} s."
                )
                if written.first_failure:
                    output.line(f"The first failure: {written.first_failure}")
            raise typer.Exit(1 if written.failed else 0)


def _confirm(batch: "FileBatch") -> None:
    from plughost._engine.base.failures import host_error

    question = f"Run {batch.operation.name} for each of {batch.total} rows?"
    if not (sys.stdin and sys.stdin.isatty() and typer.confirm(question, err=True)):
        error = host_error(
            ErrorCode.NEEDS_CONFIRMATION,
            f"{batch.operation.name!r} needs confirmation before it runs.",
            "Pass --yes to confirm every row.",
        )
        batch.refuse(error)


@contextmanager
def _stopping_gently(batch: "FileBatch", ending: Ending) -> Iterator[None]:
    """Rows with side effects get a moment to finish, or their outcome would stay unknown."""
    insist = threading.Timer(
        _WAIT_AFTER_SIGNAL_SECONDS, lambda: os.kill(os.getpid(), ending.signal)
    )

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
    if not sys.stderr.isatty():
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
    started, earlier = perf_counter(), written.rows
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("", total=batch.total, completed=earlier)

        def show() -> None:
            rate = (written.rows - earlier) / (perf_counter() - started)
            state = f"{rate:,.0f} rows/s, {written.failed} failed,"
            progress.update(bar, completed=written.rows, description=state)

        yield show
