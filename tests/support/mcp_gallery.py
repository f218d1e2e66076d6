"""A plugin on Pillow, whose operations take, return and yield files; and images for tests."""

import io
import json
import random

from PIL import Image

from plughost import File
from support.modes import STRICTEST
from support.world import World

INPUT_BYTES = 2_000_000

TOP = """
import io
from collections.abc import Iterator
from PIL import Image
from pydantic import BaseModel

LOGO = File(b"the default logo", name="logo.txt")

class Page(BaseModel):
    scan: File | None = None
    logo: File = LOGO
    more: list["Page"] = []

class LookAlike(BaseModel):
    name: str
    media_type: str
    base64: str

running = set()
"""

REGISTER = '''
@tool(read_only=True)
def thumbnail(photo: File, side: int = 8) -> File:
    """Make a photo smaller."""
    image, buffer = Image.open(io.BytesIO(photo.data)), io.BytesIO()
    image.thumbnail((side, side))
    image.save(buffer, "PNG")
    return File(buffer.getvalue(), name="small.png")

@tool(read_only=True)
def echo(files: list[File]) -> list[File]:
    """Return the files."""
    return files

@tool(read_only=True)
def bind(scan: File, logo: File = LOGO) -> Page:
    """Make a page."""
    return Page(scan=scan, logo=logo, more=[Page()])

@tool(read_only=True)
def either(file: File, real: bool) -> File | LookAlike | None:
    """Return a file, or something of its shape."""
    return file if real else LookAlike(**file.to_dict())

@tool(read_only=True)
def untyped(file: File):
    """Return a file under a key."""
    return {"found": (1, file)}

@tool(read_only=True)
def reject(file: File) -> File:
    """Fail, and show why."""
    return api.failure("blurred", "It is blurred.", data={"marked": file})

@tool(confirm=True)
def publish(title: str, files: list[File]) -> int:
    """Publish files."""
    return sum(len(file.data) for file in files)

@tool(read_only=True)
def copies(file: File, count: int) -> Iterator[File]:
    """Yield a file several times."""
    yield from [file] * count

@tool(read_only=True)
def ticks(count: int, name: str = "") -> Iterator[int]:
    """Count slowly."""
    running.add(name)
    try:
        for number in range(count):
            time.sleep(0.002)
            yield number
    finally:
        running.discard(name)
        note(f"closed {name}")

@tool(read_only=True)
def is_running(name: str) -> bool:
    """Whether a count has started, and has not been cleaned up."""
    return name in running
'''


def world_with_gallery(root, isolation=STRICTEST):
    world = World(root)
    world.install("gallery", world.source("gallery", REGISTER, top=TOP))
    world.settings_file.write_text(
        "[plugins]\nenabled = true\nallow = ['gallery']\n"
        f"[plugin.gallery]\ndistribution = 'gallery-dist'\nisolation = {json.dumps(isolation)}\n"
        f"[limits]\ninput_bytes = {INPUT_BYTES}\ntimeout = 120\n"
    )
    return world


def picture(name, size=(40, 30), mode="RGB", frames=1, **options):
    """Noise, in the format that the name gives."""
    count = size[0] * size[1] * len(mode)
    first, *rest = (
        Image.frombytes(mode, size, random.Random(seed).randbytes(count)) for seed in range(frames)
    )
    buffer, format = io.BytesIO(), Image.registered_extensions()[name[name.rindex(".") :]]
    first.save(
        buffer, format, **options, **{"save_all": True, "append_images": rest} if rest else {}
    )
    return File(buffer.getvalue(), name=name)


def told(file):
    return {"name": file.name, "media_type": file.media_type, "size": len(file.data)}
