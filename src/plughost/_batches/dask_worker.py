"""The part of a batch that runs on a Dask worker, under that worker's own settings."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from distributed import WorkerPlugin, get_worker
from pydantic_core import from_json, to_json

from plughost._batches.local_runner import LocalRunner
from plughost._batches.rows import Job, Row, RowCaller
from plughost._batches.versions import version_of
from plughost._engine.host import Host
from plughost._engine.model.request import CallOptions
from plughost._engine.model.transfer import unpack_context
from plughost.contract._envelope import Envelope
from plughost.contract._errors import PluginError


@dataclass(frozen=True)
class OpenHost:
    host: Host
    run: Callable[[Coroutine[Any, Any, Any]], Any]
    """Runs a coroutine on the host's own event loop."""
    open_session: Callable[[str], Any]
    close: Callable[[], None]


class HostHolder(WorkerPlugin):
    """Keeps one host on each worker, across chunks and batches. It is sent without any code."""

    idempotent = True

    def __init__(self, opener: Callable[..., OpenHost], arguments: dict[str, Any]) -> None:
        self._opener = opener
        self._arguments = arguments

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._folder = os.getcwd()  # read before a plugin can change it
        self._open: OpenHost | None = None
        self._prepared: tuple[bytes, RowCaller] | None = None

    async def teardown(self, worker: Any) -> None:
        if self._open:
            await asyncio.to_thread(self._open.close)

    def caller_for(self, spec: bytes) -> tuple[OpenHost, RowCaller]:
        """Read the settings and check the plugin again for each new batch."""
        with self._lock:
            if self._open is None:
                self._open = self._opener(**self._arguments)
            if self._prepared is None or self._prepared[0] != spec:
                caller = self._open.run(_prepare(self._open, from_json(spec), self._folder))
                self._prepared = spec, caller
            return self._open, self._prepared[1]


async def check_worker(holder: str, spec: bytes, dask_worker: Any) -> str | None:
    """Return why this worker cannot run the batch, or None if it can."""
    try:
        await asyncio.to_thread(dask_worker.plugins[holder].caller_for, spec)
    except (PluginError, OSError, ImportError) as error:
        return str(error)
    return None


class ChunkArguments:
    """Hides a chunk's arguments from Dask, which would search the rows for its own keys."""

    def __init__(self, holder: str, spec: bytes, rows: list[Row]) -> None:
        self.contents = holder, spec, rows


def run_chunk(arguments: ChunkArguments) -> tuple[float, bytes]:
    """Return the seconds that the rows took, and their envelopes as a JSON array."""
    holder, spec, rows = arguments.contents
    opened, caller = get_worker().plugins[holder].caller_for(spec)  # type: ignore[attr-defined]
    started = perf_counter()
    envelopes = opened.run(_run_all(caller, rows))
    return perf_counter() - started, to_json([envelope.to_dict() for envelope in envelopes])


async def _prepare(opened: OpenHost, spec: dict[str, Any], folder: str) -> RowCaller:
    host, name = opened.host, spec["operation"]
    await host.reload()
    context = unpack_context(spec["context"], lambda *progress: None)
    options = CallOptions(context, spec["timeout"], spec["confirmed"], repeatable=True)
    operation = await host.prepare(name, options)
    if (version := version_of(host, operation)) != spec["version"]:
        raise PluginError(
            f"It has {version}, and the client has {spec['version']}.",
            "Install the same version everywhere.",
        )
    if spec["document"] not in (None, str(getattr(host.session, "path", None))):
        options.session = opened.open_session(spec["document"])
    if spec.get("folder"):  # it is sent as bytes, since a path need not be valid text
        folder = os.fsdecode(spec["folder"].encode("latin-1"))
    job = Job(name, options, spec["concurrency"], spec["open_field"], folder, spec["resumable"])
    return RowCaller(host, job, opened.open_session)


async def _run_all(caller: RowCaller, rows: list[Row]) -> list[Envelope]:
    runner = LocalRunner(caller)
    await runner.open()
    envelopes = await runner.exchange(rows)
    while runner.pending:
        envelopes += await runner.exchange(())
    return envelopes
