"""Operations of a studio, which take files, give files, and stream."""

import asyncio
import io
import itertools
import threading
from collections.abc import AsyncIterator, Iterator
from typing import Any

from PIL import Image
from pydantic import BaseModel

from plughost import File, FunctionToolSource, PluginError

SCRIPT = b"<script>document.title = 'ran'</script>"
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">%s</svg>' % SCRIPT
RASTERS = ("png", "jpeg", "gif", "webp", "avif", "bmp")


def picture(format="png"):
    buffer = io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(buffer, format)
    return File(buffer.getvalue(), name=f"teal.{format}")


class Letter(BaseModel):
    to: str
    enclosure: File


class Studio:
    """`got` is what `send` received, `made` counts items, and `closed` is set by a `finally`."""

    def __init__(self):
        self.got, self.made = None, 0
        self.closed, self.may_go_on = threading.Event(), threading.Event()
        self.source = FunctionToolSource("studio")
        tool = self.source.tool

        @tool(confirm=True)
        def sign(contract: File) -> int:
            """Sign a contract."""
            return len(contract.data)

        @tool(read_only=True)
        def send(
            cover: File | None = None,
            pages: list[File] | None = None,
            letter: Letter | None = None,
            either: File | str | None = None,
            named: dict[str, File] | None = None,
            note: str = "",
        ) -> str:
            """Send files."""
            self.got = {key: one for key, one in locals().items() if one and key != "self"}
            return "Sent"

        @tool(read_only=True)
        def gallery() -> dict[str, Any]:
            """Show pictures, and what only pretends to be one."""
            return {
                "pictures": [picture(format) for format in RASTERS],
                "drawing": File(SVG, name="drawing.svg"),
                "site": File(SCRIPT, name="<b>site.html"),
                "disguised": File(SVG, name="disguised.png"),
                "lookalike": {"name": "no.png", "media_type": "image/png", "base64": "AAAA"},
            }

        @tool(read_only=True)
        def portrait() -> File:
            """Paint a portrait."""
            return picture()

        @tool(read_only=True)
        def film(frames: int = 2, tears: bool = False) -> Iterator[dict[str, Any]]:
            """Give frames, and wait after the first."""
            for number in range(frames):
                yield {"title": f"Frame {number}", "image": picture()}
                self.may_go_on.wait(120)
            if tears:
                raise PluginError("The film tore.", "Splice it.", code="torn")

        @tool(read_only=True)
        def endless(width: int = 10) -> Iterator[str]:
            """Count for ever."""
            try:
                for self.made in itertools.count(1):
                    yield f"line {self.made}".ljust(width)
            finally:
                self.closed.set()

        @tool(confirm=True)
        async def listen() -> AsyncIterator[str]:
            """Say one word, and then nothing."""
            try:
                yield "Hello"
                await asyncio.Event().wait()
            finally:
                self.closed.set()
