"""The tools that the MCP conformance suite calls, as an ordinary plugin."""

import asyncio
import io
import os
import wave
from pathlib import Path
from typing import Annotated

import tomlkit
from PIL import Image
from pydantic import Field

from plughost import ExecutionContext, File, PluginAPI, PluginManifest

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
    def test_image_content() -> File:
        """Return a red pixel."""
        Image.new("RGB", (1, 1), "red").save(buffer := io.BytesIO(), "PNG")
        return File(buffer.getvalue(), name="pixel.png")

    @tool(read_only=True)
    def test_audio_content() -> File:
        """Return a moment of silence."""
        with wave.open(buffer := io.BytesIO(), "wb") as sound:
            sound.setparams((1, 2, 8000, 0, "NONE", ""))
            sound.writeframes(bytes(160))
        return File(buffer.getvalue(), name="silence.wav")

    @tool(read_only=True)
    def test_embedded_resource() -> File:
        """Return a text file."""
        return File(b"This is an embedded resource content.", name="note.txt")

    @tool(read_only=True)
    def test_multiple_content_types() -> list[File]:
        """Return an image and a JSON file."""
        return [test_image_content(), File(b'{"test":"data","value":123}', name="data.json")]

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
