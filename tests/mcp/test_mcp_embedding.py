"""The configuration that is printed must really work, also under another application's name."""

import sys

import httpx2
import pytest

from plughost import FunctionToolSource
from plughost.mcp import http_app
from support.mcp_servers import LEGACY, headers_for, message, over_stdio, tool_names
from support.mcp_shop import install_shop

ACME = """
import typer
from plughost import Application, FunctionToolSource
from plughost.cli import build

source = FunctionToolSource()
source.tool(name="acme_answer")(lambda: 42)
cli = typer.Typer()
cli.add_typer(build(Application("acme", version="3.1", sources=[source])), name="ext")
cli()
"""


async def test_the_printed_configuration_starts_this_installation(world):
    install_shop(world)
    (world.cwd / "café plan.txt").touch()
    secret = {"PLUGHOST_TOKEN": "not-for-the-file"}

    printed = world.cli("mcp", "--print-config", "--open", "café plan.txt", env=secret)

    assert "not-for-the-file" not in printed.text
    assert world.journal() == []
    async with over_stdio(world, server=printed.json["mcpServers"]["plughost"]) as client:
        result = await client.call_tool("shop_item", {"name": "tea"})
    assert result.meta["plughost/envelope"]["meta"]["session"] == "café plan.txt"


@pytest.mark.parametrize("start", [["acme.py"], ["-m", "acme"]], ids=" ".join)
async def test_an_application_prints_its_own_command(world, start):
    (world.cwd / "acme.py").write_text(ACME)
    command = [sys.executable, *start, "ext", "mcp", "--print-config"]

    entry = world.run(command, env={"ACME_HOME": "acme-home"}).json["mcpServers"]["acme"]

    assert entry["env"]["ACME_HOME"] == str(world.cwd / "acme-home")
    async with over_stdio(world, server=entry, protocol=LEGACY) as client:
        assert (client.server_info.name, client.server_info.version) == ("acme", "3.1")
        assert await tool_names(client) == ["acme_answer"]


def test_the_configuration_for_http_names_the_token_but_does_not_hold_it(world):
    options = ["--http", "--port", 9000, "--print-config"]

    printed = world.cli("mcp", *options, env={"PLUGHOST_TOKEN": "not-for-the-file"})

    assert printed.json["mcpServers"]["plughost"] == {
        "type": "http",
        "url": "http://127.0.0.1:9000/mcp",
        "headers": {"Authorization": "Bearer ${PLUGHOST_TOKEN}"},
    }


async def test_an_applications_own_confirm_callback_decides(world):
    source = FunctionToolSource()
    source.tool(name="launch", confirm=True)(lambda: "gone")
    headers = headers_for("launch") | {"Authorization": "Bearer own"}

    async with world.open_async(sources=[source], confirm=lambda request: True) as workbench:
        app = http_app(workbench, token="own")
        http = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), headers=headers)
        async with app.router.lifespan_context(app), http:
            reply = await http.post(
                "http://localhost/mcp", json=message("tools/call", name="launch")
            )

    assert reply.json()["result"]["structuredContent"] == {"result": "gone"}


def test_describing_tools_needs_no_sdk(world):
    code = (
        "import sys, plughost.mcp._descriptors, plughost._http.guard; print('mcp' in sys.modules)"
    )

    assert world.python(code).stdout == "False\n"
