"""Closeness in meaning, from the application's `embed_fn` or from the user's model."""

import math
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from plughost._engine.base.extras import require_extra
from plughost._engine.model.match import EmbedFunction
from plughost.contract._errors import PluginError


class Embedder(Protocol):
    def similarities(self, request: str, texts: Sequence[str]) -> Sequence[float]:
        """The cosine between the request and each text."""


class FunctionEmbedder:
    def __init__(self, embed: EmbedFunction) -> None:
        self._embed = embed
        self._vectors: dict[str, list[float]] = {}

    def similarities(self, request: str, texts: Sequence[str]) -> Sequence[float]:
        known = self._vectors
        self._vectors = {text: known.get(text) or self._unit(text) for text in texts}
        wanted = self._unit(request)
        if any(len(vector) != len(wanted) for vector in self._vectors.values()):
            raise PluginError(
                "embed_fn gave vectors of different lengths.", "Use one model for all."
            )
        return [sum(map(operator.mul, wanted, self._vectors[text])) for text in texts]

    def _unit(self, text: str) -> list[float]:
        vector = [float(value) for value in self._embed(text)]
        length = math.hypot(*vector) or 1.0
        return [value / length for value in vector]


def embedder_for(
    embed_fn: EmbedFunction | None, model: str | None, start: Path, cache: Path | None
) -> Embedder | None:
    """`start` is the folder at which a relative path to the model starts."""
    if embed_fn is not None:
        return FunctionEmbedder(embed_fn)
    if model is None:
        return None
    require_extra("semantic", "selection.model")
    from plughost._engine.selection.onnx_model import OnnxEmbedder

    return OnnxEmbedder(model, start, cache)
