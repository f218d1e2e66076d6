"""The four kinds of class-style plugin."""

from abc import abstractmethod
from typing import Any, ClassVar

from plughost._engine.base.failures import as_failure, host_error
from plughost.classes._base import BasePlugin
from plughost.contract._context import ExecutionContext
from plughost.contract._errors import ErrorCode


class RetrievalPlugin(BasePlugin):
    """Finds documents. It is taken to be read-only."""

    PLUGIN_TYPE = "retrieval"

    @abstractmethod
    async def execute(
        self, input_data: dict[str, Any], context: ExecutionContext
    ) -> list[dict[str, Any]]:
        """Return the best first, each with `content`, `score` from 0 to 1, and `source`."""

    async def retrieve(
        self, query: str, top_k: int = 5, context: ExecutionContext | None = None
    ) -> list[dict[str, Any]]:
        context = context or ExecutionContext(query=query)
        found: list[dict[str, Any]] = await self.safe_execute(
            {"query": query, "top_k": top_k}, context
        )
        return found


class ToolPlugin(BasePlugin):
    """Calls a service or a utility."""

    PLUGIN_TYPE = "tool"

    @abstractmethod
    async def execute(
        self, input_data: dict[str, Any], context: ExecutionContext
    ) -> dict[str, Any]:
        """Return the result as a dict."""


class ActionPlugin(BasePlugin):
    """Changes something. It is never cached, and is retried only if it is `IDEMPOTENT`."""

    PLUGIN_TYPE = "action"
    REQUIRES_CONFIRMATION: ClassVar[bool] = True

    async def can_execute(self, input_data: dict[str, Any], context: ExecutionContext) -> bool:
        """A check before each call. Return False to refuse it."""
        return True

    async def safe_execute(self, input_data: dict[str, Any], context: ExecutionContext) -> Any:
        try:
            allowed = await self.can_execute(input_data, context)
        except Exception as error:
            raise as_failure(self.name, error)  # noqa: B904  # as_failure sets the cause
        if not allowed:
            raise host_error(
                ErrorCode.NOT_PERMITTED,
                f"{self.name!r} refused this call in its pre-flight check.",
                "Check the input, and who is calling.",
            )
        return await super().safe_execute(input_data, context)

    @abstractmethod
    async def execute(
        self, input_data: dict[str, Any], context: ExecutionContext
    ) -> dict[str, Any]:
        """Return at least `success` and `message`."""


class ProcessingPlugin(BasePlugin):
    """Transforms the list in `input_data["items"]`. It is taken to be read-only."""

    PLUGIN_TYPE = "processing"

    @abstractmethod
    async def execute(self, input_data: dict[str, Any], context: ExecutionContext) -> list[Any]:
        """Return the new list."""

    async def process(
        self, items: list[Any], context: ExecutionContext | None = None, **kwargs: Any
    ) -> list[Any]:
        context = context or ExecutionContext()
        processed: list[Any] = await self.safe_execute({"items": items, **kwargs}, context)
        return processed


PLUGIN_TYPE_MAP: dict[str, type[BasePlugin]] = {
    kind.PLUGIN_TYPE: kind for kind in (RetrievalPlugin, ToolPlugin, ActionPlugin, ProcessingPlugin)
}
