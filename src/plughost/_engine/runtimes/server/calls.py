"""One call of a server's tool, and the ways in which it can fail."""

import asyncio
from time import monotonic
from typing import Any

from mcp import Client, InputRequiredRoundsExceededError, MCPError, types
from pydantic_core import ValidationError

from plughost._engine.base.failures import host_error, unavailable
from plughost._engine.base.faults import Fault
from plughost._engine.base.wording import encodable
from plughost._engine.model.request import Request
from plughost._engine.runtimes.server.connection import Connection, ServerLost
from plughost._engine.runtimes.server.starting import Starter
from plughost._engine.runtimes.server.tools import tool_error
from plughost._engine.schema.results import invalid_output
from plughost.contract._errors import ErrorCode, PluginError

_NOT_OFFERED = ("Sampling not supported", "Elicitation not supported", "List roots not supported")


async def call_tool(
    connection: Connection, starter: Starter, tool: str, arguments: dict[str, Any], request: Request
) -> types.CallToolResult | PluginError:
    """A result that is marked as an error is returned as one, so that it is never retried."""
    if connection.loop is not asyncio.get_running_loop():
        connection.on_change(None)
        raise unavailable(
            f"The server {starter.name!r} belongs to another event loop.",
            "Call again: a fresh one will be started for this loop.",
        )
    on_progress = request.options.context.on_progress if request.options.context else None

    async def report(progress: float, total: float | None, message: str | None) -> None:
        assert on_progress is not None
        on_progress(progress, total, encodable(starter.secrets.mask(message or "")))

    async def call(client: Client) -> types.CallToolResult:
        return await client.call_tool(tool, arguments, None, report if on_progress else None)

    began, due = monotonic(), connection.loop.time() + request.timeout
    try:
        result = await connection.ask(call)
    except asyncio.CancelledError:
        if starter.is_local:
            connection.check_alive(due)
        raise
    except ServerLost as lost:
        message = f"The server {starter.name!r} was lost during {request.name!r}: {lost}."
        hint = "The call may have done part of its work, and was not run again. "
        hint += "The next call starts or reaches it again."
        raise starter.explained(message, hint, ErrorCode.PLUGIN_UNAVAILABLE, began) from None
    except ValidationError:
        raise invalid_output([Fault((), "is not a result that MCP allows")]) from None
    except InputRequiredRoundsExceededError:
        message = f"{request.name!r} failed: the server kept asking to be called again."
        raise host_error(ErrorCode.PLUGIN_ERROR, message, "Try again later.") from None
    except (MCPError, RuntimeError) as error:
        hint = "If the input was right, report this to the server's author."
        if isinstance(error, MCPError) and any(one in error.message for one in _NOT_OFFERED):
            hint = "The host offers a server no sampling, elicitation or roots."
        failure = host_error(
            ErrorCode.PLUGIN_ERROR,
            f"{request.name!r} failed: {connection.peer.described(error)}.",
            hint,
            record=f"{request.name!r} failed: the server refused the request.",
        )
        raise starter.with_sandbox_advice(failure, began) from None
    if result.is_error:
        return starter.with_sandbox_advice(tool_error(request.name, result), began)
    return result
