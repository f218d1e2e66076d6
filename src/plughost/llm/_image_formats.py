"""What an image's own bytes say it is. Its structure is checked, and its pixels are not decoded."""

import struct
import zlib
from typing import NamedTuple


class Image(NamedTuple):
    data: bytes
    media_type: str
    width: int
    height: int
    is_animated: bool


_Shape = tuple[int, int, bool]
"""Width, height, and whether it is animated."""


def read_image(data: bytes) -> Image | None:
    """Return None unless the data is a whole PNG, JPEG, GIF or WebP."""
    for media_type, (start, read) in FORMATS.items():
        if data.startswith(start):
            try:
                image = Image(data, media_type, *read(data))
            except (ValueError, IndexError, struct.error):
                return None
            return image if image.width and image.height else None
    return None


def _png(data: bytes) -> _Shape:
    view, at, kind = memoryview(data), 8, b""
    kinds = set()
    while kind != b"IEND":
        size, kind = struct.unpack_from(">I4s", data, at)
        end = at + 8 + size
        if (zlib.crc32(view[at + 4 : end]),) != struct.unpack_from(">I", data, end):
            raise ValueError
        kinds.add(kind)
        at = end + 4
    first, width, height = struct.unpack_from(">4sII", data, 12)
    if first != b"IHDR" or b"IDAT" not in kinds:
        raise ValueError
    # A reader that knows no animation shows an animated PNG's first frame.
    return width, height, False


def _jpeg(data: bytes) -> _Shape:
    at, width, height = 2, 0, 0
    while (marker := data[at + 1]) != 0xDA:  # where the pixels start
        if data[at] != 0xFF:
            raise ValueError
        if marker in (0xC0, 0xC1, 0xC2):  # baseline, extended and progressive; few read the rest
            height, width = struct.unpack_from(">HH", data, at + 5)
        at += 1 if marker == 0xFF else 2 + struct.unpack_from(">H", data, at + 2)[0]
    if data.rfind(b"\xff\xd9") < at:
        raise ValueError
    return width, height, False


def _gif(data: bytes) -> _Shape:
    def palette_size(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    width, height, flags = struct.unpack_from("<HHB", data, 6)
    at, frames = 13 + palette_size(flags), 0
    while (block := chr(data[at])) != ";":
        if block not in ",!":  # a frame, or an extension
            raise ValueError
        frames += block == ","
        at += 11 + palette_size(data[at + 9]) if block == "," else 2
        while data[at]:
            at += 1 + data[at]
        at += 1
    if not frames:
        raise ValueError
    return width, height, frames > 1


def _webp(data: bytes) -> _Shape:
    size, kind = struct.unpack_from("<I8s", data, 4)
    if len(data) < 8 + size:
        raise ValueError
    if kind == b"WEBPVP8 " and data[23:26] == b"\x9d\x01\x2a":
        width, height = struct.unpack_from("<HH", data, 26)
        return width & 0x3FFF, height & 0x3FFF, False
    if kind == b"WEBPVP8L" and data[20] == 0x2F:
        [bits] = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1, False
    if kind == b"WEBPVP8X" and size > 30:
        width, height = (int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27))
        return width, height, bool(data[20] & 2)
    raise ValueError


FORMATS = {
    "image/png": (b"\x89PNG\r\n\x1a\n", _png),
    "image/jpeg": (b"\xff\xd8\xff", _jpeg),
    "image/gif": (b"GIF8", _gif),
    "image/webp": (b"RIFF", _webp),
}
