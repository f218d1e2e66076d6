"""`--retry-failed`: which rows may run again, and whether the input still fits the output.

Results go to the state's journal, so the output is unchanged until they are all merged into it.
"""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from enum import Enum
from itertools import chain, repeat
from typing import Any

from plughost._batches.formats import Record, Unreadable
from plughost._batches.input_file import InputFile
from plughost._batches.output_file import OutputFile, as_line
from plughost._batches.rows import renumber
from plughost._batches.state import ENDED, STARTED, Entry, mark_of, read_mark
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode


class SkipReason(Enum):
    """Why a failed row is not run again."""

    UNKNOWN = "whose outcome is unknown"
    STARTED = "that may have taken effect before failing"


class Retry:
    def __init__(self, source: InputFile, output: OutputFile, batch: dict[str, Any]) -> None:
        """Check what has changed since the last run, and make `batch` the output's batch."""
        self.chosen = self.done = 0
        self.left = Counter[SkipReason]()
        self._source, self._output, self._state = source, output, output.state
        self._indexes: dict[int, int] = {}
        """The position in the output of each running row, by its line in the input."""
        earlier = self._state.batch
        # A changed plugin's declaration says nothing about what its earlier code did.
        was_repeatable = earlier.get("repeatable", earlier["version"] == batch["version"])
        self._repeatable: bool = was_repeatable and batch["repeatable"]
        has_moved = self._check(is_edited=earlier["input"] != batch["input"])
        with output.writing():
            self._state.replace(
                batch | {"repeatable": self._repeatable},
                source.marks(),
                self._renumbered() if has_moved else (),
            )
        output.apply_journal(None)

    def records(self) -> Generator[Record, None, None]:
        rows = zip(
            self._output.envelopes(), self._source.records(), self._state.marks(), strict=False
        )
        for index, (envelope, record, mark) in enumerate(rows):
            if not envelope.ok and not self._skip_reason(envelope):
                if mark_of(record) != mark:
                    raise Unreadable("was changed during the run", "Run the same command again.")
                self._indexes[record[0]] = index
                yield record

    def note_started(self, metas: Iterable[dict[str, Any]]) -> None:
        with self._output.writing():
            entries = ((self._indexes[meta["line"]], as_line(meta)) for meta in metas)
            self._state.add_to_journal(STARTED, entries)

    def write(self, envelopes: Sequence[Envelope]) -> None:
        ended = []
        for envelope in envelopes:
            index = self._indexes.pop(envelope.meta["line"])
            ended.append((index, as_line(self._output.with_files_saved(index, envelope).to_dict())))
        with self._output.writing():
            self._state.add_to_journal(ENDED, ended)
        self.done += len(envelopes)
        self._output.failed -= sum(envelope.ok for envelope in envelopes)

    def _skip_reason(self, failed: Envelope) -> SkipReason | None:
        """A plugin can return any code, so a code can prevent a retry but never allow one."""
        if failed.error and failed.error.code == ErrorCode.OUTCOME_UNKNOWN:
            return SkipReason.UNKNOWN
        return (
            None if self._repeatable or failed.meta.get("started") is False else SkipReason.STARTED
        )

    def _check(self, is_edited: bool) -> bool:
        """Count the rows, and say whether any has a new line number.

        A row that will not run again must be the same, and in the same place among the rows.
        Otherwise it could move into a failed row's place, and run twice.
        """
        source, output, state = self._source, self._output, self._state
        if is_edited and state.batch["format"] == 1:
            raise output.target.cannot_continue(
                "the input file has changed, and the release that started it kept no record of "
                "its rows",
                "Undo the change, and put the corrected rows in a batch of their own.",
            )
        hint = (
            "Only rows that will run may be edited. Undo any other change: add rows only at the "
            "end, and neither delete nor sort any."
        )
        cut_off = max(state.started - output.rows, 0)
        if source.total < output.rows + cut_off:
            raise output.target.cannot_continue("the input has fewer rows than it had", hint)
        has_moved, earlier_marks = False, state.marks() if is_edited else None
        envelopes = chain(output.envelopes(), repeat(None, cut_off))
        for index, (envelope, mark) in enumerate(zip(envelopes, source.marks(), strict=False)):
            line, checksum = now = read_mark(mark)
            old_line, old_checksum = read_mark(next(earlier_marks, mark)) if earlier_marks else now
            if envelope and envelope.meta.get("line") != old_line:
                raise output.edited(index)
            has_moved |= line != old_line
            if envelope is None:
                self.left[SkipReason.UNKNOWN] += 1
            elif not envelope.ok:
                if not (why := self._skip_reason(envelope)):
                    self.chosen += 1
                    continue
                self.left[why] += 1
            if checksum != old_checksum:
                fate = "succeeded" if envelope and envelope.ok else "may have taken effect"
                reason = f"{source.unit} {line} of the input was another row, which {fate}"
                raise output.target.cannot_continue(reason, hint)
        return has_moved

    def _renumbered(self) -> Iterator[Entry]:
        pairs = zip(self._output.envelopes(), self._source.records(), strict=False)
        for index, (envelope, (line, _)) in enumerate(pairs):
            if envelope.meta["line"] != line:
                yield index, as_line(renumber(envelope, line, self._source.unit).to_dict())
