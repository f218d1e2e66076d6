"""The workload as a class-style plugin. plughost and zerda use the same names for its parts."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from programs.workload import add, add_after_waiting


async def started_manager(library: ModuleType) -> Any:
    """That library's `PluginManager`, with its defaults, `add` and `add_after_waiting`."""
    manager = library.PluginManager(auto_discover=False)
    await manager.startup()
    for function in (add, add_after_waiting):
        await manager.register(_plugin(library, function))
    return manager


def _plugin(library: ModuleType, function: Callable[..., Any]) -> Any:
    class Plugin(library.ToolPlugin):
        METADATA = library.PluginMetadata(
            name=function.__name__,
            version="1.0.0",
            author="benchmarks",
            description=function.__doc__,
            input_schema=[
                library.SchemaProperty("a", "integer", "One number"),
                library.SchemaProperty("b", "integer", "Another"),
                library.SchemaProperty("label", "string", "A name for the sum"),
            ],
        )

        async def initialize(self):
            return True

        async def execute(self, input_data, context):
            return await function(**input_data)

        async def cleanup(self):
            pass

    return Plugin()
