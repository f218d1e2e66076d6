from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NoReturn, Unpack

from plughost._batches.files import InputFile, OutputFile, open_output
from plughost._batches.local_runner import LocalRunner
from plughost._batches.versions import digest_of
from plughost._engine.base.failures import host_error
from plughost._engine.model.operation import Operation
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError
from plughost.sdk._batches import MapOptions, runner_for
from plughost.sdk._workbench import Workbench


class FileBatch:
    """What the `map` command runs: a batch between two files, which can be resumed."""

    def __init__(
        self, workbench: Workbench, name: str, source: Path, **options: Unpack[MapOptions]
    ) -> None:
        self.stopping = False
        """Once set, no more rows are started."""
        self._host = host = workbench._host
        self._run = workbench._loop.run
        self._input = InputFile(source, host.settings.limits.input_bytes)
        self._digest, self.total = self._input.survey()
        self.operation = self._run(self._resolve(name, options))
        self._runner = runner_for(workbench.app, host, name, True, **options)
        self._open_field = options.get("open_field")

    @property
    def runs_rows_once(self) -> bool:
        return isinstance(self._runner, LocalRunner) and not self.operation.read_only

    def refuse(self, error: PluginError) -> NoReturn:
        """Give up on the whole batch, on record like any refused call."""
        self._host.refuse(self.operation.name, error)
        raise error

    @contextmanager
    def writing(self, target: Path, *, resume: bool, overwrite: bool) -> Iterator[OutputFile]:
        if target.exists() and target.samefile(self._input.path):
            raise PluginError(f"{target} is the input file.", "Name another file for --out.")
        document = getattr(self._host.session, "path", None)
        batch = {
            "input": self._digest,
            "operation": self.operation.name,
            "version": digest_of(self._host, self.operation),
            "open_field": self._open_field,
            "document": str(document) if document else None,
        }
        try:
            self._run(self._runner.open())
            with open_output(target, batch, resume=resume, overwrite=overwrite) as output:
                yield output
        finally:
            self._run(self._runner.close())

    def steps(self, output: OutputFile, *, resume: bool) -> Iterator[None]:
        """Run the rows that `output` lacks, pausing whenever some have been written."""
        runner, rows = self._runner, self._input.rows()
        for index, row in enumerate(islice(rows, output.rows)):
            if index == output.last_good:
                runner.recall(row)
        for line, _ in islice(rows, max(output.started - output.rows, 0)):
            error = host_error(
                ErrorCode.OUTCOME_UNKNOWN,
                "The batch was cut off during this row, which may or may not have taken effect.",
                "Check its effect, and run it again only if it had none.",
            )
            output.write([runner.caller.refuse(line, error)])
        envelopes: list[Envelope] = []
        while (fresh := [] if self.stopping else runner.next_rows(rows)) or runner.pending:
            if fresh and self.runs_rows_once:
                output.note_started(output.rows + runner.pending + len(fresh))
            try:
                envelopes += self._run(runner.exchange(fresh))
            except PluginError as error:
                output.note_started(output.rows)  # every row that has had an effect is written
                raise self._stopped(output.rows, error) from None
            # Rows in doubt are left for one more run. That writes them, so that it gets further.
            if resume or not runner.is_in_doubt:
                output.write(envelopes)
                envelopes = []
            yield
        output.write(envelopes)

    def _stopped(self, finished: int, cause: PluginError) -> PluginError:
        steps = [cause.hint, "Then continue with --resume."]
        for line, _ in islice(self._input.rows(), finished, finished + 1):
            steps.append(f"If you change the plugin's code, start a new batch from line {line}.")
        message = f"Stopped after {finished} of {self.total} rows. {cause.message}"
        return PluginError(message, "\n".join(filter(None, steps)), code=cause.code)

    async def _resolve(self, name: str, options: MapOptions) -> Operation:
        """What would fail every row fails here, once. A cluster's workers answer for themselves."""
        try:
            if options.get("workers") or options.get("scheduler"):
                return self._host.operation(name)
            return await self._host.prepare(name)
        except PluginError as error:
            self._host.refuse(name, error)
            raise
