"""Images in a pydantic-ai run."""

from collections.abc import Iterator
from typing import Any

from pydantic_ai import BinaryContent, RunContext

from plughost.llm._image_formats import Image
from plughost.llm._images import ANTHROPIC, ANY_PROVIDER, OPENAI, ImageBudget, ImageLimits

# The classes are matched by name, since importing either class needs its provider's SDK.
_LIMITS = {"AnthropicModel": ANTHROPIC, "OpenAIResponsesModel": OPENAI}


def budget_for(run: RunContext[Any]) -> ImageBudget | None:
    """Return None if the model takes no images in tool results.

    pydantic-ai would send them as a user message, which a text-only model refuses.
    """
    limits = _limits_of(run.model)
    return ImageBudget(limits, _images_in(run)) if limits else None


def content_of(part: str | Image) -> str | BinaryContent:
    return part if isinstance(part, str) else BinaryContent(part.data, media_type=part.media_type)


def _limits_of(model: Any) -> ImageLimits | None:
    if wrapped := getattr(model, "wrapped", None):
        return _limits_of(wrapped)
    if fallbacks := getattr(model, "models", None):
        return ANY_PROVIDER if all(map(_limits_of, fallbacks)) else None
    return next(filter(None, (_LIMITS.get(kind.__name__) for kind in type(model).__mro__)), None)


def _images_in(run: RunContext[Any]) -> Iterator[bytes]:
    for message in run.messages:
        for part in message.parts:
            content = getattr(part, "content", None)
            for item in content if isinstance(content, list | tuple) else [content]:
                if isinstance(item, BinaryContent) and item.is_image:
                    yield item.data
