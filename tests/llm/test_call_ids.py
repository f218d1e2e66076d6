import pytest
from mcp import Client
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from plughost import AsyncWorkbench
from plughost.llm import WorkbenchToolset, run_tool_calls
from plughost.mcp._server import ToolServer
from support.model_server import Call


@pytest.fixture
def call_ids(monkeypatch):
    """Gives the call ID of each span so far. The global provider can be set only once."""
    spans, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return lambda: [
        span.attributes.get("gen_ai.tool.call.id")
        for span in spans.get_finished_spans()
        if span.name == "execute_tool add"
    ]


@pytest.fixture
async def traced(call_ids, source, world):
    async with AsyncWorkbench.open(sources=[source]) as wb:
        yield wb


async def test_each_call_of_a_reply_has_its_own_id(traced, call_ids):
    function = {"name": "add", "arguments": '{"a": 1}'}
    await run_tool_calls(traced, [{"id": id, "function": function} for id in ("a", "b")])
    await run_tool_calls(traced, [{"type": "function_call", "id": "x", "call_id": "c", **function}])
    await run_tool_calls(traced, [{"type": "tool_use", "id": "d", "name": "add", "input": {}}])
    await run_tool_calls(traced, [{"function": function}])
    assert sorted(call_ids(), key=str) == [None, "a", "b", "c", "d"]


async def test_the_toolset_passes_the_id_on(traced, call_ids, server):
    server.script([Call("add", {"a": 1}, id="mine")], "Done.")
    model = OpenAIChatModel("m", provider=OpenAIProvider(server.openai_url, api_key="test"))
    async with Agent(model, toolsets=[WorkbenchToolset(traced)]) as agent:
        await agent.run("Go.")
    assert call_ids() == ["mine"]


@pytest.mark.parametrize("search", [False, True])
async def test_an_mcp_call_has_an_id_only_if_its_client_sends_the_models(traced, call_ids, search):
    call = ("call_tool", {"name": "add", "arguments": {"a": 1}}) if search else ("add", {"a": 1})
    sent = [
        {"callId": "a"},
        {"claudecode/toolUseId": "b"},
        {},
        {"callId": 7},
        {"callId": "x" * 999},
    ]
    async with Client(ToolServer(traced, search=search).server) as client:
        for meta in sent:
            await client.call_tool(*call, meta=meta)
    assert call_ids() == ["a", "b", None, None, None]
