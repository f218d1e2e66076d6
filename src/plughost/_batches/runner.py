"""An ordered map, fed by its caller.

The caller hands rows in and takes envelopes out, so the rows are read on the caller's own thread,
and nothing runs that the caller has not had the chance to write down first.
"""

from collections.abc import Iterator, Sequence
from time import perf_counter

from plughost._batches.rows import Row, RowCaller
from plughost.contract._envelope import Envelope

SLICE_SECONDS = 0.02


class Runner:
    window: int
    """The most rows that may be handed in and not yet taken out."""

    def __init__(self, caller: RowCaller) -> None:
        self.caller = caller
        self.pending = 0

    @property
    def is_in_doubt(self) -> bool:
        """Whether the last rows crashed a plugin that has not yet been seen to work."""
        return False

    def recall(self, good_row: Row) -> None:
        """Remember a row that succeeded before the batch was resumed, to test the plugin with."""

    async def open(self) -> None:
        """Raise `PluginError` if the batch cannot run."""

    async def exchange(self, rows: Sequence[Row]) -> list[Envelope]:
        """Start `rows`, and return the next envelopes. It waits for one only if `must_wait`."""
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError

    def must_wait(self, rows: Sequence[Row]) -> bool:
        """Wait only if no more rows can be added, or a slow source would run one at a time."""
        return not rows or self.pending >= self.window

    def next_rows(self, source: Iterator[Row]) -> list[Row]:
        """Take as many rows as there is room for, or fewer if the source is slow."""
        rows: list[Row] = []
        room, enough_by = self.window - self.pending, perf_counter() + SLICE_SECONDS
        while len(rows) < room and (row := next(source, None)):
            rows.append(row)
            if perf_counter() > enough_by:
                break
        return rows
