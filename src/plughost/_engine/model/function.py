"""Decorated functions, as operations that are staged until their plugin is committed."""

import inspect
from asyncio import CancelledError
from collections.abc import Callable, Coroutine
from contextvars import copy_context
from functools import partial
from typing import Any

from plughost._engine.base.deadlines import within
from plughost._engine.base.explaining import StrayCancellation
from plughost._engine.base.guests import join_loop
from plughost._engine.base.json_schema import has_files
from plughost._engine.base.threads import ThreadPool, is_awaitable
from plughost._engine.model.handler import Handler, Outcome
from plughost._engine.model.operation import Operation
from plughost._engine.model.outlet import ENDED
from plughost._engine.model.producer import EXHAUSTED, Producer
from plughost._engine.model.request import Request
from plughost._engine.schema.arguments import argument_checker
from plughost._engine.schema.callables import name_of
from plughost._engine.schema.results import output_encoder, plain_type, written_output
from plughost._engine.schema.signature import Inputs, Results, Signature
from plughost.contract._capability import only_reads
from plughost.contract._declaration import Declaration, OperationRegistry


class FunctionHandler(Handler):
    def __init__(
        self,
        name: str,
        declared: Declaration,
        inputs: Inputs,
        results: Results,
        threads: ThreadPool,
    ) -> None:
        self.timeout, self.caches = declared.timeout, bool(declared.cache_ttl)
        # Set per instance, which saves the call path a Python frame.
        self.validate = argument_checker(name, inputs)  # type: ignore[method-assign]
        self.encode = output_encoder(results.whole, round_trip=declared.point is not None)
        self.scalar_types, self.plain_type = inputs.scalar_types, plain_type(results.whole)
        self.function: Callable[..., Any] = declared.function
        self._is_async = inspect.iscoroutinefunction(declared.function)
        self.is_inline = declared.inline and not self._is_async
        self.needs_task, self.blocks = self._is_async, not self._is_async
        self._from_host = inputs.from_host
        self._threads = threads

    def run(self, checked: dict[str, Any], request: Request) -> Coroutine[Any, Any, Any]:
        if self._from_host:
            checked = checked | self._hosts_arguments(request)
        if self._is_async:
            return self.function(**checked)  # type: ignore[no-any-return]
        if self.is_inline:
            return _inline(self.function, checked, request)
        threads = self._threads.at_depth(request.depth) if request.depth else self._threads
        return threads.run(partial(self.function, **checked))

    def _hosts_arguments(self, request: Request) -> dict[str, Any]:
        return {name: getattr(request, what) for name, what in self._from_host.items()}


class GeneratorHandler(FunctionHandler):
    """Its items go to the request's outlet, each checked and limited by itself."""

    def __init__(
        self,
        name: str,
        declared: Declaration,
        inputs: Inputs,
        results: Results,
        threads: ThreadPool,
    ) -> None:
        super().__init__(name, declared, inputs, results, threads)
        self._encode_item = output_encoder(results.item, round_trip=declared.point is not None)
        self._is_async |= inspect.isasyncgenfunction(declared.function)
        self.needs_task, self.blocks = True, not self._is_async
        self._package = results.package

    def run(self, checked: dict[str, Any], request: Request) -> Coroutine[Any, Any, Any]:
        assert request.outlet is not None
        encode = partial(written_output, self._encode_item, limit=request.output_bytes)
        make = partial(self.function, **checked | self._hosts_arguments(request))
        producer = Producer(request.name, self._package, request.outlet, encode)
        return producer.run(make, is_async=self._is_async, is_inline=self.is_inline)

    def outcome(self, returned: Any, request: Request) -> Outcome:
        return ENDED if returned is EXHAUSTED else super().outcome(returned, request)


async def _inline(function: Callable[..., Any], arguments: dict[str, Any], request: Request) -> Any:
    try:
        result = copy_context().run(function, **arguments)
    except (CancelledError, GeneratorExit) as error:
        raise StrayCancellation from error
    if not is_awaitable(type(result)):
        return result

    async def awaited() -> Any:
        return await result

    await join_loop()
    return await within(request.timeout, awaited(), 0, request)


def function_operation(plugin: str, declared: Declaration, threads: ThreadPool) -> Operation:
    function = declared.function
    name = name_of(function) if declared.name is None else declared.name
    if declared.point is not None:
        name = f"{plugin}:{declared.point}"
    try:
        if not isinstance(declared.inline, bool):
            raise ValueError("inline must be True or False")
        signature = Signature(function)
        inputs, results = signature.inputs(), signature.results(declared.data_model)
    except ValueError as error:
        raise ValueError(f"Cannot register {name!r}: {error}.") from None

    kind = GeneratorHandler if results.streams else FunctionHandler
    capabilities = declared.required_capabilities or ()
    return Operation(
        name=name,
        plugin=plugin,
        description=inputs.description if declared.description is None else declared.description,
        input_schema=inputs.schema,
        output_schema=results.whole.published if results.whole else None,
        required_capabilities=capabilities,
        read_only=only_reads(capabilities) if declared.read_only is None else declared.read_only,
        idempotent=declared.idempotent,
        confirm=declared.confirm,
        timeout=declared.timeout,
        retries=declared.retries,
        cache_ttl=declared.cache_ttl,
        tags=declared.tags,
        use_cases=declared.use_cases,
        streams=results.streams,
        takes_files=has_files(inputs.schema),
        command=declared.command,
        point=declared.point,
        priority=declared.priority,
        handler=kind(name, declared, inputs, results, threads),
    )


class Staging(OperationRegistry):
    """What one plugin has registered so far. Nobody can call it until it is committed."""

    def __init__(self, plugin: str) -> None:
        self._plugin = plugin
        self._operations: dict[str, Operation] = {}
        self._sealed = False
        # A pool for each plugin, so that one whose handlers block cannot starve the others.
        self._threads = ThreadPool(plugin)

    def _declare(self, declaration: Declaration) -> None:
        self._stage(function_operation(self._plugin, declaration, self._threads))

    def _stage(self, operation: Operation) -> None:
        if self._sealed:
            raise RuntimeError(
                f"Too late to add {operation.name!r}: {self._plugin!r} is already registered. "
                "Declare every operation inside register(api)."
            )
        if operation.point and operation.name in self._operations:
            raise ValueError(
                f"{self._plugin!r} implements {operation.point!r} twice. Join the two functions."
            )
        if operation.name in self._operations:
            raise ValueError(f"{self._plugin!r} registers {operation.name!r} twice. Rename one.")
        self._operations[operation.name] = operation

    def _staged(self) -> list[Operation]:
        return list(self._operations.values())

    def _seal(self) -> list[Operation]:
        self._sealed = True
        return self._staged()
