"""The progress bar of a single call."""

import math
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from plughost.cli._common import as_text

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressBar:
    """A bar on standard error, which appears at a call's first report. Any thread may report."""

    def __init__(self, mask: Callable[[str], str], *, transient: bool) -> None:
        self._mask, self._transient = mask, transient
        self._lock = threading.Lock()
        self._display: Progress | None = None
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
            if self._display:
                self._display.stop()

    def report(self, progress: float, total: float | None, message: str) -> None:
        text = as_text(" ".join(self._mask(message).split()))
        with self._lock:
            if self._closed:  # a handler that timed out is still running
                return
            self._display = display = self._display or _started_display(self._transient)
            display.update(
                display.task_ids[0],
                completed=progress if math.isfinite(progress) else None,
                total=total if total and 0 < total < math.inf else None,
                description=text,
            )


def _started_display(transient: bool) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    display = Progress(
        BarColumn(),
        TaskProgressColumn(text_format_no_percentage="{task.completed:g}"),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=transient,
    )
    display.add_task("", total=None)
    display.start()
    return display
