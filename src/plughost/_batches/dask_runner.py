"""A batch on Dask: rows go out in chunks, and envelopes come back in order."""

import math
import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

from distributed import Client, KilledWorker
from pydantic_core import from_json, to_json

from plughost._batches.dask_worker import ChunkArguments, HostHolder, check_worker, run_chunk
from plughost._batches.rows import Row, RowCaller
from plughost._batches.runner import Runner
from plughost._batches.versions import version_of
from plughost._engine.base.failures import unavailable
from plughost._engine.base.json_input import Arguments, read_arguments
from plughost._engine.base.threads import in_thread
from plughost._engine.model.request import CallOptions
from plughost._engine.model.transfer import pack_arguments, pack_context
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError

_CHUNK_SECONDS = 0.25
_MOST_CHUNK_ROWS = 2000
_MOST_CHUNK_BYTES = 2 * 1024 * 1024
_CHUNKS_PER_THREAD = 4
_PIECES = 16
_WAIT_FOR_WORKERS_SECONDS = 60


@dataclass
class _Chunk:
    rows: list[Row]
    size: int = 0
    future: Any = None
    envelopes: list[Envelope] | None = None


class DaskRunner(Runner):
    def __init__(
        self,
        caller: RowCaller,
        client: AbstractContextManager[Client],
        holder: HostHolder,
        name: str,
        folder: str | None,
    ) -> None:
        """Without a `folder`, a relative document path starts at each worker's folder."""
        super().__init__(caller)
        self._folder = folder
        self._connect = client
        self._holder, self._holder_name = holder, name
        self._resources = ExitStack()
        self._chunks: deque[_Chunk] = deque()
        self._chunk_rows = self._threads = 1
        self._client: Any

    @property
    def window(self) -> int:  # type: ignore[override]
        return self._chunk_rows * self._threads * _CHUNKS_PER_THREAD

    async def open(self) -> None:
        await self.caller.host.find(self.caller.job.operation)
        self._spec = self._write_spec()
        await in_thread(self._open)

    async def exchange(self, rows: Sequence[Row]) -> list[Envelope]:
        try:
            return await in_thread(self._exchange, rows)
        except PluginError:
            raise
        except Exception as error:  # whatever Dask raises when its cluster fails
            raise unavailable(
                f"The Dask cluster failed: {type(error).__name__}: {error}",
                "Fix the cluster, and resume the batch.",
            ) from error

    async def close(self) -> None:
        self._chunks.clear()  # Dask cancels a future that has no references
        await in_thread(self._resources.close)

    def _write_spec(self) -> bytes:
        """Return all that a worker learns about the batch, as JSON."""
        host, job = self.caller.host, self.caller.job
        name, options = job.operation, job.options
        operation = host.operation(name)
        operation.require_harmless(CallOptions(repeatable=True))
        document = getattr(host.session, "path", None)
        spec = {
            "batch": os.urandom(8).hex(),
            "operation": name,
            "version": version_of(host, operation),
            "timeout": options.timeout,
            "confirmed": options.confirmed,
            "context": pack_context(options.context),
            "concurrency": job.concurrency,
            "open_field": job.open_field,
            "folder": self._folder and os.fsencode(self._folder).decode("latin-1"),
            "resumable": job.resumable,
            "document": document and str(document),
        }
        return to_json(spec)

    def _open(self) -> None:
        self._client = client = self._resources.enter_context(self._connect)
        self._require_workers()
        try:
            client.register_plugin(self._holder, name=self._holder_name)
            faults = client.run(check_worker, self._holder_name, self._spec)
        except ImportError as error:
            raise unavailable(
                f"The cluster cannot run any row: {error}.",
                "Install the host and the plugin on the scheduler and on every worker.",
            ) from None
        if unfit := {address: fault for address, fault in sorted(faults.items()) if fault}:
            address, fault = next(iter(unfit.items()))
            raise unavailable(
                f"No row was run: {len(unfit)} of {len(faults)} workers cannot run "
                f"{self.caller.job.operation!r}. The worker {address} says: {fault}",
                "Each worker needs the same version of the plugin, allowed in its own settings.",
            )

    def _require_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
        except TimeoutError:
            raise unavailable(
                f"The cluster has had no worker for {_WAIT_FOR_WORKERS_SECONDS} s.",
                "Start one, and resume the batch.",
            ) from None
        self._threads = max(1, sum(self._client.nthreads().values()))

    def _exchange(self, rows: Sequence[Row]) -> list[Envelope]:
        self.pending += len(rows)
        for chunk in self._chunked(rows):
            self._chunks.append(chunk if chunk.envelopes else self._submit(chunk))
        ready: list[Envelope] = []
        must_wait = self.must_wait(rows)
        while self._chunks and ((must_wait and not ready) or self._is_done(self._chunks[0])):
            if not self._wait_for(self._chunks[0]):
                self._run_lost_chunks()
            ready += self._chunks.popleft().envelopes or ()
        self.pending -= len(ready)
        return ready

    def _chunked(self, rows: Sequence[Row]) -> Iterator[_Chunk]:
        name = self.caller.job.operation
        chunk = _Chunk([])
        for line, arguments in rows:
            try:
                text = _as_json(name, arguments)
            except PluginError as error:
                if chunk.rows:
                    yield chunk
                yield _Chunk([], envelopes=[self.caller.refuse(line, error)])
                chunk = _Chunk([])
                continue
            chunk.rows.append((line, text))
            chunk.size += len(text)
            if len(chunk.rows) >= self._chunk_rows or chunk.size >= _MOST_CHUNK_BYTES:
                yield chunk
                chunk = _Chunk([])
        if chunk.rows:
            yield chunk

    def _submit(self, chunk: _Chunk) -> _Chunk:
        arguments = ChunkArguments(self._holder_name, self._spec, chunk.rows)
        # Without pure=False, Dask would run equal chunks only once.
        chunk.future = self._client.submit(
            run_chunk, arguments, pure=False, priority=-chunk.rows[0][0]
        )
        return chunk

    def _is_done(self, chunk: _Chunk) -> bool:
        return chunk.future is None or bool(chunk.future.done())

    def _wait_for(self, chunk: _Chunk) -> bool:
        """Wait for a chunk, and return False if its worker died."""
        while chunk.future is not None:
            try:
                seconds, answers = chunk.future.result(timeout=_WAIT_FOR_WORKERS_SECONDS)
            except TimeoutError:
                self._require_workers()
                continue
            except KilledWorker:
                chunk.future = None
                break
            chunk.future = None
            chunk.envelopes = [Envelope.from_dict(answer) for answer in from_json(answers)]
            self._resize(len(chunk.rows), seconds, max(chunk.size, len(answers)))
        return chunk.envelopes is not None

    def _resize(self, rows: int, seconds: float, size: int) -> None:
        by_time = rows * _CHUNK_SECONDS / max(seconds, 1e-6)
        by_size = rows * _MOST_CHUNK_BYTES / size
        self._chunk_rows = max(
            1, int(min(by_time, by_size, 8 * self._chunk_rows, _MOST_CHUNK_ROWS))
        )

    def _run_lost_chunks(self) -> None:
        """Run each lost chunk alone, so that a worker's death points to exactly one chunk."""
        for chunk in [chunk for chunk in self._chunks if not self._wait_for(chunk)]:
            chunk.envelopes = self._run_alone(chunk.rows)

    def _run_alone(self, rows: list[Row]) -> list[Envelope]:
        envelopes: list[Envelope] = []
        step = math.ceil(len(rows) / _PIECES)
        for start in range(0, len(rows), step):
            piece = self._submit(_Chunk(rows[start : start + step]))
            if self._wait_for(piece):
                envelopes += piece.envelopes or ()
            elif len(piece.rows) > 1:
                envelopes += self._run_alone(piece.rows)
            else:
                cause = "This row killed its worker, also when it ran alone."
                error = unavailable(cause, "Call the operation with this row by itself to see why.")
                envelopes.append(self.caller.refuse(piece.rows[0][0], error, started=True))
        return envelopes


def _as_json(name: str, arguments: Arguments | PluginError) -> str | bytes:
    if isinstance(arguments, str | bytes):
        return arguments
    if isinstance(arguments, PluginError):
        raise arguments
    return pack_arguments(name, read_arguments(arguments, 0))
