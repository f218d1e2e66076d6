"""Decorated functions, as operations that are staged until their plugin is committed."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from plughost._engine.base.threads import ThreadPool
from plughost._engine.model.handler import Handler
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import Request
from plughost._engine.schema.arguments import argument_checker
from plughost._engine.schema.callables import name_of
from plughost._engine.schema.results import output_encoder
from plughost._engine.schema.signature import Inputs, Outputs, Signature
from plughost.contract._capability import only_reads
from plughost.contract._declaration import Declaration, OperationRegistry


class FunctionHandler(Handler):
    def __init__(
        self,
        name: str,
        declared: Declaration,
        inputs: Inputs,
        outputs: Outputs | None,
        threads: ThreadPool,
    ) -> None:
        self.timeout, self.caches = declared.timeout, bool(declared.cache_ttl)
        # Set per instance, which saves the call path a Python frame.
        self.validate = argument_checker(name, inputs)  # type: ignore[method-assign]
        self.encode = output_encoder(outputs, round_trip=declared.point is not None)
        self.function: Callable[..., Any] = declared.function
        self._is_async = inspect.iscoroutinefunction(declared.function)
        self._is_inline = declared.inline
        self._from_host = inputs.from_host
        self._threads = threads

    def run(self, checked: dict[str, Any], request: Request) -> Coroutine[Any, Any, Any]:
        if self._from_host:
            checked = checked | {
                name: getattr(request, what) for name, what in self._from_host.items()
            }
        if self._is_async:
            return self.function(**checked)  # type: ignore[no-any-return]
        if self._is_inline:
            return _inline(self.function, checked)
        threads = self._threads.at_depth(request.depth) if request.depth else self._threads
        return threads.run(self.function, **checked)


async def _inline(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    result = function(**arguments)
    return await result if isinstance(result, Awaitable) else result


def function_operation(plugin: str, declared: Declaration, threads: ThreadPool) -> Operation:
    function = declared.function
    name = name_of(function) if declared.name is None else declared.name
    if declared.point is not None:
        name = f"{plugin}:{declared.point}"
    try:
        if not isinstance(declared.inline, bool):
            raise ValueError("inline must be True or False")
        _refuse_generators(function)
        signature = Signature(function)
        inputs, outputs = signature.inputs(), signature.outputs(declared.data_model)
    except ValueError as error:
        raise ValueError(f"Cannot register {name!r}: {error}.") from None

    capabilities = declared.required_capabilities or ()
    return Operation(
        name=name,
        plugin=plugin,
        description=inputs.description if declared.description is None else declared.description,
        input_schema=inputs.schema,
        output_schema=outputs.published if outputs else None,
        required_capabilities=capabilities,
        read_only=only_reads(capabilities) if declared.read_only is None else declared.read_only,
        idempotent=declared.idempotent,
        confirm=declared.confirm,
        timeout=declared.timeout,
        retries=declared.retries,
        cache_ttl=declared.cache_ttl,
        tags=declared.tags,
        use_cases=declared.use_cases,
        command=declared.command,
        point=declared.point,
        priority=declared.priority,
        handler=FunctionHandler(name, declared, inputs, outputs, threads),
    )


def _refuse_generators(function: Callable[..., Any]) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ValueError("a handler returns its result, and cannot yield")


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
