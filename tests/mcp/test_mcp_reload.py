import asyncio

from mcp import types

from support.mcp_servers import LEGACY, http_server, over_http, over_stdio, soon, tool_names
from support.mcp_shop import install_shop


async def test_a_listening_client_hears_of_a_grant_and_a_denial(world):
    install_shop(world)
    with http_server(world, "--reload") as server:
        async with over_http(server.url) as client, client.listen(tools_list_changed=True) as news:
            world.set("plugin.shop.grant", ["network_access"])
            await asyncio.wait_for(anext(news), 60)
            assert "shop_order" in await tool_names(client)

            world.set("plugins.deny", ["shop"])
            await asyncio.wait_for(anext(news), 60)
            assert await tool_names(client) == []


async def test_an_older_client_is_told_of_a_new_plugin(world):
    heard = []

    async def on_message(message):
        heard.append(type(message))

    async with over_stdio(world, "--reload", protocol=LEGACY, message_handler=on_message) as client:
        assert client.server_capabilities.tools.list_changed
        assert await tool_names(client) == []

        world.plugin("late", "tool(name='late_answer')(lambda: 42)")

        await soon(lambda: types.ToolListChangedNotification in heard)
        assert (await client.call_tool("late_answer")).structured_content == {"result": 42}


async def test_after_a_broken_edit_the_log_says_that_the_previous_version_is_serving(world):
    world.plugin("doors", "tool(name='doors_count')(lambda: 42)")
    with http_server(world, "--reload") as server:
        async with over_http(server.url) as client:
            (world.site / "doors_plugin" / "__init__.py").write_text("def (")

            await soon(lambda: "The previous version of 'doors' is still serving." in server.log)
            assert (await client.call_tool("doors_count")).structured_content == {"result": 42}
