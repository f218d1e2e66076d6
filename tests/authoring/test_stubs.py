import runpy

import pytest

from plughost import PluginPermissionError, PluginValidationError

TOP = """
    from typing import Annotated
    from pydantic import BaseModel, Field
    class Node(BaseModel):
        name: str
        children: list["Node"] = []
"""
ODD_TEXT = 'Ends """\nraise SystemExit \\ \x1b[2J \u2028 $command \x00"'
OPERATIONS = f"""
    @tool
    def shop_tree(name: str, depth: int = 1) -> Node:
        return Node(name=name * depth)
    @tool(name="shop-send", confirm=True, description={ODD_TEXT!r})
    def send(sender: Annotated[str, Field(alias="from")], self: int = 0, **more) -> dict:
        return dict(more, sender=sender)
    for name in ("shop_send", "class", "_call", "list"):
        tool(name=name)((lambda name: lambda: name)(name))
"""


@pytest.fixture
def client(world):
    world.plugin("shop", OPERATIONS, top=TOP)
    assert world.cli("tools", "stubs", "--out", "client.py").exit_code == 0
    return runpy.run_path("client.py")


def test_the_client_calls_through_the_host(world, client):
    with world.open() as workbench:
        shop = client["Client"](workbench)

        assert shop.shop_tree(name="a") == {"name": "a", "children": []}
        assert shop.shop_tree(name="a", depth=2)["name"] == "aa"
        with pytest.raises(PluginValidationError):
            shop.shop_tree(name=None)
        with pytest.raises(PluginPermissionError):
            shop.shop_send_(from_="me")
        confirming = client["Client"](workbench, confirmed=True)
        assert confirming.shop_send_(from_="me", cc="you") == {"sender": "me", "cc": "you"}


async def test_awkward_names_each_reach_their_own_operation(world, client):
    async with world.open_async() as workbench:
        shop = client["AsyncClient"](workbench)
        methods = [shop.shop_send, shop.class_, shop.call, shop.list_]

        assert [await method() for method in methods] == ["shop_send", "class", "_call", "list"]


def test_a_plugins_text_stays_text(world, client):
    doc = client["Client"].shop_send_.__doc__

    assert [line.strip(" ") for line in doc.split("\n")[:2]] == ODD_TEXT.split("\n")
    assert world.cli("tools", "stubs").stdout == (world.cwd / "client.py").read_text()


def test_only_a_generated_file_is_overwritten(world):
    (world.cwd / "mine.py").write_text("work = 1\n")

    assert world.cli("tools", "stubs", "--out", "mine.py").exit_code == 1
    assert (world.cwd / "mine.py").read_text() == "work = 1\n"
    assert [world.cli("tools", "stubs", "--out", "new.py").exit_code for _ in "12"] == [0, 0]
