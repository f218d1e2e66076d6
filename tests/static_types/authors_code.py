"""Code as an author writes it, for mypy. Under --strict, an ignore that is not needed is an error,
so each one here asserts that mypy reports the line.
"""

from collections.abc import Coroutine
from typing import Any, assert_type

import plughost
from plughost import (
    AsyncWorkbench,
    Capability,
    Envelope,
    FunctionToolSource,
    OperationPlugin,
    PluginAPI,
    PluginManifest,
    ToolPlugin,
    Workbench,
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
