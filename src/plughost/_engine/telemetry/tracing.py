"""OpenTelemetry spans and metrics, by the GenAI conventions.

They are on when the program has set up an OpenTelemetry SDK before it opens the host.
Otherwise nothing is imported, and the call path has no trace of them.
"""

import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from time import perf_counter
from typing import TYPE_CHECKING, Any

from plughost._engine.base.cancellation import GaveUp
from plughost._engine.base.identity import Identity
from plughost._engine.model.handler import WAITING
from plughost._engine.model.request import PLAIN, CallOptions
from plughost.contract._envelope import Envelope

if TYPE_CHECKING:  # a worker has no registry
    from plughost._engine.model.registry import Registry

Caller = Callable[..., Coroutine[Any, Any, Envelope]]
_BUCKETS = [0.01 * 2**power for power in range(14)]


def is_configured() -> bool:
    if "opentelemetry.sdk" not in sys.modules:
        return False
    from opentelemetry import metrics, trace

    providers = (trace.get_tracer_provider(), metrics.get_meter_provider())
    return not all(
        type(provider).__name__.lstrip("_").startswith("Proxy") for provider in providers
    )


def traced(call: Caller, registry: "Registry", identity: Identity) -> Caller:
    """`call`, with a span around it and its duration in a histogram, if they are on."""
    if not is_configured():
        return call
    from opentelemetry import metrics, trace

    tracer = trace.get_tracer(identity.name, identity.version)
    durations = metrics.get_meter(identity.name, identity.version).create_histogram(
        "gen_ai.client.operation.duration",
        unit="s",
        description="Duration of a tool call.",
        explicit_bucket_boundaries_advisory=_BUCKETS,
    )

    async def traced_call(
        name: str, arguments: Any, options: CallOptions = PLAIN, gave_up: GaveUp | None = None
    ) -> Envelope:
        route = registry.route(name) if isinstance(name, str) else None
        operation = route[0] if route else None
        tool = operation.name if operation else "unknown"  # a caller's text must not be a label
        labels = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
        attributes = labels | {"gen_ai.tool.type": "function"}
        if operation:
            attributes["gen_ai.tool.description"] = operation.description
            attributes[f"{identity.name}.plugin"] = operation.plugin
        if options.tool_call_id:
            attributes["gen_ai.tool.call.id"] = options.tool_call_id
        started = perf_counter()
        with tracer.start_as_current_span(f"execute_tool {tool}", attributes=attributes) as span:
            envelope = await call(name, arguments, options, gave_up)
            if envelope is WAITING:
                span.update_name(f"confirm {tool}")
                span.set_attribute("gen_ai.operation.name", "confirm")
                return envelope
            span.set_attribute(f"{identity.name}.correlation_id", envelope.meta["correlation_id"])
            if envelope.error:
                # The code alone: a message may quote the arguments, which are opt-in.
                labels["error.type"] = envelope.error.code
                span.set_attribute("error.type", envelope.error.code)
                span.set_status(trace.StatusCode.ERROR, envelope.error.code)
            durations.record(perf_counter() - started, labels)
        return envelope

    return traced_call


def current_trace() -> dict[str, str]:
    """The W3C headers that let a worker continue the current trace."""
    carrier: dict[str, str] = {}
    if "opentelemetry.sdk" in sys.modules:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(carrier)
    return carrier


@contextmanager
def continuing(carrier: dict[str, str]) -> Iterator[None]:
    """Make the host's span the current one, where the plugin can import OpenTelemetry."""
    if not carrier or not find_spec("opentelemetry"):
        yield
        return
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    token = context.attach(TraceContextTextMapPropagator().extract(carrier))
    try:
        yield
    finally:
        context.detach(token)
