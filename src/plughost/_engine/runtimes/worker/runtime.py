"""A plugin whose code runs in workers, and the handlers that reach it."""

from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from plughost._engine.base.deadlines import within
from plughost._engine.base.json_input import from_untrusted_json
from plughost._engine.model.handler import Handler, Outcome
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import Request, is_duration
from plughost._engine.model.runtime import Crash, ManifestData, OnChange, Runtime, State
from plughost._engine.model.transfer import pack_arguments
from plughost._engine.runtimes.worker.messages import HandlerState
from plughost._engine.runtimes.worker.pool import Pool, PoolTerms
from plughost._engine.runtimes.worker.remote import RemoteWorker
from plughost.contract._errors import PluginError

NewWorker = Callable[[Callable[[HandlerState], None], OnChange], RemoteWorker]


class WorkerRuntime(Runtime):
    """The first worker takes the steps. Any other must register what that one did."""

    def __init__(self, new_worker: NewWorker, terms: PoolTerms, on_change: OnChange) -> None:
        self._on_change = on_change
        self._registered: list[tuple[Operation, bool]] = []
        self._handlers: dict[str, RemoteHandler] = {}
        self._pool = Pool(
            lambda changed: new_worker(self._update_handler, changed),
            self._bring_up,
            terms,
            self._changed,
        )
        self._first = self._pool.first

    @property
    def state(self) -> State:  # type: ignore[override]
        return self._pool.state

    @property
    def workers(self) -> int:  # type: ignore[override]
        return len(self._pool.workers)

    @property
    def ended_workers(self) -> int:  # type: ignore[override]
        return self._pool.ended

    async def open(self) -> ManifestData:
        return await self._first.open()

    async def register(self) -> list[Operation]:
        self._registered = await self._first.register()
        unique = {one.name: (one, blocks) for one, blocks in self._registered}.values()
        self._handlers = {
            one.name: RemoteHandler(self._pool, one, blocks) for one, blocks in unique
        }
        return [replace(one, handler=self._handlers[one.name]) for one, _ in unique]

    async def start(self) -> None:
        await self._first.start()
        self._pool.open(has_blocking=any(blocks for _, blocks in self._registered))

    async def check_health(self) -> None:
        await self._first.check_health()

    async def stop(self) -> None:
        await self._pool.close()

    async def _bring_up(self, worker: RemoteWorker) -> None:
        await worker.open()
        if await worker.register() != self._registered:
            raise PluginError(
                "It registered other operations than the first one did.",
                "A plugin must register the same in each of its workers.",
            )
        await worker.start()

    def _changed(self, crash: Crash | None) -> None:
        # What a worker has said of a handler ends with it, and the others say only what changes.
        for worker in self._pool.workers:
            for state in worker.handler_states.values():
                self._update_handler(state)
        self._on_change(crash)

    def _update_handler(self, state: HandlerState) -> None:
        if handler := self._handlers.get(state.operation):
            handler.available = state.available
            handler.timeout = state.timeout if is_duration(state.timeout) else None


class RemoteHandler(Handler):
    decode = staticmethod(from_untrusted_json)

    def __init__(self, pool: Pool, operation: Operation, blocks: bool) -> None:
        self.timeout = operation.timeout
        self.caches = bool(operation.cache_ttl) or operation.self_guarded
        self.needs_task, self.blocks = operation.streams, blocks
        self.most_at_once = pool.most if blocks and pool.most > 1 else None
        self._pool = pool

    def validate(self, arguments: dict[str, Any], request: Request) -> bytes:
        """Only that they can cross: the types, and so the rest of the check, are in the worker."""
        return pack_arguments(request.name, arguments)

    async def preflight(self, checked: bytes, request: Request) -> None:
        await within(request.timeout, self._pool.invoke(checked, request, True, self.blocks))

    def run(self, checked: bytes, request: Request) -> Coroutine[Any, Any, Outcome]:
        return self._pool.invoke(checked, request, False, self.blocks)

    def outcome(self, returned: Outcome, request: Request) -> Outcome:
        return returned
