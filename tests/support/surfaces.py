"""Every surface, reduced to one function: `call(name, arguments)` gives an envelope's JSON."""

import json
import os
from contextlib import ExitStack, contextmanager
from functools import partial
from uuid import uuid4

from anyio.from_thread import start_blocking_portal
from mcp import MCPError
from typer.testing import CliRunner

from plughost import cli
from plughost._engine.model.files import without_contents
from plughost.llm import run_tool_calls
from plughost.workflows import WorkflowError, run_workflow
from support.console_server import TOKEN, running_console
from support.mcp_servers import LEGACY, over_http, over_stdio
from support.world import Result


def run_command(world, *arguments):
    """The command line in this process, for tests that run too many to start one for each."""
    variables = {"PLUGHOST_HOME": os.fspath(world.home)}
    words = [*map(str, arguments)]
    done = CliRunner().invoke(cli.build(), words, env=variables, catch_exceptions=False)
    return Result(done.exit_code, done.stdout, done.stderr)


@contextmanager
def open_surfaces(world):
    """Each surface's `call`, by name. The SDK gets JSON text, to which the size limit applies."""
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())

        def enter_async(manager):
            return stack.enter_context(portal.wrap_async_context_manager(manager))

        wb = stack.enter_context(world.open(home=world.home))
        async_wb = enter_async(world.open_async(home=world.home))
        console = stack.enter_context(running_console(home=world.home))
        stdio = enter_async(over_stdio(world, protocol=LEGACY))
        http = enter_async(over_http(f"{console.url}/mcp", token=TOKEN))
        yield {
            "Workbench": lambda name, arguments: wb.invoke(name, json.dumps(arguments)).to_dict(),
            "AsyncWorkbench": partial(portal.call, _invoke, async_wb),
            "Workbench.map": lambda name, row: wb.map(name, [json.dumps(row)])[0].to_dict(),
            "call command": partial(_call_command, world),
            "map command": partial(_map_command, world),
            "tool calling": partial(_tool_call, wb),
            "MCP over stdio": partial(portal.call, _mcp_call, stdio),
            "MCP over HTTP": partial(portal.call, _mcp_call, http),
            "console": partial(_console_call, console),
            "workflow": partial(_workflow_step, wb),
        }


async def _invoke(wb, name, arguments):
    return (await wb.invoke(name, json.dumps(arguments))).to_dict()


def _call_command(world, name, arguments):
    done = run_command(world, "call", name, "--args", json.dumps(arguments), "--json")
    assert done.exit_code == (0 if done.json["ok"] else 1)
    return done.json


def _map_command(world, name, arguments):
    rows, out = world.cwd / "rows.jsonl", world.cwd / f"{uuid4()}.jsonl"
    rows.write_text(json.dumps(arguments) + "\n")
    done = run_command(world, "map", name, rows, "--out", out, "--json")
    assert done.exit_code == (0 if done.json["ok"] else 1)
    # What would fail every row fails the whole command.
    return json.loads(out.read_bytes()) if out.exists() else done.json


def _tool_call(wb, name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": "1", "type": "function", "function": function}
    seen = []
    [message] = run_tool_calls(
        wb,
        {"role": "assistant", "content": None, "tool_calls": [call]},
        on_result=lambda call, envelope: seen.append(envelope),
    )
    [envelope] = seen
    if envelope.ok:
        assert json.loads(message["content"]) == without_contents(envelope)
    else:
        assert message["content"].startswith(f"Error ({envelope.error.code}): ")
    return envelope.to_dict()


async def _mcp_call(client, name, arguments):
    try:
        result = await client.call_tool(name, arguments)
    except MCPError as error:  # to the protocol, an unknown tool is a fault in the request
        return {"ok": False, "error": error.data}
    envelope = {"data": result.structured_content} | result.meta["plughost/envelope"]
    assert result.is_error is not envelope["ok"]
    return envelope


def _console_call(console, name, arguments):
    response = console.call(name, **arguments)
    assert response.is_success is response.json()["ok"]
    return response.json()


def _workflow_step(wb, name, arguments):
    workflow = {"version": 1, "steps": {"only": {"call": name, "args": arguments}}}
    try:
        return run_workflow(wb, workflow).steps["only"].envelope.to_dict()
    except WorkflowError as error:
        return {"ok": False, "error": {"code": error.code, "message": error.message}}
