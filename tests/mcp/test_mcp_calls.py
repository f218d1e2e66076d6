"""The SDK's client, on both transports and both generations of the protocol."""

import asyncio
import json
import uuid

import pytest
import pytest_asyncio
from mcp import MCPError

from support.mcp_servers import (
    LEGACY,
    MODERN,
    User,
    error_of,
    held,
    over_http,
    over_stdio,
    soon,
)
from support.mcp_shop import INPUT_BYTES

pytestmark = pytest.mark.asyncio(loop_scope="module")

WAYS = [(transport, protocol) for transport in ("stdio", "http") for protocol in (MODERN, LEGACY)]


@pytest.fixture(scope="module", params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client(way, shop, server):
    transport, protocol = way
    options = {"protocol": protocol, "elicitation_callback": User()}
    is_stdio = transport == "stdio"
    connection = over_stdio(shop, **options) if is_stdio else over_http(server.url, **options)
    async with held(connection) as client:
        assert client.protocol_version == protocol
        yield client


@pytest.fixture
def user(client):
    client.elicitation_callback.asked.clear()
    return client.elicitation_callback


@pytest.fixture
def name():
    return uuid.uuid4().hex


async def test_permitted_operations_are_listed_with_schemas_and_annotations(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}

    assert list(tools) == sorted(tools)
    assert "shop_order" not in tools
    item, delete = tools["shop_item"], tools["shop_delete"]
    assert item.description == "Look up the price of an item."
    assert item.input_schema["required"] == ["name"]
    assert set(item.output_schema["properties"]) == {"name", "price"}
    assert (item.annotations.read_only_hint, item.annotations.destructive_hint) == (True, False)
    assert (delete.annotations.read_only_hint, delete.annotations.destructive_hint) == (False, True)
    assert list(tools["shop_count"].input_schema["properties"]) == ["steps"]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("shop_item", {"name": "crème ☕"}, {"name": "crème ☕", "price": None}),
        ("shop_items", {"names": ["tea"]}, {"result": [{"name": "tea", "price": 1.5}]}),
        ("shop_items", {"names": '["tea"]'}, {"result": [{"name": "tea", "price": 1.5}]}),
        ("shop_echo", {"value": {"a": [None]}}, {"a": [None]}),
        ("shop_echo", {"value": {}}, {}),
        ("shop_echo", {"value": None}, {"result": None}),
    ],
)
async def test_a_result_is_structured_and_repeated_as_text(client, tool, arguments, expected):
    result = await client.call_tool(tool, arguments)  # the client checks the output schema

    assert not result.is_error
    assert result.structured_content == json.loads(result.content[0].text) == expected


async def test_long_text_is_shortened_but_structured_content_is_whole(client):
    result = await client.call_tool("shop_banner", {"length": 5000})

    assert len(result.content[0].text) <= 2000
    assert "Shortened" in result.content[0].text
    assert result.structured_content == {"result": "x" * 5000}


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "said"),
    [
        ("shop_item", None, "invalid_arguments", "'name' is required"),
        ("shop_item", {"name": "a", "nmae": "b"}, "invalid_arguments", "nmae"),
        ("shop_order", {}, "not_permitted", "--grant network_access"),
        ("shop_crash", {}, "plugin_error", "the shelf fell"),
        ("shop_sold_out", {}, "sold_out", '{"left":0}'),
        ("shop_echo", {"value": "x" * INPUT_BYTES}, "input_too_large", "limits.input_bytes"),
        ("shop_echo", {"value": nested(70)}, "input_too_large", "nested"),
    ],
)
async def test_a_failure_tells_the_model_what_to_correct(client, tool, arguments, code, said):
    result = await client.call_tool(tool, arguments)

    assert error_of(result)["code"] == code
    assert code in result.content[0].text
    assert said in result.content[0].text
    assert result.structured_content is None


async def test_a_call_with_side_effects_is_audited_once(client, shop, name):
    result = await client.call_tool("shop_sell", {"name": name})

    call = result.meta["plughost/envelope"]["meta"]["correlation_id"]
    entries = [entry for entry in shop.audit() if entry.get("correlation_id") == call]
    assert [(entry["operation"], entry["ok"]) for entry in entries] == [("shop_sell", True)]


async def test_an_unknown_tool_is_a_protocol_error_that_names_the_nearest(client):
    with pytest.raises(MCPError, match="Did you mean 'shop_item'") as raised:
        await client.call_tool("shop_itme", {})

    assert raised.value.code == -32602
    assert raised.value.data["code"] == "unknown_operation"


async def test_progress_from_a_thread_only_ever_rises(client):
    seen = []

    async def on_progress(*report):
        seen.append(report)

    await client.call_tool("shop_count", {"steps": [1, 2, 2, 1, 5]}, progress_callback=on_progress)

    await soon(lambda: len(seen) >= 3)
    assert seen == [(1, 5, "shelf 1"), (2, 5, "shelf 2"), (5, 5, "shelf 5")]


async def test_a_flood_of_progress_still_ends_with_the_last_report(client):
    seen = []

    async def on_progress(progress, total, message):
        seen.append(progress)

    await client.call_tool("shop_count", {"steps": [*range(5000)]}, progress_callback=on_progress)

    await soon(lambda: 4999 in seen)


async def test_cancelling_stops_the_handler_and_lets_it_clean_up(client, way, shop, name):
    if way == ("http", LEGACY):
        pytest.skip("Its cancellation names a request by session, and the server keeps none.")
    call = asyncio.create_task(client.call_tool("shop_sell", {"name": name, "seconds": 100}))
    await soon(lambda: f"selling {name}" in shop.journal())
    assert not (await client.call_tool("shop_item", {"name": "meanwhile"})).is_error

    call.cancel()

    await soon(lambda: f"put back {name}" in shop.journal())
    assert not (await client.call_tool("shop_item", {"name": "afterwards"})).is_error


@pytest.mark.parametrize("answer", ["accept", "decline", "cancel"])
async def test_an_action_runs_only_if_the_user_accepts(client, way, shop, user, name, answer):
    user.answer = answer
    can_ask = way != ("http", LEGACY)

    result = await client.call_tool("shop_delete", {"name": name})

    assert user.asked == [f'Allow shop_delete to run?\nname: "{name}"'] * can_ask
    if can_ask and answer == "accept":
        assert result.structured_content == {"result": name}
        assert shop.journal().count(f"deleted {name}") == 1
    else:
        assert error_of(result)["code"] == "needs_confirmation"
        assert ("cannot be asked" in result.content[0].text) is not can_ask
        assert f"deleted {name}" not in shop.journal()


async def test_the_user_is_not_asked_about_a_call_that_could_not_run(client, user):
    result = await client.call_tool("shop_delete", {"name": "tea", "confirmed": True})

    assert error_of(result)["code"] == "invalid_arguments"
    assert user.asked == []
