"""A picture, as a file that holds its pixels and its colour profile, and no other metadata."""

import io
from pathlib import PurePosixPath
from typing import Literal

from PIL import Image

from plughost import File, PluginError

Format = Literal["png", "jpeg", "webp"]

_LONGEST_SIDE = {"jpeg": 65_500, "webp": 16_383}


def stem_of(file: File) -> str:
    return PurePosixPath(file.name).stem or "image"


def written(picture: Image.Image, stem: str, format: Format, quality: int = 85) -> File:
    if (longest := _LONGEST_SIDE.get(format)) and max(picture.size) > longest:
        message = f"A side of {max(picture.size)} pixels is over the {longest} that {format} holds."
        raise PluginError(message, "Use the format png.", code="image_too_large")
    is_flattened = format == "jpeg" and picture.mode == "RGBA"
    plain = _on_white(picture) if is_flattened else picture.copy()
    plain.info.clear()
    buffer = io.BytesIO()
    plain.save(buffer, format, quality=quality, icc_profile=picture.info.get("icc_profile"))
    return File(buffer.getvalue(), name=f"{stem}.{'jpg' if format == 'jpeg' else format}")


def _on_white(picture: Image.Image) -> Image.Image:
    white = Image.new("RGB", picture.size, "white")
    white.paste(picture, mask=picture)
    return white
