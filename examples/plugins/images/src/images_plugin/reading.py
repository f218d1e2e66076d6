"""A file's frames, as upright RGB or RGBA pictures."""

import io
import struct
from collections.abc import Generator
from contextlib import closing

from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from plughost import File, PluginError

# Pillow knows many more, and reads EPS by running Ghostscript.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP")


def first_frame(file: File, max_pixels: int) -> Image.Image:
    with closing(frames(file, max_pixels)) as pictures:
        return next(pictures)


def frames(file: File, max_pixels: int) -> Generator[Image.Image, None, None]:
    """The content decides the format, whatever the file's name and media type say."""
    name = repr(file.name) if file.name else "The file"
    try:
        with Image.open(io.BytesIO(file.data), formats=FORMATS) as image:
            for frame in ImageSequence.Iterator(image):
                # A small file can hold a huge picture, so this comes before decoding.
                if frame.width * frame.height > max_pixels:
                    raise PluginError(
                        f"{name} has {frame.width} x {frame.height} pixels, "
                        f"which is over the limit of {max_pixels}.",
                        "Send a smaller image, or raise plugin.images.config.max_pixels.",
                        code="image_too_large",
                    )
                yield _as_rgb(ImageOps.exif_transpose(frame))
    except UnidentifiedImageError:
        hint = f"Send an image in one of these formats: {', '.join(FORMATS)}."
        raise PluginError(f"{name} is not an image.", hint, code="not_an_image") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        message = f"{name} has more pixels than Pillow decodes."
        raise PluginError(message, "Send a smaller image.", code="image_too_large") from None
    # Pillow's decoders have no common exception.
    except (OSError, SyntaxError, ValueError, TypeError, LookupError, struct.error) as error:
        hint = "Check that the whole file was copied."
        raise PluginError(f"{name} is damaged: {error}.", hint, code="damaged_image") from None


def _as_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode not in ("RGB", "RGBA", "P"):
        picture.info.pop("icc_profile", None)  # it describes other colours than RGB
    if picture.mode.startswith("I;16"):  # `convert` would make white of all above 255
        picture = picture.convert("I").point(lambda value: value / 257)
    return picture.convert("RGBA" if picture.has_transparency_data else "RGB")
