import json

import pytest

PROGRAM = """
    import json
    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from plughost import Workbench

    spans, reader, provider = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(provider)
    metrics.set_meter_provider(MeterProvider([reader]))
    with Workbench.open() as wb, trace.get_tracer("app").start_as_current_span("request") as root:
        seen = wb.call("current_span").data
        wb.call("current_span", secret="hunter2")
    good, bad, _ = spans.get_finished_spans()
    [metric] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    print(json.dumps({
        "name": good.name,
        "continues": [good.parent.span_id, good.context.span_id] == [root.context.span_id, seen],
        "attributes": dict(bad.attributes),
        "metric": [metric.name, len(metric.data.data_points)],
    }))
"""
REGISTER = """
    from opentelemetry import trace
    tool(name="current_span")(lambda: trace.get_current_span().get_span_context().span_id)
"""


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_call_is_a_span_that_continues_into_the_plugin(world, isolation):
    world.plugin("traced", REGISTER, isolation=isolation)
    result = world.python(PROGRAM)
    assert result.stderr == ""
    report = result.json
    assert (report["name"], report["continues"]) == ("execute_tool current_span", True)
    assert report["attributes"]["gen_ai.operation.name"] == "execute_tool"
    assert report["attributes"]["error.type"] == "invalid_arguments"
    assert "gen_ai.tool.call.id" not in report["attributes"]
    assert len(report["attributes"]["plughost.correlation_id"]) == 24
    assert report["metric"] == ["gen_ai.client.operation.duration", 2]
    assert "hunter2" not in json.dumps(report)


def test_when_off_nothing_is_imported_and_no_logging_is_configured(world):
    world.plugin("plain", "tool(name='one')(lambda: 1)")
    result = world.python("""
        import logging, sys
        from plughost import Workbench
        Workbench.open().call("one")
        handlers = logging.root.handlers + logging.getLogger("plughost").handlers
        print("opentelemetry" in sys.modules, handlers)
    """)
    assert result.text == "False []\n"


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_stream_is_one_span_that_its_reader_is_not_within(world, isolation):
    register = """
        from opentelemetry import trace
        @tool
        def spans():
            for _ in range(1500):
                yield trace.get_current_span().get_span_context().span_id
    """
    world.plugin("traced", register, isolation=isolation)
    set_up = PROGRAM.partition("    with Workbench")[0]
    result = world.python(f"""{set_up}
    with Workbench.open() as wb, trace.get_tracer("app").start_as_current_span("request") as root:
        seen = {{(item.data, trace.get_current_span()) for item in wb.stream("spans")}}
    stream, _ = spans.get_finished_spans()
    print(seen == {{(stream.context.span_id, root)}}, stream.parent == root.context)
    """)
    assert (result.stdout.strip(), result.stderr) == ("True True", "")
