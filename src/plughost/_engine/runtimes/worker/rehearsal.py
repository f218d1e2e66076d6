"""A made-up registration and call, so that a fork server holds what each worker would load late."""

import os
from importlib import import_module

from pydantic import BaseModel, Field

import plughost
from plughost._engine.model.function import Staging

_NO_PLUGINS = "PYDANTIC_DISABLE_PLUGINS"


def rehearse() -> None:
    # pydantic looks for its plugins once, and must not do so until it has a worker's import path.
    before, os.environ[_NO_PLUGINS] = os.environ.get(_NO_PLUGINS), "__all__"
    try:
        _register_and_call()
    finally:
        del os.environ[_NO_PLUGINS]
        os.environ.update({} if before is None else {_NO_PLUGINS: before})
    import_module("pydantic.plugin._loader")
    for name in ("PluginManifest", "PluginAPI", "ExecutionContext", "File"):
        getattr(plughost, name)


def _register_and_call() -> None:
    class Count(BaseModel):
        words: list[str] = Field(description="The words.")

    def count(text: str, most: int | None = None) -> Count:
        """Split a text.

        Args:
            text: Any text.
        """
        return Count(words=text.split()[:most])

    staging = Staging("rehearsal")
    staging.tool(count)
    [operation] = staging._seal()
    handler = operation.handler
    handler.encode(count(**handler.validate({"text": "a b"}, None)), 100)  # type: ignore[arg-type]
