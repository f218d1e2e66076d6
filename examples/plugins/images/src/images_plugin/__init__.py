"""Work on images: files in, files out, a generator, and no capability to grant."""

from collections.abc import Iterator
from typing import Annotated

from PIL import Image
from pydantic import BaseModel, Field

from images_plugin.reading import first_frame, frames
from images_plugin.writing import Format, stem_of, written
from plughost import File, PluginAPI, PluginManifest

Source = Annotated[File, "A JPEG, PNG, GIF, WebP, TIFF or BMP image."]
Target = Annotated[Format, "The format of the result."]


class Config(BaseModel):
    max_pixels: Annotated[int, Field(gt=0)] = 50_000_000


class Frame(BaseModel):
    number: int
    duration_ms: int
    image: File


class Images:
    manifest = PluginManifest(
        name="images",
        version="1.0.0",
        description="Make thumbnails, convert images and split animations.",
        config_model=Config,
    )

    def register(self, api: PluginAPI) -> None:
        max_pixels = api.config.max_pixels

        @api.registry.tool(
            read_only=True, use_cases=["Make this photo smaller", "Resize a picture"]
        )
        def images_thumbnail(
            image: Source,
            size: Annotated[
                int, Field(ge=1, le=4096, description="The longer side, in pixels.")
            ] = 256,
            format: Target = "png",
        ) -> File:
            """Make a small copy of an image, upright and in proportion. It is never enlarged."""
            picture = first_frame(image, max_pixels)
            picture.thumbnail((size, size), Image.Resampling.LANCZOS)
            return written(picture, f"{stem_of(image)}-{size}", format)

        @api.registry.tool(read_only=True, use_cases=["Turn this WebP into a JPEG"])
        def images_convert(
            image: Source,
            format: Target,
            quality: Annotated[int, Field(ge=1, le=100, description="For JPEG and WebP.")] = 85,
        ) -> File:
            """Convert an image to another format, upright and without its EXIF data."""
            return written(first_frame(image, max_pixels), stem_of(image), format, quality)

        @api.registry.tool(read_only=True, use_cases=["Split this GIF into stills"])
        def images_frames(image: Source, format: Target = "png") -> Iterator[Frame]:
            """Give each frame of an animation, or each page of a TIFF, as an image."""
            for number, picture in enumerate(frames(image, max_pixels), 1):
                yield Frame(
                    number=number,
                    duration_ms=round(picture.info.get("duration", 0)),
                    image=written(picture, f"{stem_of(image)}-{number:04}", format),
                )
