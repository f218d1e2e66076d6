"""`manager.workbench`: a plugin's overrides hold wherever the call comes from."""

import asyncio
import json
import socket

import pytest
import uvicorn

from plughost import PluginError, RetrievalPlugin
from plughost.llm import run_tool_calls
from plughost.mcp import http_app
from plughost.workflows import run_workflow
from support.class_plugins import field, metadata, until
from support.mcp_servers import TOKEN, over_http


class Shelf(RetrievalPlugin):
    METADATA = metadata("shelf", input_schema=[field("query")])

    def __init__(self):
        super().__init__()
        self.steps = []

    async def safe_execute(self, input_data, context):
        self.steps.append("safe_execute")
        return await super().safe_execute(input_data, context)

    async def validate(self, input_data):
        self.steps.append("validate")
        if input_data["query"] == "dust":
            raise ValueError("nobody wants that")
        return {"query": input_data["query"].upper()}

    async def execute(self, input_data, context):
        self.steps.append(input_data["query"])
        return [{"content": input_data["query"]}]


async def by_execute(manager, arguments):
    try:
        return await manager.execute("shelf", arguments)
    except PluginError as error:
        return error


async def by_sdk(manager, arguments):
    return (await manager.workbench.invoke("shelf", arguments)).to_dict()


async def by_map(manager, arguments):
    return [envelope.to_dict() for envelope in await manager.workbench.map("shelf", [arguments])]


async def by_a_model(manager, arguments):
    function = {"name": "shelf", "arguments": json.dumps(arguments)}
    call = {"id": "1", "type": "function", "function": function}
    return await run_tool_calls(manager.workbench, {"role": "assistant", "tool_calls": [call]})


async def by_workflow(manager, arguments):
    steps = {"look": {"call": "shelf", "args": arguments}}
    return await run_workflow(manager.workbench, {"version": 1, "name": "w", "steps": steps})


async def by_mcp(manager, arguments):
    app = http_app(manager.workbench, token=TOKEN)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await until(lambda: server.started)
            async with over_http(url) as client:
                return await client.call_tool("shelf", arguments)
        finally:
            server.should_exit = True
            await serving


@pytest.mark.parametrize("call", [by_execute, by_sdk, by_map, by_a_model, by_workflow, by_mcp])
async def test_each_override_runs_once_on_every_surface(manager, call):
    await manager.register(shelf := Shelf())

    assert "JUG" in repr(await call(manager, {"query": "jug"}))
    assert "nobody wants that" in repr(await call(manager, {"query": "dust"}))
    assert shelf.steps == ["safe_execute", "validate", "JUG", "safe_execute", "validate"]
    assert manager.metrics.plugin_report("shelf")["executions"] == 2


async def test_the_workbench_follows_the_manager(manager, add):
    def offered():
        return [tool.name for tool in manager.workbench.tools(permitted_only=True)]

    first = await add("first")
    await add("second", permissions=["llm_call"])
    assert offered() == ["first", "second"]
    first.config.enabled = False
    manager.revoke_permission("second", "llm_call")
    assert offered() == []
    assert (await manager.workbench.call("first")).error.code == "plugin_unavailable"
    assert (await manager.workbench.call("second")).error.code == "not_permitted"


async def test_a_calls_own_timeout_overrules_the_config(manager, add):
    await add(run=lambda data: asyncio.sleep(0.05, "rested"), config={"timeout": 0.001})
    assert (await manager.workbench.invoke("probe", timeout=50)).data == "rested"


async def test_a_result_that_is_not_json_fails_only_outside_execute(manager, add):
    await add(run=lambda data: {"handle": object()})
    assert "handle" in await manager.execute("probe", {})
    assert (await manager.workbench.call("probe")).error.code == "invalid_output"
