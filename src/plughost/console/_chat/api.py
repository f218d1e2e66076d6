"""The chat's routes."""

import asyncio
from collections.abc import AsyncIterator
from http import HTTPStatus
from importlib import import_module
from typing import Any

from pydantic import Field, StrictBool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from plughost._engine.base.failures import explain
from plughost._engine.base.faults import too_large
from plughost._engine.base.json_input import read_arguments
from plughost._engine.base.threads import in_thread
from plughost._engine.base.wording import clipped
from plughost.console._answers import Parameters, Refusal, as_json, json_answer, read
from plughost.console._chat.conversation import Conversation, Conversations, Event
from plughost.contract._errors import PluginError
from plughost.sdk._async_workbench import AsyncWorkbench

_MOST_MATCHES = 3
_MOST_ERROR_CHARS = 1500
_HEARTBEAT_SECONDS = 15


class Message(Parameters):
    message: str | None = Field(None, pattern=r"\S")
    """Left out, the model tries again after an event that has `retry`."""
    conversation: str | None = None
    """From the `start` event of an earlier answer. Left out, a new conversation begins."""


class Decision(Parameters):
    approved: StrictBool
    """The arguments cannot be given here: the server holds those that it showed."""


class ChatApi:
    def __init__(self, workbench: AsyncWorkbench) -> None:
        self.conversations = Conversations()
        self._workbench = workbench
        self._host = workbench._host

    async def send(self, request: Request) -> Response:
        sent = read(Message, await self._body(request))
        conversation = self._conversation_for(sent)
        stream = conversation.begin(self._answer(conversation, sent.message))
        conversation.emit("start", conversation=conversation.id, again=sent.message is None)
        if sent.message is not None:
            conversation.emit("user", text=sent.message)
        return _EventStream(conversation, stream)

    async def events(self, request: Request) -> Response:
        conversation = self.conversations.get(request.path_params["conversation"])
        return json_answer({"events": conversation.events})

    async def stop(self, request: Request) -> Response:
        self.conversations.get(request.path_params["conversation"]).stop()
        return json_answer({"ok": True})

    async def decide(self, request: Request) -> Response:
        decision = read(Decision, await self._body(request))
        self.conversations.decide(request.path_params["approval"], decision.approved)
        return json_answer({"ok": True})

    async def _body(self, request: Request) -> dict[str, Any]:
        return read_arguments(await request.body(), self._host.settings.limits.input_bytes)

    def _conversation_for(self, sent: Message) -> Conversation:
        most = self._host.settings.limits.model_chars
        if len(sent.message or "") > most:
            raise too_large(
                f"The message is longer than the limit of {most} characters.",
                "Shorten it, or raise limits.model_chars in the settings.",
            )
        known = self.conversations.get(sent.conversation) if sent.conversation else None
        if known and known.busy:
            raise Refusal(
                HTTPStatus.CONFLICT, "An answer is still under way.", "Wait for it, or stop it."
            )
        if sent.message is None and not (known and known.can_retry):
            raise Refusal(HTTPStatus.CONFLICT, "There is nothing to try again.", "Send a message.")
        return known or self.conversations.new()

    async def _answer(self, conversation: Conversation, message: str | None) -> None:
        said = [event["text"] for event in conversation.events if event["type"] == "user"]
        try:
            if not self._host.settings.chat.model:
                matches = await self._workbench._select_off_loop(said[-1], _MOST_MATCHES)
                conversation.emit("matches", names=[match.name for match in matches])
                return
            if message is not None:
                conversation.unsent.append(message)
            # The import takes seconds, which the other requests should not wait for.
            await in_thread(import_module, f"{__package__}.turn")
            from plughost.console._chat.turn import Turn

            await Turn(self._workbench, conversation, said[-1]).run()
        except Exception as raised:
            self._report(conversation, raised)

    def _report(self, conversation: Conversation, raised: Exception) -> None:
        error = raised if isinstance(raised, PluginError) else None
        error = error or PluginError(f"The chat failed: {explain(raised)}", code="chat_failed")
        mask = self._host.secrets.mask
        message = clipped(mask(error.message), _MOST_ERROR_CHARS)
        conversation.emit(
            "error", code=error.code, message=message, hint=mask(error.hint), retry=True
        )


class _EventStream(StreamingResponse):
    """A turn's events, one a line. A reader who leaves stops the turn: nobody could approve."""

    def __init__(self, conversation: Conversation, stream: asyncio.Queue[Event]) -> None:
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(_lines(stream), headers=headers, media_type="application/x-ndjson")
        self._conversation = conversation
        self._turn = conversation.turn

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            if self._conversation.turn is self._turn:
                self._conversation.stop()


async def _lines(stream: asyncio.Queue[Event]) -> AsyncIterator[str]:
    event: Event = {}
    while event.get("type") != "done":
        try:
            async with asyncio.timeout(_HEARTBEAT_SECONDS):
                event = await stream.get()
        except TimeoutError:
            yield "\n"  # a proxy would hang up on a person who is slow to approve
        else:
            yield as_json(event) + "\n"
