"""The tools that the MCP conformance suite calls, as an ordinary plugin."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

import tomlkit
from pydantic import Field

from plughost import ExecutionContext, PluginAPI, PluginManifest

manifest = PluginManifest(
    name="conformance_tools", version="1.0.0", description="Tools for the MCP conformance suite."
)

CONFIRMED_TOOLS = (
    "test_streaming_elicitation",
    "test_input_required_result_elicitation",
    "test_input_required_result_request_state",
    "test_input_required_result_tampered_state",
)


def register(api: PluginAPI) -> None:
    tool = api.registry.tool

    @tool(read_only=True)
    def test_simple_text() -> str:
        """Return a line of text."""
        return "This is a simple text response for testing."

    @tool(read_only=True)
    def test_error_handling() -> None:
        """Fail."""
        raise RuntimeError("This tool intentionally returns an error for testing")

    @tool(read_only=True)
    async def test_tool_with_progress(context: ExecutionContext) -> str:
        """Report progress three times."""
        for done in (0, 50, 100):
            context.report_progress(done, 100)
            await asyncio.sleep(0.05)
        return "Done."

    @tool(read_only=True)
    def test_logging_tool() -> str:
        """Print a line, which must not reach the client."""
        print("A line for the server's own log.")
        return "Done."

    @tool(read_only=True)
    def test_header_argument(
        region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    ) -> str:
        """Return an argument that the client must repeat in a header."""
        return region

    for name in CONFIRMED_TOOLS:

        @tool(name=name, confirm=True)
        def confirmed() -> str:
            """Run once the user has agreed."""
            return "Confirmed: state-ok."

    @tool(required_capabilities=["extra_tool"])
    def test_extra_tool() -> str:
        """Be listed only while its capability is granted."""
        return "Here."

    @tool
    def test_trigger_tool_change() -> str:
        """Grant or withdraw a capability in the settings, which the server is watching."""
        file = Path(os.environ["PLUGHOST_HOME"], "settings.toml")
        settings = tomlkit.parse(file.read_text(encoding="utf-8"))
        own = settings["plugin"][manifest.name]
        own["grant"] = [] if own.get("grant") else ["extra_tool"]
        draft = file.with_suffix(".draft")
        draft.write_text(tomlkit.dumps(settings), encoding="utf-8")
        draft.replace(file)
        return "Changed."
