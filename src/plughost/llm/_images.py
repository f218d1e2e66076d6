"""Which images a model is shown.

A provider refuses the whole request for one image that it cannot take, and so every later request
of that conversation too.
"""

import json
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from plughost._engine.base.wording import clipped
from plughost._engine.model.files import files_in
from plughost.contract._envelope import Envelope
from plughost.contract._file import File
from plughost.llm._image_formats import Image, read_image

_MB = 1_000_000
_MANY_IMAGES = 20
_MOST_NOTES = 8


class ImageLimits(NamedTuple):
    """Sizes are those of the base64, and the totals leave room for a request's text."""

    size: int
    side: float
    side_among_many: float
    animations: bool
    total_count: int
    total_size: int

    def problem(self, image: Image) -> str | None:
        """Why the provider would refuse even this image alone."""
        if image.is_animated and not self.animations:
            return "it is animated"
        if max(image.width, image.height) > self.side:
            return f"it is over {self.side} pixels on a side"
        if _size(image) > self.size:
            return f"it is over {self.size // 4 * 3} bytes"
        return None


ANTHROPIC = ImageLimits(5 * _MB, 8000, 2000, True, 100, 24 * _MB)
OPENAI = ImageLimits(20 * _MB, math.inf, math.inf, False, 500, 40 * _MB)
ANY_PROVIDER = ANTHROPIC._replace(animations=False)


def is_image(file: File) -> bool:
    return file.media_type.lower().startswith("image/")


class ImageBudget:
    """Tracks how many more images fit in one request. `held` are those that it already has."""

    def __init__(self, limits: ImageLimits, held: Iterable[bytes] = ()) -> None:
        self._limits = limits
        self._held = [*filter(None, map(read_image, held))]

    def parts(self, envelope: Envelope) -> list[str | Image]:
        """Return a note on the images that are left out, followed by the images that fit."""
        shown: list[Image] = []
        notes: list[str] = []
        for file in filter(is_image, files_in(envelope)):
            problem: str | None
            if (image := read_image(file.data)) is None:
                problem = "it is not a whole PNG, JPEG, GIF or WebP"
            elif not (problem := self._problem(image, shown)):
                shown.append(image)
                continue
            name = json.dumps(clipped(file.name, 100), ensure_ascii=False)
            notes.append(f"The image {name} is not shown: {problem}.")
        self._held += shown
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"Nor are {len(notes) - _MOST_NOTES} more."]
        return ["\n".join(notes), *shown] if notes else [*shown]

    def _problem(self, image: Image, earlier: Sequence[Image]) -> str | None:
        limits, images = self._limits, [*self._held, *earlier, image]
        if problem := limits.problem(image):
            return problem
        if len(earlier) >= _MANY_IMAGES:
            return f"a result shows at most {_MANY_IMAGES}"
        longest = max(max(one.width, one.height) for one in images)
        if (
            len(images) > limits.total_count
            or sum(map(_size, images)) > limits.total_size
            or (len(images) > _MANY_IMAGES and longest > limits.side_among_many)
        ):
            return "the conversation has no room for it"
        return None


def _size(image: Image) -> int:
    return (len(image.data) + 2) // 3 * 4
