import asyncio
import textwrap
from datetime import date
from typing import Any

import pytest
from pydantic import BaseModel

from plughost import ExecutionContext, FunctionToolSource, PluginError, Workbench


class Storey(BaseModel):
    name: str
    height: int


class Building(BaseModel):
    since: date | None
    storeys: list[Storey]
    owner: Storey | None = None
    extras: dict[str, int] = {}


@pytest.fixture
def source():
    source = FunctionToolSource()

    @source.tool(read_only=True)
    def storeys(since: date | None = None) -> Building:
        levels = [Storey(name="Ground", height=4), Storey(name="First", height=3)]
        return Building(since=since, storeys=levels)

    @source.tool(read_only=True)
    def total(numbers: list[int], start: int = 0) -> int:
        return sum(numbers, start)

    @source.tool(read_only=True)
    def echo(value: Any = None) -> Any:
        return value

    @source.tool(read_only=True)
    def whoami(context: ExecutionContext) -> str:
        return context.user_id

    @source.tool(read_only=True)
    def broken() -> None:
        raise PluginError("The index is gone.", "Rebuild it.", code="no_index")

    @source.tool(read_only=True)
    async def stuck() -> None:
        await asyncio.Event().wait()

    @source.tool
    def demolish() -> None:
        raise AssertionError("a workflow ran an operation with side effects")

    return source


@pytest.fixture
def wb(source, world):
    with Workbench.open(sources=[source]) as wb:
        yield wb


@pytest.fixture
def workflow(world):
    def write(steps, head="version = 1"):
        path = world.cwd / "checks.toml"
        path.write_text(f"{head}\n{textwrap.dedent(steps)}", encoding="utf-8")
        return path

    return write
