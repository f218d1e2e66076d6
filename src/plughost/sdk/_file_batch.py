import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn, Unpack

from plughost._batches.formats import Format, Record
from plughost._batches.input_file import InputFile
from plughost._batches.local_runner import LocalRunner
from plughost._batches.named_files import RowFiles
from plughost._batches.output_file import OutputFile, Target, open_output
from plughost._batches.retries import Retry
from plughost._batches.row_arguments import RowArguments
from plughost._batches.rows import Row, renumber
from plughost._batches.versions import digest_of
from plughost._engine.base.failures import host_error
from plughost._engine.base.json_input import read_arguments
from plughost._engine.base.json_schema import member_schema
from plughost._engine.model.operation import Operation
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._errors import ErrorCode, PluginError
from plughost.sdk._batches import MapOptions, runner_for
from plughost.sdk._workbench import Workbench


class FileBatch:
    """The `map` command's batch, from one file to another. It can be resumed and retried."""

    def __init__(
        self,
        workbench: Workbench,
        name: str,
        source: InputFile,
        target: Target,
        pairs: Mapping[str, str],
        keep: Sequence[str],
        folder: Path,
        **options: Unpack[MapOptions],
    ) -> None:
        """`pairs` come from `--set`. Relative paths in `open_field` start at `folder`."""
        self.stopping = False
        """Once set, no more rows are started."""
        self.written = 0
        """The number of envelopes that this run has written."""
        self.retry: Retry | None = None
        self._host = host = workbench._host
        self._run = workbench._loop.run
        self._source, self._target = source, target
        self._kept: dict[int, dict[str, Any]] = {}
        """The `--keep` values of the running rows, by line number."""
        self._runner = runner_for(workbench.app, host, name, True, folder, **options)
        self.operation = operation = self._run(self._resolve(name))

        max_bytes, open_field = host.settings.limits.input_bytes, options.get("open_field")
        self._arguments = RowArguments(operation, pairs, keep, open_field, max_bytes)
        host.secrets.add(self._arguments.secrets)
        if pairs and isinstance(self._runner, LocalRunner):
            self._run(self._arguments.check_fixed(host))

        # A resumed batch keeps its input format, even if this release would detect another.
        earlier = target.earlier_batch()
        known = Format(earlier["input_format"]) if earlier.get("input") == source.digest else None
        source.survey(self._arguments.columns, max_bytes, known)
        self.total = source.total

        document = getattr(host.session, "path", None)
        self._batch = {
            "input": source.digest,
            "input_format": source.format,
            "rows": source.total,
            "operation": operation.name,
            "version": digest_of(host, operation),
            "repeatable": operation.repeatable,
            "open_field": open_field,
            "document": str(document) if document else None,
            "keep": sorted(set(keep)),
            "set_keys": sorted(pairs),
            "set": _digest(pairs) if pairs else None,
        }

    @property
    def runs_rows_once(self) -> bool:
        return isinstance(self._runner, LocalRunner) and not self.operation.read_only

    def finished(self, output: OutputFile) -> int:
        """Return the number of rows that are written and are not waiting for a retry."""
        return output.rows - (self.retry.chosen - self.retry.done if self.retry else 0)

    def refuse(self, error: PluginError) -> NoReturn:
        """Record the refusal of the whole batch, as for a single call, and raise it."""
        self._host.refuse(self.operation.name, error)
        raise error

    @contextmanager
    def writing(self) -> Iterator[OutputFile]:
        target, source = self._target, self._source
        if target.path.exists() and source.is_file(target.path):
            raise PluginError(f"{target.name} is the input file.", "Name another file for --out.")
        try:
            self._run(self._runner.open())
            with open_output(target, self._batch, source.marks()) as output:
                output.apply_journal(self._interrupted)  # A killed retry may have left one.
                if target.retry:
                    self.retry = Retry(source, output, self._batch)
                yield output
                output.apply_journal(self._interrupted)  # This run leaves one if it is interrupted.
        finally:
            self._run(self._runner.close())

    def steps(self, output: OutputFile) -> Iterator[None]:
        """Run the rows to retry, and then those that `output` lacks. Yield after each chunk."""
        runner, state, records = self._runner, output.state, self._source.records
        if (good := output.last_good) is not None and self.operation.read_only:
            for row in self._rows(islice(records(), good, good + 1)):
                runner.recall(row)

        def note_retried(rows: list[Row]) -> None:
            assert self.retry is not None
            self.retry.note_started(self._meta(line) for line, _ in rows)

        def note_started(rows: list[Row]) -> None:
            state.note_started(output.rows + runner.pending + len(rows))

        if state.started > output.rows:
            for line, _ in self._rows(islice(records(), output.rows, state.started)):
                self._write([self._interrupted(self._meta(line))], output.write)
        try:
            if self.retry:
                # It reads the output, which Windows cannot replace while it is open.
                with closing(self.retry.records()) as failed:
                    yield from self._exchange(failed, note_retried, self.retry.write)
                output.apply_journal(self._interrupted)
            rest = islice(records(), output.rows, None) if output.rows < self.total else iter(())
            yield from self._exchange(rest, note_started, output.write)
        except _RunnerFailed as failure:
            # Every row that had an effect is written, so the other noted rows never ran.
            output.apply_journal(None)
            state.note_started(output.rows)
            raise self._stopped(output, failure.args[0]) from None

    def _exchange(
        self,
        records: Iterator[Record],
        note_started: Callable[[list[Row]], None],
        write: Callable[[list[Envelope]], None],
    ) -> Iterator[None]:
        runner, rows = self._runner, self._rows(records)
        envelopes: list[Envelope] = []
        while (fresh := [] if self.stopping else runner.next_rows(rows)) or runner.pending:
            if fresh and self.runs_rows_once:
                note_started(fresh)
            try:
                envelopes += self._run(runner.exchange(fresh))
            except PluginError as error:
                raise _RunnerFailed(error) from None
            # A first run holds back rows that may have failed only because the plugin is broken.
            # A resumed run writes them, so that the batch makes progress.
            if self._target.resume or self._target.retry or not runner.is_in_doubt:
                self._write(envelopes, write)
                envelopes = []
            yield
        self._write(envelopes, write)

    def _rows(self, records: Iterator[Record]) -> Iterator[Row]:
        arguments, delimiter = self._arguments, self._source.delimiter

        def row(record: Record) -> Row:
            given, kept = arguments.split(record[1], delimiter)
            if arguments.keep:
                self._kept[record[0]] = kept
            return record[0], given

        rows = map(row, records) if delimiter or arguments.keep or arguments.fixed else records
        return map(self._with_files, rows) if self.operation.takes_files else rows

    def _with_files(self, row: Row) -> Row:
        (line, given), schema = row, self.operation.input_schema
        if isinstance(given, PluginError):
            return row
        max_bytes = self._host.settings.limits.input_bytes
        files = RowFiles(self._source.folder, max_bytes)
        try:
            arguments = read_arguments(given, max_bytes)
            for key, value in arguments.items():
                arguments[key] = files.fill(key, value, member_schema(schema, key), schema)
        except PluginError as error:
            return line, error
        return line, arguments

    def _meta(self, line: int) -> dict[str, Any]:
        return {"line": line, "kept": self._kept[line]} if self._arguments.keep else {"line": line}

    def _write(self, envelopes: list[Envelope], write: Callable[[list[Envelope]], None]) -> None:
        if self._arguments.keep:
            for envelope in envelopes:
                envelope.meta["kept"] = self._kept.pop(envelope.meta["line"])
        for envelope in envelopes:
            if envelope.error:
                self._reword(envelope, envelope.error)
        write(envelopes)
        self.written += len(envelopes)

    def _reword(self, failed: Envelope, error: ErrorInfo) -> None:
        # A Dask worker does not know which values to mask.
        if self._arguments.fixed and not isinstance(self._runner, LocalRunner):
            mask = self._host.secrets.mask
            failed.error = replace(error, message=mask(error.message), hint=mask(error.hint))
            if fields := failed.meta.get("fields"):
                failed.meta["fields"] = {mask(key): mask(text) for key, text in fields.items()}
        if self._source.unit != "line":
            renumber(failed, failed.meta["line"], self._source.unit)

    def _interrupted(self, meta: dict[str, Any]) -> Envelope:
        error = host_error(
            ErrorCode.OUTCOME_UNKNOWN,
            "The batch was cut off during this row, which may or may not have taken effect.",
            "Check its effect, and run it again only if it had none.",
        )
        envelope = self._runner.caller.refuse(meta["line"], error, started=True)
        envelope.meta.update(meta)
        return renumber(envelope, meta["line"], self._source.unit)

    def _stopped(self, output: OutputFile, cause: PluginError) -> PluginError:
        then = "Then continue with --resume, or with --retry-failed if you have changed the plugin."
        steps = [cause.hint, "Then continue with --retry-failed." if self.retry else then]
        message = f"Stopped after {self.finished(output)} of {self.total} rows. {cause.message}"
        return PluginError(message, "\n".join(filter(None, steps)), code=cause.code)

    async def _resolve(self, name: str) -> Operation:
        """Find the operation, and raise once for what would make every row fail.

        Dask workers have their own grants, so for them only the name is checked.
        """
        try:
            if not isinstance(self._runner, LocalRunner):
                return await self._host.find(name) or self._host.operation(name)
            return await self._host.prepare(name)
        except PluginError as error:
            self._host.refuse(name, error)
            raise


class _RunnerFailed(Exception):
    """The runner can run no more rows. This tells its `PluginError` from one of the output's."""


def _digest(pairs: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(pairs, sort_keys=True).encode()).hexdigest()
