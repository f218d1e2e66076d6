"""Code as an author writes it, for mypy. Under --strict, an ignore that is not needed is an error,
so each one here asserts that mypy reports the line.
"""

from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any, assert_type

import plughost
from plughost import (
    Answer,
    AsyncWorkbench,
    Capability,
    Envelope,
    File,
    FunctionToolSource,
    OperationPlugin,
    PluginAPI,
    PluginManifest,
    ToolPlugin,
    Workbench,
    extension_point,
)
from plughost.testing import LoadPlugin, open_plugin

MANIFEST = PluginManifest(name="sample", version="1.0.0")
misspelt = plughost.Workbnech  # type: ignore[attr-defined]
PluginManifest(name="sample")  # type: ignore[call-arg]


class Right:
    manifest = MANIFEST

    def register(self, api: PluginAPI) -> None:
        @api.registry.tool
        def bare(text: str) -> int:
            return len(text)

        @api.registry.tool(name="other", required_capabilities=[Capability.FILE_READ, "custom"])
        async def with_options(text: str) -> Envelope:
            return api.success(text)

        assert_type(bare("a"), int)
        bare(1)  # type: ignore[arg-type]
        assert_type(with_options("a"), Coroutine[Any, Any, Envelope]).close()
        api.registry.tool(readonly=True)  # type: ignore[call-overload]
        api.registry.tool(timeout="5")  # type: ignore[call-overload]


class TakesNoApi:
    manifest = MANIFEST

    def register(self) -> None: ...


class TakesAnotherType:
    manifest = MANIFEST

    def register(self, api: str) -> None: ...


class RegistersLate:
    manifest = MANIFEST

    async def register(self, api: PluginAPI) -> None: ...


class HasNoManifest:
    def register(self, api: PluginAPI) -> None: ...


plugins: list[OperationPlugin] = [
    Right(),
    TakesNoApi(),  # type: ignore[list-item]
    TakesAnotherType(),  # type: ignore[list-item]
    RegistersLate(),  # type: ignore[list-item]
    HasNoManifest(),  # type: ignore[list-item]
]


class Unfinished(ToolPlugin): ...


Unfinished()  # type: ignore[abstract]


@FunctionToolSource().tool(read_only=True)
def double(number: float) -> float:
    return 2 * number


assert_type(double(1), float)


async def call_both_ways(load_plugin: LoadPlugin) -> None:
    with open_plugin(Right, isolation="process") as workbench:
        assert_type(workbench.call("bare", text="a"), Envelope)
    async with AsyncWorkbench.open() as other:
        assert_type(await other.call("bare", text="a"), Envelope)
    assert_type(load_plugin("sample", config={"a": 1}), Workbench)
    load_plugin(Right, isolation="container")  # type: ignore[arg-type]


@extension_point(read_only=True)
def lint(text: str, path: str = "") -> list[int]:
    raise NotImplementedError


@extension_point
def fix(text: str) -> str | None:
    raise NotImplementedError


async def extend(workbench: Workbench, other: AsyncWorkbench, api: PluginAPI) -> None:
    @api.registry.implements(lint, priority=60)
    def lines(text: str) -> list[int]:
        assert_type(api.call("service", key=1), Envelope)
        assert_type(api.data_dir, Path)
        return []

    assert_type(lines("a"), list[int])
    linters = workbench.extensions(lint)
    assert_type(linters.all(text="a"), list[Answer[list[int]]])
    assert_type(linters.only("one").all("a", "b")[0].unwrap(), list[int])
    assert_type(workbench.extensions(fix).first("a"), Answer[str] | None)
    assert_type((await other.extensions(fix).chain("a")).unwrap(), str)
    workbench.extensions("by_name").all(anything=1)
    linters.all(txt="a")  # type: ignore[call-arg]
    linters.first(1)  # type: ignore[arg-type]


@extension_point
def pages(scan: File) -> Iterator[str]:
    raise NotImplementedError


async def read_streams(workbench: Workbench, other: AsyncWorkbench, scan: File) -> None:
    assert_type(next(workbench.stream("tail", {"lines": 3})), Envelope)
    assert_type(await anext(other.stream("tail")), Envelope)
    readers = workbench.extensions(pages)
    assert_type(next(readers.stream(scan)), Answer[str])
    assert_type(readers.all(scan), list[Answer[list[str]]])
    assert_type(readers.first(scan), Answer[list[str]] | None)
    assert_type(await anext(other.extensions(pages).stream(scan)), Answer[str])
    readers.stream(b"")  # type: ignore[arg-type]
    workbench.extensions(fix).stream("a")  # type: ignore[misc]
