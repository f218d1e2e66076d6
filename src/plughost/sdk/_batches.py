"""`map` and `imap`: choosing where a batch runs, and feeding it."""

from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
)
from pathlib import Path
from typing import Any, TypedDict

from plughost._batches.local_runner import LocalRunner
from plughost._batches.rows import Job, Row, RowCaller
from plughost._batches.runner import Runner
from plughost._engine.base.extras import require_extra
from plughost._engine.base.files import working_folder
from plughost._engine.base.json_input import Arguments
from plughost._engine.host import Host
from plughost._engine.model.request import CallOptions
from plughost.contract._context import ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.sdk._application import Application

_DEFAULT_CONCURRENCY = 16
Rows = Iterable[Arguments] | AsyncIterable[Arguments]


class MapOptions(TypedDict, total=False):
    """The keyword arguments of `map` and `imap`."""

    concurrency: int | None
    workers: int | None
    scheduler: Any
    open_field: str | None
    context: ExecutionContext | None
    timeout: float | None
    confirmed: bool


def runner_for(
    app: Application,
    host: Host,
    name: str,
    resumable: bool = False,
    folder: Path | None = None,
    /,
    *,
    concurrency: int | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    open_field: str | None = None,
    context: ExecutionContext | None = None,
    timeout: float | None = None,
    confirmed: bool = False,
) -> Runner:
    """Check the options, and return the runner for this process or for Dask."""
    if concurrency is None:
        concurrency = _default_concurrency(host, name)
    if concurrency < 1 or (workers is not None and workers < 1):
        raise ValueError("concurrency and workers must be 1 or more.")
    if workers is not None and scheduler is not None:
        raise ValueError("Pass workers for local processes or scheduler for a cluster, not both.")
    options = CallOptions.checked(context, timeout, confirmed)
    start = "" if open_field is None else str(folder or working_folder())
    job = Job(name, options, concurrency, open_field, start, resumable)
    caller = RowCaller(host, job, app._session_for)
    if workers is None and scheduler is None:
        return LocalRunner(caller)
    require_extra("cluster", "Running a batch on workers")
    from plughost.sdk._on_dask import dask_runner

    return dask_runner(app, caller, workers, scheduler)


def _default_concurrency(host: Host, name: str) -> int:
    if (operation := host.registry.get(name)) is None:
        return _DEFAULT_CONCURRENCY
    own = host.settings.plugin(operation.plugin)
    # Many servers expect one call at a time, and lose data in silence when their writes overlap.
    if own.mcp and not operation.read_only:
        return 1
    return max(_DEFAULT_CONCURRENCY, own.max_workers)


def stream(
    runner: Runner, rows: Iterable[Arguments], run: Callable[[Coroutine[Any, Any, Any]], Any]
) -> Iterator[Envelope]:
    """Yield the envelopes. The rows are read on the caller's thread; `run` awaits on the loop."""
    source = _numbered(rows)
    try:
        run(runner.open())
        while (fresh := runner.next_rows(source)) or runner.pending:
            yield from run(runner.exchange(fresh))
    finally:
        run(runner.close())


async def stream_async(runner: Runner, rows: Rows) -> AsyncIterator[Envelope]:
    try:
        await runner.open()
        async for fresh in _chunks(runner, rows):
            for envelope in await runner.exchange(fresh):
                yield envelope
        while runner.pending:
            for envelope in await runner.exchange(()):
                yield envelope
    finally:
        await runner.close()


def _numbered(rows: Iterable[Arguments]) -> Iterator[Row]:
    if isinstance(rows, Mapping | str | bytes):
        raise TypeError("rows must hold one mapping of arguments for each row, such as [{'a': 1}].")
    return enumerate(rows, start=1)


async def _chunks(runner: Runner, rows: Rows) -> AsyncIterator[list[Row]]:
    if not isinstance(rows, AsyncIterable):
        source = _numbered(rows)
        while (fresh := runner.next_rows(source)) or runner.pending:
            yield fresh
        return
    line = 0
    async for arguments in rows:
        line += 1
        yield [(line, arguments)]
