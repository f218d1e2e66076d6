"""A made-up registration and call, so that a fork server holds what each worker would load late."""

from pydantic import BaseModel, Field

from plughost._engine.model.function import Staging


def rehearse() -> None:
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
