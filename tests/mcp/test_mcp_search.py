import pytest
import pytest_asyncio
from mcp import MCPError

from support.mcp_servers import User, error_of, held, over_stdio, tool_names

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client(shop):
    async with held(over_stdio(shop, "--search", elicitation_callback=User())) as client:
        yield client


async def found(client, query):
    return (await client.call_tool("find_tools", {"query": query})).structured_content["tools"]


@pytest.mark.parametrize("arguments", [{"name": "tea"}, '{"name": "tea"}'])
async def test_a_model_finds_a_tool_and_calls_it(client, arguments):
    assert await tool_names(client) == ["call_tool", "find_tools"]

    best = (await found(client, "look up the price of an item"))[0]
    result = await client.call_tool("call_tool", {"name": best["name"], "arguments": arguments})

    assert best["inputSchema"]["required"] == ["name"]
    assert result.structured_content == {"name": "tea", "price": None}


async def test_nothing_unfit_or_forbidden_is_found(client):
    assert await found(client, "zxqv wrtpl") == []
    assert "shop_order" not in str(await found(client, "order from the wholesaler"))


async def test_the_user_confirms_the_operation_itself(client):
    result = await client.call_tool(
        "call_tool", {"name": "shop_delete", "arguments": {"name": "a"}}
    )

    assert not result.is_error
    assert client.elicitation_callback.asked == ['Allow shop_delete to run?\nname: "a"']


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        ("find_tools", {}, "invalid_arguments"),
        ("find_tools", {"query": "tea", "limit": 0}, "invalid_arguments"),
        ("call_tool", {"name": "shop_item", "arguments": [1]}, "invalid_arguments"),
        ("call_tool", {"name": "shop_delete", "confirmed": True}, "invalid_arguments"),
        ("call_tool", {"name": "shop_order"}, "not_permitted"),
        ("call_tool", {"name": "nothing"}, "unknown_operation"),
    ],
)
async def test_a_mistake_is_a_tool_error(client, tool, arguments, code):
    assert error_of(await client.call_tool(tool, arguments))["code"] == code


async def test_calling_an_operation_directly_points_to_call_tool(client):
    with pytest.raises(MCPError, match="Pass the name to call_tool"):
        await client.call_tool("shop_item", {"name": "tea"})


async def test_the_two_tools_are_published_like_any_other(client):
    tools = (await client.list_tools()).tools
    fields = [field for tool in tools for field in tool.input_schema["properties"].values()]
    assert ["title" in field for field in fields] == [False] * 4
