"""MCP's requests, translated to and from the one call path."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity

from plughost._engine.base.failures import host_error
from plughost._engine.base.json_input import Arguments
from plughost._engine.model.files import without_contents
from plughost._engine.model.request import CallOptions
from plughost.contract._context import ExecutionContext
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError
from plughost.llm._calls import as_json_text
from plughost.llm._results import is_servers_text, result_text
from plughost.mcp import _search
from plughost.mcp._changes import Changes
from plughost.mcp._confirmation import Confirmation
from plughost.mcp._content import file_blocks
from plughost.mcp._descriptors import describe, structured
from plughost.mcp._progress import Progress
from plughost.mcp._tickets import LIFETIME_SECONDS, Tickets
from plughost.sdk._async_workbench import AsyncWorkbench

Context = ServerRequestContext[Any]
Answer = types.CallToolResult | types.InputRequiredResult

# The protocol has no field for the model's ID of a call. Codex and Claude Code send it in `_meta`.
_CALL_ID_KEYS = ("callId", "claudecode/toolUseId")
_MOST_CHARS_OF_AN_ID = 200
_ROOM_FOR_A_NAME = 1024


class ToolServer:
    """`server` is the SDK's, ready for either transport. `secret` seals confirmation state."""

    def __init__(
        self, workbench: AsyncWorkbench, *, search: bool, secret: str | None = None
    ) -> None:
        self._workbench = workbench
        self._host = host = workbench._host
        self._search = search
        self._tickets = Tickets(host.home.folders.state / "confirmations" if host.home else None)
        self.changes = Changes(workbench)
        self.server: Server[None] = Server(
            workbench.app.name,
            version=workbench.app.version,
            lifespan=self._lifespan,
            get_tool_input_schema=self._input_schema,
            on_list_tools=self._list,
            on_call_tool=self._search_call if search else self._direct_call,
            on_subscriptions_listen=self.changes.listen,
        )
        self.server.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self.changes.on_initialized
        )
        key = hashlib.sha256(secret.encode()).digest() if secret else os.urandom(32)
        sealing = RequestStateSecurity(keys=[key], ttl=LIFETIME_SECONDS)
        self.server.middleware.append(
            RequestStateBoundary(sealing, default_audience=workbench.app.name)
        )

    @asynccontextmanager
    async def _lifespan(self, server: object) -> AsyncIterator[None]:
        if self._search:  # its two tools never change
            yield
        else:
            async with self.changes.announcing():
                yield

    def _input_schema(self, name: str) -> dict[str, Any] | None:
        """Without this, the SDK would list every tool for each call over HTTP."""
        operation = None if self._search else self._host.registry.get(name)
        return operation.input_schema if operation else None

    async def _list(self, context: Context, params: object) -> types.ListToolsResult:
        tools = _search.TOOLS
        if not self._search:
            tools = [describe(tool) for tool in self._workbench.tools(permitted_only=True)]
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _direct_call(self, context: Context, params: types.CallToolRequestParams) -> Answer:
        outcome = await self._call(context, params, params.name, as_json_text(params.arguments))
        if not isinstance(outcome, Envelope):
            return outcome
        unknown = outcome.error and outcome.error.code == ErrorCode.UNKNOWN_OPERATION
        # A plugin may answer with any code, so the registry decides.
        if unknown and not self._host.registry.get(params.name):
            raise _protocol_error(outcome)
        return self._result(context, outcome)

    async def _search_call(self, context: Context, params: types.CallToolRequestParams) -> Answer:
        tool, arguments = params.name, as_json_text(params.arguments)
        most_bytes = self._host.settings.limits.input_bytes
        if tool not in (_search.FIND, _search.CALL):
            unknown = host_error(
                ErrorCode.UNKNOWN_OPERATION,
                f"This server has only the tools {_search.FIND} and {_search.CALL}.",
                f"Pass the name to {_search.CALL}.",
            )
            raise _protocol_error(self._host.refuse(tool[:100], unknown))
        try:
            if tool == _search.FIND:
                wanted = _search.parsed(_search.Find, tool, arguments, most_bytes)
                return self._result(
                    context, Envelope(True, await _search.find(self._workbench, wanted))
                )
            # The call path applies the exact limit to the inner arguments.
            call = _search.parsed(_search.Call, tool, arguments, most_bytes + _ROOM_FOR_A_NAME)
        except PluginError as error:
            return self._result(context, self._host.refuse(tool, error))

        outcome = await self._call(context, params, call.name, as_json_text(call.arguments))
        if not isinstance(outcome, Envelope):
            return outcome
        if outcome.error and not self._host.registry.get(call.name):
            outcome.error = replace(outcome.error, hint=f"{outcome.error.hint} {_search.NEXT_STEP}")
        return self._result(context, outcome)

    async def _call(
        self, context: Context, params: types.CallToolRequestParams, name: str, arguments: Arguments
    ) -> Envelope | types.InputRequiredResult:
        host = self._host
        progress = Progress(context.session, host.secrets.mask)
        confirmation = Confirmation(context, params, self._tickets, host)
        options = CallOptions(
            context=ExecutionContext(on_progress=progress.report),
            confirm=host.options.confirm or confirmation.ask,
            from_model=True,
            tool_call_id=_model_call_id(params),
        )
        # The call gets its own task, so that it is cancelled only once. The SDK's cancel scope
        # would also cancel each `await` in the handler's clean-up.
        call = asyncio.create_task(host.call_in_task(name, arguments, options))
        try:
            await progress.relay_until(call)
        finally:
            call.cancel()
        return confirmation.question or confirmation.explained(call.result())

    def _result(self, context: Context, envelope: Envelope) -> types.CallToolResult:
        files = file_blocks(envelope, context.protocol_version)
        record, content = envelope.to_dict() | {"data": without_contents(envelope)}, None
        operation = self._host.registry.get(envelope.meta.get("operation", ""))
        schema, settings = operation.output_schema if operation else None, self._host.settings
        # Many clients give their model the structured content, if there is any, and not the text.
        if envelope.ok and (schema is not None or not is_servers_text(envelope, settings)):
            content = structured(record.pop("data"), schema)
            envelope = Envelope(True, content, None, envelope.meta | {"files": []})
        text = result_text(envelope, settings)
        return types.CallToolResult(
            content=[types.TextContent(text=text), *files],
            is_error=not envelope.ok,
            _meta={f"{self._workbench.app.name.replace('_', '-')}/envelope": record},
            # A failure has none, because some clients would check it against the output schema.
            structured_content=content,
        )


def _model_call_id(params: types.CallToolRequestParams) -> str | None:
    for given in map((params.meta or {}).get, _CALL_ID_KEYS):
        if isinstance(given, str) and len(given) <= _MOST_CHARS_OF_AN_ID:
            return given
    return None


def _protocol_error(envelope: Envelope) -> MCPError:
    """The protocol counts an unknown tool as the request's fault, not as a tool's failure."""
    error = envelope.error
    assert error is not None
    return MCPError(types.INVALID_PARAMS, f"{error.message} {error.hint}", error.to_dict())
