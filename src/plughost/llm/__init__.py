"""Offer operations to a language model as tools, and run the calls in its replies.

This package needs no extra and imports no provider's SDK. Only `WorkbenchToolset` needs
pydantic-ai.
"""

from typing import TYPE_CHECKING, Any

from plughost.llm._descriptors import descriptor, descriptors
from plughost.llm._formats import Format, ToolCall
from plughost.llm._replies import run_tool_calls

if TYPE_CHECKING:
    from plughost.llm._toolset import WorkbenchToolset as WorkbenchToolset

# WorkbenchToolset is left out so that `import *` works without pydantic-ai.
__all__ = ["Format", "ToolCall", "descriptor", "descriptors", "run_tool_calls"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name != "WorkbenchToolset":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            from plughost.llm._toolset import WorkbenchToolset
        except ImportError as error:
            if error.name != "pydantic_ai":
                raise
            message = (
                "WorkbenchToolset needs pydantic-ai 2.16 or later. "
                "Upgrade it, or install it: pip install pydantic-ai-slim"
            )
            raise type(error)(message, name=error.name) from None
        return WorkbenchToolset
