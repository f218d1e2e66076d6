"""What a user's type checker says. The runs share a cache, so only the first is slow."""

import sys
from datetime import date
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel

from plughost import Application, FunctionToolSource, Workbench
from plughost.authoring._scaffold import write_scaffold
from plughost.authoring._stubs import client_module
from plughost.cli._authoring import Style
from support.world import REPOSITORY

CALLER = """
from typing import assert_type
from client import AsyncClient, Client

async def use(shop: Client, later: AsyncClient) -> None:
    order = shop.order(lines=[{"item": "tea"}], size="small", at=(1, 2.5), due=None)
    assert_type(order["parts"][0]["parts"][0]["total"], float)
    assert_type(await later.list_(), list[str])
    shop.order(lines=[], size="huge")  # type: ignore[arg-type]
    shop.order(lines=[{"item": 1}], size="small")  # type: ignore[typeddict-item]
    shop.order(lines=[], size="small", colour="red")  # type: ignore[call-arg]
    shop.order(size="small")  # type: ignore[call-arg]
    shop.ordr()  # type: ignore[attr-defined]
    order["totl"]  # type: ignore[typeddict-item]
"""


class Line(BaseModel):
    item: str
    count: int = 1


class Order(BaseModel):
    total: float
    parts: list["Order"] = []


@pytest.fixture
def assert_typed(world, tmp_path_factory):
    def assert_typed(*arguments):
        cache = tmp_path_factory.getbasetemp() / "mypy"
        options = ["--strict", "--config-file=", "--cache-dir", cache]
        result = world.run([sys.executable, "-m", "mypy", *options, *arguments])
        assert result.exit_code == 0, result.text

    return assert_typed


def test_right_code_passes_and_wrong_code_does_not(assert_typed):
    assert_typed(Path(__file__).with_name("authors_code.py"))


def test_every_scaffold_is_typed(world, assert_typed):
    files = [f for style in Style for f in write_scaffold(Application(), style, style, world.cwd)]

    assert_typed(*(file for file in files if file.suffix == ".py"))


def test_every_example_package_is_typed(assert_typed):
    packages = [marker.parent for marker in (REPOSITORY / "examples").rglob("src/*/py.typed")]

    assert_typed("--untyped-calls-exclude=ifcopenshell", *packages)


def test_the_generated_client_catches_a_wrong_call(world, assert_typed):
    shop = FunctionToolSource()

    @shop.tool
    def order(
        lines: list[Line],
        size: Literal["small", "large"],
        at: tuple[int, float] = (0, 0),
        due: date | None = None,
    ) -> Order: ...

    @shop.tool(name="list")
    def everything(str: dict[str, bool] | None = None, **more) -> list[str]: ...

    with Workbench.open(sources=[shop]) as workbench:
        Path("client.py").write_text(client_module(workbench.app, workbench.tools()))
    Path("caller.py").write_text(CALLER)

    assert_typed("caller.py", "client.py")
