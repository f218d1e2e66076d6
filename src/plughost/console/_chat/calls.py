"""A model's calls as the page sees them: a card each, with its approval, progress and result."""

import asyncio
import math
import secrets
import time
from contextlib import suppress
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ToolCallPart

from plughost._engine.base.failures import host_error
from plughost._engine.base.json_input import read_arguments
from plughost._engine.base.wording import clipped
from plughost._engine.model.files import shown_arguments
from plughost.console._answers import as_json
from plughost.console._chat.conversation import Conversation
from plughost.contract._context import ConfirmationRequest, ExecutionContext, ProgressCallback
from plughost.contract._envelope import Envelope
from plughost.contract._errors import ErrorCode, PluginError
from plughost.llm import ToolCall
from plughost.sdk._async_workbench import AsyncWorkbench

_MOST_CHARS = 1000
_SECONDS_BETWEEN_REPORTS = 0.1


class Calls:
    def __init__(self, workbench: AsyncWorkbench, conversation: Conversation, request: str) -> None:
        self._host = workbench._host
        self._conversation = conversation
        self._request = request
        self._cards: dict[str, tuple[str, str]] = {}
        """For each unanswered call, by the model's ID for it: its card, and the operation."""

    def announce(self, parts: list[ToolCallPart]) -> None:
        for part in parts:
            # A card gets an ID of its own, since some servers number each reply's calls anew.
            card, name = secrets.token_hex(6), clipped(part.tool_name, 100)
            self._cards[part.tool_call_id] = card, name
            operation = self._host.registry.get(name)
            if not (confirm := bool(operation and operation.confirm)):
                self._conversation.running.add(card)
            shown = {"name": name, "arguments": self._shown(part), "confirm": confirm}
            self._conversation.emit("call", id=card, **shown)

    def context(self, run: RunContext[Any]) -> ExecutionContext:
        card, _ = self._cards[run.tool_call_id or ""]
        return ExecutionContext(
            query=self._request,
            session_id=self._conversation.id,
            trace_id=card,
            on_progress=self._reporter(card),
        )

    async def confirm(self, request: ConfirmationRequest) -> bool:
        """Wait for the person. The call path holds the arguments meanwhile, and runs just those."""
        card = str(request.context.trace_id)
        if request.caller:
            return await self._confirm_nested(request, card)
        if approved := await self._ask(card, request):
            self._conversation.running.add(card)
        return approved

    async def _confirm_nested(self, request: ConfirmationRequest, outer: str) -> bool:
        """A nested call gets its own card, since the outer call may make several."""
        conversation, card = self._conversation, secrets.token_hex(6)
        # The page knows no service, and needs a schema to tell which arguments are secrets.
        route = self._host.registry.route(request.operation)
        tool = route and {key: getattr(route[0], key) for key in ("description", "input_schema")}
        try:
            return await self._ask(card, request, caller=request.caller, within=outer, tool=tool)
        except asyncio.CancelledError:
            # The end of a turn withdraws every approval by itself.
            if conversation.busy and conversation.turn and not conversation.turn.cancelling():
                conversation.emit("decision", id=card, approved=False, withdrawn=True)
            raise

    async def _ask(self, card: str, request: ConfirmationRequest, **details: Any) -> bool:
        conversation, approval = self._conversation, secrets.token_urlsafe(16)
        conversation.approvals[approval] = answer = asyncio.get_running_loop().create_future()
        arguments = shown_arguments(self._host.registry, request.operation, request.arguments)
        asked = {"name": request.operation, "arguments": arguments, **details}
        conversation.emit("approval", id=card, approval=approval, **asked)
        try:
            approved: bool = await answer
        finally:
            conversation.approvals.pop(approval, None)
        conversation.emit("decision", id=card, approved=approved)
        return approved

    def finish(self, call: ToolCall, envelope: Envelope) -> None:
        if known := self._cards.pop(call.id, None):
            self._conversation.running.discard(known[0])
            self._conversation.emit("result", id=known[0], envelope=envelope.to_dict())

    def refuse_unanswered(self) -> None:
        """pydantic-ai itself turns away a call to a tool that it was not given."""
        for id, (_, name) in list(self._cards.items()):
            known = self._host.registry.get(name) is not None
            refusal = host_error(
                ErrorCode.NOT_PERMITTED if known else ErrorCode.UNKNOWN_OPERATION,
                f"{name!r} is not one of the operations that the model was offered.",
            )
            self.finish(ToolCall(id, name, None), self._host.refuse(name, refusal))

    def _shown(self, part: ToolCallPart) -> Any:
        text = part.args if isinstance(part.args, str) else part.args_as_json_str()
        try:
            arguments = read_arguments(text, self._host.settings.limits.input_bytes)
            as_json(arguments)  # 1e999 is read, and cannot be written
        except (PluginError, ValueError):  # the call's result will say why
            return clipped(text, _MOST_CHARS)
        return shown_arguments(self._host.registry, part.tool_name, arguments)

    def _reporter(self, card: str) -> ProgressCallback:
        """A handler may report from any thread, and far more often than a page can show."""
        loop, last = asyncio.get_running_loop(), -math.inf

        def show(progress: float, total: float | None, message: str) -> None:
            text = clipped(self._host.secrets.mask(message), _MOST_CHARS)
            self._conversation.broadcast(
                "progress", id=card, progress=progress, total=total, message=text
            )

        def report(progress: float, total: float | None, message: str) -> None:
            nonlocal last
            now = time.monotonic()
            if now - last >= _SECONDS_BETWEEN_REPORTS and math.isfinite(progress + (total or 0)):
                last = now
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(show, progress, total, message)

        return report
