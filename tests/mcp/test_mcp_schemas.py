"""The plugin that .ci/conformance gives to the TypeScript clients, with the Python one."""

import runpy

import jsonschema
import pytest
from mcp import Client

from plughost import AsyncWorkbench, FunctionToolSource
from plughost._engine.model.files import without_contents
from plughost.llm import descriptor, descriptors
from plughost.mcp._descriptors import describe
from plughost.mcp._server import ToolServer
from support import model_rules
from support.world import REPOSITORY


@pytest.fixture
async def wb():
    plugin = runpy.run_path(str(REPOSITORY / "tests/conformance/plugin/awkward_types.py"))
    source = FunctionToolSource()
    for name, (kind, sample) in plugin["SAMPLES"].items():
        source.tool(name=name)(plugin["operation"](kind, sample))
    async with AsyncWorkbench.open(sources=[source]) as wb:
        yield wb


def arrays_in(value):
    if isinstance(value, dict) and value.get("type") == "array":
        yield value
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(member)


async def test_each_result_arrives_unaltered_and_fits_its_schema(wb):
    async with Client(ToolServer(wb, search=False).server) as client:
        for tool in (await client.list_tools()).tools:
            sent = (await client.call_tool(tool.name)).structured_content
            data = without_contents(await wb.call(tool.name))
            assert sent in (data, {"result": data})
            for draft in (jsonschema.Draft7Validator, jsonschema.Draft202012Validator):
                draft(tool.output_schema, format_checker=draft.FORMAT_CHECKER).validate(sent)


async def test_vs_code_and_openai_take_the_one_input_schema(wb):
    for tool in wb.tools():
        schema = describe(tool)["inputSchema"]
        assert schema == descriptor(tool, "anthropic")["input_schema"]
        assert schema == descriptor(tool, "openai-responses")["parameters"]
        jsonschema.Draft7Validator.check_schema(schema)
        assert all(isinstance(array.get("items"), dict) for array in arrays_in(schema))
    for strict in (False, True):
        tools = descriptors(wb.tools(), "openai", strict=strict)
        model_rules.read_chat({"messages": [], "tools": tools})


async def test_describing_changes_neither_the_tool_nor_what_the_host_accepts(wb):
    tools = wb.tools()
    for tool in tools:
        describe(tool)
    assert tools == wb.tools()
    assert (await wb.call("pair", value=[1, 2])).ok
    assert (await wb.call("pair", value=[1, 2, 3])).error.code == "invalid_arguments"


async def test_an_output_schema_keeps_the_shape_and_tells_the_rest(wb):
    schemas = {tool.name: describe(tool)["outputSchema"] for tool in wb.tools()}
    moment = {"type": "string", "description": '(format: "date-time")'}
    assert schemas["naive_datetime"]["properties"]["result"] == moment
    assert schemas["key_pattern"]["additionalProperties"] == moment
    event = schemas["recursive"]
    assert event["required"] == ["pattern", "format", "at"]
    assert event["properties"]["format"]["enum"] == ['6" nail', "two\nlines"]
