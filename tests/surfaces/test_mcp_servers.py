"""An MCP server's tools, whatever their schemas, and the user's say over them, on each surface."""

import asyncio
import base64
import io
import json
import runpy

import jsonschema
import pytest
from mcp.shared.subscriptions import ToolsListChanged
from PIL import Image
from typer.testing import CliRunner

from plughost import Application, FunctionToolSource, PluginError, cli
from plughost.llm import descriptor, descriptors, run_tool_calls
from plughost.testing import open_plugin
from plughost.workflows import WorkflowError, run_workflow
from support import model_rules, odd_tools, plain_servers
from support.console_server import running_console
from support.mcp_servers import LEGACY, MODERN, User, error_of, over_stdio, soon, tool_names
from support.odd_tools import TEXT, WHOLE
from support.surfaces import open_surfaces, run_command

LINES = 'He said "yes".\nC:\\temp'
READ_ONLY = {"annotations": {"readOnlyHint": True}}


def picture():
    Image.new("RGB", (2, 2)).save(content := io.BytesIO(), "PNG")
    data = base64.b64encode(content.getvalue()).decode()
    return {"type": "image", "mimeType": "image/png", "data": data}


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def plain(world):
    plain_servers.add(world)
    plain_servers.serve_too(world, *odd_tools.TOOLS)
    return world


def ask(wb, name, arguments):
    call = {"type": "tool_use", "id": "1", "name": name, "input": arguments}
    [message] = run_tool_calls(wb, {"role": "assistant", "content": [call]})
    return message["content"][0]["content"]


def test_an_error_of_a_tool_is_the_same_on_every_surface(world):
    plain_servers.add(world)
    with open_surfaces(world) as surfaces:
        for name, call in surfaces.items():
            answer = call("plain_echo", {"text": "a", "more": 1})
            assert answer["error"]["code"] == "tool_error", name
            assert "'more'" in answer["error"]["message"], name


def test_odd_schemas_spoil_no_list_and_no_page_of_help(plain):
    listing = run_command(plain, "tools", "list").stdout
    assert max(map(len, listing.splitlines())) < 300
    assert "\x1b" not in listing
    for tool in odd_tools.TOOLS:
        assert f"plain_{tool['name']} " in listing
        page = run_command(plain, "call", f"plain_{tool['name']}", "--help")
        assert f"plain_{tool['name']} [OPTIONS]" in page.stdout
    assert "b=VALUE" in run_command(plain, "call", "plain_unlisted", "--help").stdout
    assert "[/bold] :smile:" in run_command(plain, "tools", "show", "plain_markup").stdout
    assert plain_servers.starts(plain) == 1


def test_an_export_leaves_out_only_what_its_provider_would_refuse(plain):
    done = run_command(plain, "tools", "list", "--format", "anthropic")
    accepted, _ = model_rules.read_anthropic({"max_tokens": 1, "messages": [], "tools": done.json})
    assert {"plain_anyOf", "plain_tree"} <= accepted.keys()
    assert "plain_names" not in accepted
    assert "plain_names. The argument name 'a b'" in done.stderr


@pytest.mark.parametrize("strict", [False, True])
def test_openai_takes_every_odd_tool(plain, strict):
    with plain.open() as wb:
        tools = wb.tools()
    body = {"messages": [], "tools": descriptors(tools, "openai", strict=strict)}
    accepted, _ = model_rules.read_chat(body)
    assert len(accepted) == len(tools)
    body = {"input": "", "tools": descriptors(tools, "openai-responses", strict=strict)}
    assert model_rules.read_responses(body)[0] == accepted
    assert accepted["plain_oneOf"]["properties"] == {"a": WHOLE, "b": WHOLE}
    assert '(anyOf: [{"required": ["a"]}' in accepted["plain_either"]["description"]


def test_strict_mode_closes_an_object_only_where_the_call_then_works(world):
    def taking(name, **members):
        return {"name": name, "inputSchema": {"type": "object", "properties": members}}

    pair = {"type": "object", "properties": {"a": TEXT, "b": WHOLE}, "required": ["a"]}
    plain_servers.add(world)
    plain_servers.serve_too(
        world,
        taking("usual", pair=pair, n=WHOLE),
        taking("unlisted", pair=pair | {"required": ["c"]}),
        taking("choice", pair={"anyOf": [pair, {"type": "object", "properties": {"c": TEXT}}]}),
        taking("type_list", pair=pair | {"type": ["object", "string"]}),
        taking("two_places", pair=pair | {"anyOf": [pair | {"properties": {"a": TEXT}}]}),
    )
    with world.open() as wb:
        described = [descriptor(tool, "openai-responses", strict=True) for tool in wb.tools()]
        got = ask(wb, "plain_usual", {"pair": {"a": "x", "b": None}, "n": None})
    assert {one["name"] for one in described if one["strict"]} == {"plain_echo", "plain_usual"}
    assert json.loads(got) == ["usual", {"pair": {"a": "x"}}]


def test_a_model_gets_a_servers_text_as_text_and_a_plugins_as_json(plain):
    plain.plugin("own", f"@tool\ndef own_text() -> str:\n    return {LINES!r}")
    with plain.open() as wb:
        assert ask(wb, "plain_echo", {"text": LINES}) == LINES
        assert ask(wb, "plain_echo", {"text": ""}) == '""'
        assert ask(wb, "own_text", {}) == json.dumps(LINES)
        words, image = ask(wb, "plain_answer", {"result": {"content": [text(LINES), picture()]}})
    assert words["text"].startswith(f'{LINES}\n{{"name":')
    assert image["source"]["data"] == picture()["data"]


def test_call_reads_words_by_the_servers_schema_and_saves_its_images(plain):
    def sent(*words):
        return json.loads(run_command(plain, "call", *words).stdout)[1]

    assert sent("plain_type_lists", "a=1", "b=1") == {"a": 1, "b": "1"}
    assert sent("plain_names", "a.b=1", "a b=2", "class=3") == {"a.b": 1, "a b": 2, "class": 3}
    result = json.dumps({"content": [picture()]})
    run_command(plain, "call", "plain_answer", f"result={result}", "--save", plain.cwd / "out")
    [saved] = (plain.cwd / "out").iterdir()
    assert saved.read_bytes() == base64.b64decode(picture()["data"])


def test_help_and_an_unknown_command_start_no_server(plain):
    assert "not listed yet" not in run_command(plain, "--help").stdout
    assert "No such command" in run_command(plain, "nothing").stderr
    assert plain_servers.starts(plain) == 0
    assert "text=TEXT" in run_command(plain, "call", "plain_echo", "--help").stdout


def test_help_lists_only_the_applications_commands_that_the_user_keeps(world):
    source = FunctionToolSource("own")
    source.tool(name="own_kept", command="kept")(lambda: 1)
    source.tool(name="own_dropped", command="dropped")(lambda: 2)
    world.set("plugin.own.operations", ["own_kept"])
    program = cli.build(Application(sources=[source]))
    page = CliRunner().invoke(program, ["--help"], env={"PLUGHOST_HOME": str(world.home)}).stdout
    assert ("kept" in page, "dropped" in page) == (True, False)


def test_check_points_a_servers_user_to_doctor(plain):
    done = run_command(plain, "plugins", "check", "plain")
    assert (done.exit_code, plain_servers.starts(plain)) == (1, 0)
    assert "plughost plugins doctor plain" in done.stderr


def test_a_batch_reads_a_table_and_resumes_only_with_the_same_command(plain):
    plain_servers.serve_too(plain, odd_tools.named("closed") | READ_ONLY)
    rows, out = plain.cwd / "rows.csv", plain.cwd / "out.jsonl"
    rows.write_text("a,n\n007,1.5\nx,\n")
    words = ("map", "plain_closed", rows, "--out", out)
    assert run_command(plain, *words).exit_code == 0
    sent = [json.loads(json.loads(line)["data"])[1] for line in out.read_text().splitlines()]
    assert sent == [{"a": "007", "n": 1.5}, {"a": "x"}]

    out.write_text(out.read_text().splitlines(keepends=True)[0])
    assert run_command(plain, *words, "--resume").exit_code == 0
    plain.set("plugin.plain.mcp.command", [*plain_servers.command(plain), "--another-database"])
    refused = run_command(plain, *words, "--resume")
    assert (refused.exit_code, "changed" in refused.stderr) == (1, True), refused.stderr


def test_a_workflow_takes_keys_that_fit_a_pattern_and_believes_the_servers_hint(world):
    plain_servers.add(world)
    plain_servers.serve_too(world, odd_tools.named("patterned") | READ_ONLY)
    step = {"call": "plain_patterned", "args": {"n1": 1}}
    with world.open() as wb:
        assert run_workflow(wb, {"version": 1, "steps": {"a": step}}).steps["a"].ok
        with pytest.raises(WorkflowError, match="readOnlyHint"):
            run_workflow(wb, {"version": 1, "steps": {"a": {"call": "plain_about"}}})


def test_a_workflow_says_that_it_cannot_ask_for_the_users_confirmation(world):
    plain_servers.add(world, confirm=["plain_echo"])
    workflow = {"version": 1, "steps": {"a": {"call": "plain_echo", "args": {"text": "a"}}}}
    with world.open() as wb:
        [problem] = run_workflow(wb, workflow).steps["a"].problems
    assert ("nobody to ask" in problem, "--yes" in problem) == (True, False)
    with world.open(confirm=lambda request: True) as wb:
        assert run_workflow(wb, workflow).steps["a"].data == "a"


def test_a_generated_client_can_give_every_argument(plain):
    run_command(plain, "tools", "stubs", "--out", file := plain.cwd / "client.py")
    with plain.open() as wb:
        client = runpy.run_path(str(file))["Client"](wb)
        assert json.loads(client.plain_patterned(n1=1))[1] == {"n1": 1}
        assert json.loads(client.plain_names(class_=1))[1] == {"class": 1}
        assert json.loads(client.plain_with_hyphen())[0] == "with-hyphen"
        with pytest.raises(TypeError, match="'b'"):
            client.plain_unlisted(a="")


def test_the_test_kit_opens_a_server(world):
    server = {"command": plain_servers.command(world)}
    with open_plugin("mine", mcp=server, operations=["mine_echo"]) as wb:
        assert [tool.name for tool in wb.tools()] == ["mine_echo"]
        assert wb.call("mine_echo", text="a").unwrap() == "a"
    with (
        pytest.raises(PluginError, match="mine_ecco"),
        open_plugin("mine", mcp=server, operations=["mine_ecco"]),
    ):
        pass


def test_the_consoles_api_describes_and_calls_a_server(plain):
    plain.set("audit.calls", "all")
    with running_console(home=plain.home) as console:
        document = console.get("/openapi.json").json()
        failed = console.call("plain_echo", text="a", more=1)
        why = console.get("/api/audit", params={"q": "nothing like it"}).json()["why_none"]
    schemas = document["components"]["schemas"]
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    assert "plain_tree.arguments.node" in schemas
    assert "422: invalid_arguments, tool_error" in json.dumps(schemas["Envelope"])
    assert (failed.status_code, failed.json()["error"]["code"]) == (422, "tool_error")
    assert "not audited" not in why


@pytest.mark.parametrize("protocol", [MODERN, LEGACY])
async def test_an_mcp_client_reaches_a_server_through_the_host(plain, protocol):
    plain.set("plugin.plain.confirm", ["plain_count"])
    plain.set("limits.model_chars", 1000)
    user, steps = User(), []

    async def note_progress(done, total, message):
        steps.append((done, total, message))

    async with over_stdio(plain, protocol=protocol, elicitation_callback=user) as client:
        listed = {tool.name: tool for tool in (await client.list_tools()).tools}
        schemas = {name: tool.input_schema for name, tool in listed.items()}
        assert schemas["plain_anyOf"].keys() == {"type", "properties", "description"}
        assert listed["plain_gives_loose"].output_schema["required"] == ["a"]
        assert "enum" not in schemas["plain_fixed"]["properties"]["c"]
        assert error_of(await client.call_tool("plain_anyOf", {}))["code"] == "invalid_arguments"

        said = await client.call_tool("plain_echo", {"text": LINES})
        assert (said.content[0].text, said.structured_content) == (LINES, None)
        long = await client.call_tool("plain_echo", {"text": "x" * 2000})
        assert long.meta["plughost/envelope"]["data"] == "x" * 2000
        result = {"content": [picture()], "structuredContent": {"a": 1}}
        given = await client.call_tool("plain_answer", {"result": result})
        assert given.structured_content == {"a": 1}
        shown = await client.call_tool("plain_answer", {"result": {"content": [picture()]}})
        assert shown.content[1].data == picture()["data"]

        await client.call_tool("plain_count", {"to": 2}, progress_callback=note_progress)
        await soon(lambda: len(steps) == 2)
        assert (steps[-1], len(user.asked)) == ((2, 2, "step 2"), 1)

        waiting = asyncio.create_task(client.call_tool("plain_wait"))
        await soon(lambda: "waiting" in plain.journal())
        waiting.cancel()
        await soon(lambda: "cancelled" in plain.journal())


@pytest.mark.parametrize("pinned", [False, True])
async def test_an_mcp_client_hears_when_a_server_changes_its_tools(world, pinned):
    plain_servers.add(world)
    if pinned:
        assert world.cli("plugins", "allow", "plain", "--pin").exit_code == 0
    async with over_stdio(world) as client, client.listen(tools_list_changed=True) as changes:
        await client.call_tool("plain_change", {"name": "late"})
        assert isinstance(await asyncio.wait_for(anext(changes), 60), ToolsListChanged)
        names = await tool_names(client)
    assert names == [] if pinned else "plain_late" in names
