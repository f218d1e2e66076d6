"""A decorated function, as an operation."""

import inspect
from collections.abc import Callable
from typing import Any

from plughost._engine.base.threads import ThreadPool
from plughost._engine.model.handler import Handler
from plughost._engine.model.operation import Operation
from plughost._engine.model.outcome import Outcome, outcome_of
from plughost._engine.model.request import Request
from plughost._engine.schema.arguments import argument_checker
from plughost._engine.schema.results import output_encoder
from plughost._engine.schema.signature import Inputs, Outputs, Signature
from plughost.contract._capability import only_reads
from plughost.contract._declaration import Declaration


class FunctionHandler(Handler):
    def __init__(
        self,
        name: str,
        declared: Declaration,
        inputs: Inputs,
        outputs: Outputs | None,
        threads: ThreadPool,
    ) -> None:
        self.timeout = declared.timeout
        # Set per instance, which saves the call path a Python frame.
        self.validate = argument_checker(name, inputs)  # type: ignore[method-assign]
        self.encode = output_encoder(outputs)
        self._function = declared.function
        self._is_async = inspect.iscoroutinefunction(declared.function)
        self._from_host = inputs.from_host
        self._threads = threads

    async def run(self, checked: dict[str, Any], request: Request) -> Outcome:
        if self._from_host:
            checked = checked | {
                name: getattr(request, what) for name, what in self._from_host.items()
            }
        if self._is_async:
            returned = await self._function(**checked)
        else:
            returned = await self._threads.run(self._function, **checked)
        return outcome_of(returned, request, self._function, self.encode)


def function_operation(plugin: str, declared: Declaration, threads: ThreadPool) -> Operation:
    function = declared.function
    name = getattr(function, "__name__", "") if declared.name is None else declared.name
    try:
        _refuse_generators(function)
        signature = Signature(function)
        inputs, outputs = signature.inputs(), signature.outputs(declared.data_model)
    except ValueError as error:
        raise ValueError(f"Cannot register {name!r}: {error}.") from None

    capabilities = declared.required_capabilities or ()
    documented = inspect.getdoc(function) if inspect.isroutine(function) else None
    return Operation(
        name=name,
        plugin=plugin,
        description=(documented or "") if declared.description is None else declared.description,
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
        handler=FunctionHandler(name, declared, inputs, outputs, threads),
    )


def _refuse_generators(function: Callable[..., Any]) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ValueError("a handler returns its result, and cannot yield")
