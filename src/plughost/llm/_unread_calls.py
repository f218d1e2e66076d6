"""Detecting a tool call in an unknown format, so that it is not silently ignored."""

import re
from collections.abc import Mapping
from typing import Any

HOW_TO_CONVERT = (
    "From another provider or a framework, pass a list of the calls, each as "
    "{'id': ID, 'function': {'name': NAME, 'arguments': ARGUMENTS}}."
)

# These items of OpenAI's and Anthropic's can look like a function call, but need no result.
_OTHER_ITEMS = re.compile(
    r"mcp_\w+|\w+_output|\w+_result|server_tool_use|custom|custom_tool_call|file_search_call"
    r"|additional_tools|configuration_update|compaction"
)
_CALL_TYPE = re.compile(r"(call|use)$", re.IGNORECASE)
_PLACE_FOR_CALLS = re.compile(r"call|invocation|content|parts|blocks|items|kwargs", re.IGNORECASE)
_NAMES = ("name", "tool_name", "toolName")
_ARGUMENTS = ("arguments", "args", "input", "parameters")


def field(source: Any, name: str, default: Any = None) -> Any:
    if isinstance(source, Mapping):
        return source.get(name, default)
    return getattr(source, name, default)


def check_item(item: Any) -> None:
    """Raises `TypeError` unless this item, which was not read as a call, can be passed over."""
    if isinstance(kind := field(item, "type"), str):
        if _holds_call(item):
            raise _unread(f"an item of type {kind!r}")
        return
    names = [name for name, value in _fields(item).items() if value is not None]
    if names != ["text"]:
        detail = f" with {', '.join(map(repr, names[:4]))}" if names else ""
        raise _unread(f"a {type(item).__name__}{detail}")


def check_message(message: Any) -> None:
    """Raises `TypeError` if this message, in which no call was read, has one elsewhere."""
    for name, value in _fields(message).items():
        if _PLACE_FOR_CALLS.search(str(name)) and _holds_call(value):
            raise _unread(f"the {name!r} of this {type(message).__name__}")


def _unread(what: str) -> TypeError:
    return TypeError(
        f"run_tool_calls cannot read {what}, which may hold a tool call, so it ran nothing. "
        f"It reads OpenAI's and Anthropic's replies. {HOW_TO_CONVERT}"
    )


def _holds_call(root: Any) -> bool:
    pending, seen = [root], set()
    for value in pending:
        if id(value) in seen or callable(value):
            continue
        seen.add(id(value))
        if isinstance(value, list | tuple):
            pending.extend(value)
        elif not _OTHER_ITEMS.fullmatch(kind := str(field(value, "type"))):
            if _has(value, _NAMES) and (_has(value, _ARGUMENTS) or _CALL_TYPE.search(kind)):
                return True
            pending.extend(_fields(value).values())
    return False


def _has(source: Any, names: tuple[str, ...]) -> bool:
    return any(field(source, name, ...) is not ... for name in names)


def _fields(source: Any) -> Mapping[Any, Any]:
    if isinstance(source, Mapping):
        return source
    return {**getattr(source, "__dict__", {}), **(getattr(source, "model_extra", None) or {})}
