from contextlib import suppress

import pytest
from pydantic_ai import Agent, AgentRunError
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel

from plughost import AsyncWorkbench, ExecutionContext
from plughost.llm import WorkbenchToolset
from support.console_model import CutCall
from support.model_server import Call


@pytest.fixture(autouse=True)
def _at_the_scripted_server(server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("model", [OpenAIChatModel, OpenAIResponsesModel, AnthropicModel])
async def test_an_agent_uses_operations_and_outlives_its_mistakes(source, server, model):
    mistakes = [[Call("add", {"a": "one"})]] * 3
    server.script(*mistakes, [Call("label", {"tags": '["x"]', "sizes": {"m": 2}})], "Done.")
    async with (
        AsyncWorkbench.open(sources=[source]) as wb,
        Agent(model("m"), toolsets=[WorkbenchToolset(wb)]) as agent,
    ):
        assert (await agent.run("Go.")).output == "Done."
    *errors, result = server.results
    assert ["Error (invalid_arguments)" in error for error in errors] == [True] * 3
    assert result == '{"tags":["x"],"sizes":{"m":2},"note":""}'


@pytest.mark.parametrize("model", [OpenAIChatModel, OpenAIResponsesModel, AnthropicModel])
async def test_a_streamed_run_works_with_a_sync_workbench(wb, server, model):
    server.script([Call("add", {"a": 1})], "It is 11.")
    agent = Agent(model("m"), toolsets=[WorkbenchToolset(wb)])
    async with agent, agent.run_stream("Go.") as run:
        assert await run.get_output() == "It is 11."
    assert server.results == ["11"]


async def test_the_application_chooses_the_tools_confirms_and_watches(wb, server):
    seen = {}

    async def watch(call, envelope):
        seen[call.id] = envelope.data if envelope.ok else envelope.error.code

    toolset = WorkbenchToolset(
        wb,
        only=["send", "upload", "whoami"],
        confirm=lambda request: request.arguments["to"] == request.context.user_id,
        context=lambda run: ExecutionContext(user_id=run.deps),
        on_result=watch,
    )
    calls = [
        Call("send", {"to": "ann"}, id="agreed"),
        Call("send", {"to": "all"}, id="declined"),
        Call("send", '{"to": ', id="broken"),
        Call("whoami", id="context"),
        Call("add", {"a": 1}, id="not offered"),
    ]
    server.script(calls, "Done.")
    async with Agent(OpenAIChatModel("m"), toolsets=[toolset], deps_type=str) as agent:
        await agent.run("Go.", deps="ann")

    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["send", "whoami"]
    assert seen == {
        "agreed": "sent to ann",
        "declined": "needs_confirmation",
        "broken": "invalid_arguments",
        "context": "ann",
    }


@pytest.mark.parametrize("cause", [None, "length", "filter"])
@pytest.mark.parametrize("model", [OpenAIChatModel, OpenAIResponsesModel, AnthropicModel])
async def test_a_call_in_a_stream_that_was_cut_is_not_run(wb, server, model, cause):
    server.script(CutCall("whoami", cause), "Done.")
    agent = Agent(model("m"), toolsets=[WorkbenchToolset(wb)])

    # pydantic-ai itself gives up on some of these.
    with suppress(AgentRunError):
        async with agent, agent.run_stream("Go.") as run:
            await run.get_output()

    assert server.requests
    assert all(plugin["calls"] == plugin["refusals"] for plugin in wb.health().values())
