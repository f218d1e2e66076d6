"""The four kinds of class-style plugin."""

from abc import abstractmethod
from typing import Any, ClassVar

from plughost._engine.base.failures import as_failure, host_error
from plughost.classes._base import BasePlugin
from plughost.contract._context import ExecutionContext
from plughost.contract._errors import ErrorCode


class RetrievalPlugin(BasePlugin):
    """A retrieval plugin finds documents for a query. The host treats it as read-only."""

    PLUGIN_TYPE = "retrieval"

    @abstractmethod
    async def execute(
        self, input_data: dict[str, Any], context: ExecutionContext
    ) -> list[dict[str, Any]]:
        """Return the matches for `input_data["query"]`, with the best first.

        Each match should have `content`, `source`, and a `score` from 0 to 1. The host does not
        check this shape.
        """

    async def retrieve(
        self, query: str, top_k: int = 5, context: ExecutionContext | None = None
    ) -> list[dict[str, Any]]:
        """Call `safe_execute` with `query` and `top_k` as the input, and return the matches."""
        context = context or ExecutionContext(query=query)
        found: list[dict[str, Any]] = await self.safe_execute(
            {"query": query, "top_k": top_k}, context
        )
        return found


class ToolPlugin(BasePlugin):
    """A tool plugin calls a service or a utility."""

    PLUGIN_TYPE = "tool"

    @abstractmethod
    async def execute(
        self, input_data: dict[str, Any], context: ExecutionContext
    ) -> dict[str, Any]:
        """Do the work, and return the result as a dict. The host does not check this shape."""


class ActionPlugin(BasePlugin):
    """An action plugin changes something, such as a file or a remote system.

    Its results are never cached, and it is retried only if it sets `IDEMPOTENT`.

    Attributes:
        REQUIRES_CONFIRMATION: Whether each call must be confirmed. `PluginManager.execute` asks
            only if the manager has a `confirm` callback.
    """

    PLUGIN_TYPE = "action"
    REQUIRES_CONFIRMATION: ClassVar[bool] = True

    async def can_execute(self, input_data: dict[str, Any], context: ExecutionContext) -> bool:
        """Decide whether a call may run. Return `False` to refuse it; the default allows all."""
        return True

    async def safe_execute(self, input_data: dict[str, Any], context: ExecutionContext) -> Any:
        """Ask `can_execute`, and then run the call as `BasePlugin.safe_execute` does.

        Raises:
            PluginPermissionError: `can_execute` refused the call.
            PluginError: The call failed for any other reason.
        """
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
        """Make the change, and return a dict with at least `success` and `message`.

        The host does not check this shape.
        """


class ProcessingPlugin(BasePlugin):
    """A processing plugin transforms a list of items. The host treats it as read-only."""

    PLUGIN_TYPE = "processing"

    @abstractmethod
    async def execute(self, input_data: dict[str, Any], context: ExecutionContext) -> list[Any]:
        """Transform the list in `input_data["items"]`, and return the new list."""

    async def process(
        self, items: list[Any], context: ExecutionContext | None = None, **kwargs: Any
    ) -> list[Any]:
        """Call `safe_execute` with `items` and `kwargs` as the input, and return the new list."""
        context = context or ExecutionContext()
        processed: list[Any] = await self.safe_execute({"items": items, **kwargs}, context)
        return processed


PLUGIN_TYPE_MAP: dict[str, type[BasePlugin]] = {
    kind.PLUGIN_TYPE: kind for kind in (RetrievalPlugin, ToolPlugin, ActionPlugin, ProcessingPlugin)
}
"""This maps `retrieval`, `tool`, `action` and `processing` to their base classes."""
