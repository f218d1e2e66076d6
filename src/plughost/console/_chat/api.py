"""The chat's routes."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from http import HTTPStatus
from importlib import import_module
from typing import Any

from pydantic import Field, StrictBool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from plughost._engine.base.explaining import explain
from plughost._engine.base.faults import too_large
from plughost._engine.base.json_input import read_arguments
from plughost._engine.base.threads import in_thread
from plughost._engine.base.wording import clipped
from plughost.console._answers import (
    HEARTBEAT_SECONDS,
    NDJSON,
    UNBUFFERED,
    Parameters,
    Refusal,
    as_json,
    json_answer,
    read,
)
from plughost.console._chat.conversation import DONE, Conversation, Conversations, Event
from plughost.contract._errors import PluginError
from plughost.sdk._async_workbench import AsyncWorkbench

_MOST_MATCHES = 3
_MOST_ERROR_CHARS = 1500


class Message(Parameters):
    message: str | None = Field(None, pattern=r"\S")
    """Left out, the model tries again after an event that has `retry`."""
    conversation: str | None = None
    """From the `start` event of an earlier answer. Left out, a new conversation begins."""


class PageMessage(Parameters):
    message: str | None = Field(None, pattern=r"\S")
    seen: int
    """How many events the page has. A repeated message is refused, since the server has more."""
    events: list[Event] | None = None
    """The page's copy, for a conversation that the server no longer has."""


class FollowQuery(Parameters):
    start: int = Field(ge=0)


class Decision(Parameters):
    approved: StrictBool
    """The arguments cannot be given here: the server holds those that it showed."""


class ChatApi:
    def __init__(self, workbench: AsyncWorkbench) -> None:
        self.conversations = Conversations()
        self._workbench = workbench
        self._host = workbench._host

    async def send(self, request: Request) -> Response:
        """The turn stops if the client disconnects, since nobody could then approve a call."""
        sent = read(Message, await self._body(request))
        known = self.conversations.get(sent.conversation) if sent.conversation else None
        self._check(sent.message, known)
        conversation = known or self.conversations.new()
        stream = _EventStream(conversation)
        self._begin(conversation, sent.message)
        stream.stops = conversation.turn
        return stream

    async def post(self, request: Request) -> Response:
        """Start a turn for the page, which reads the answer with `follow`."""
        sent, id = read(PageMessage, await self._body(request)), request.path_params["conversation"]
        if id not in self.conversations and (sent.events or not sent.seen):
            restored = self.conversations.new(id)
            restored.events, restored.restored = list(sent.events or ()), sent.events or []
        conversation = self.conversations.get(id)
        if sent.seen != len(conversation.events):
            raise Refusal(
                HTTPStatus.CONFLICT,
                "The conversation has gone on since this page last heard of it.",
                "Read what is new, and send the message again if it is still needed.",
            )
        self._check(sent.message, conversation)
        self._begin(conversation, sent.message)
        return json_answer({"ok": True})

    async def follow(self, request: Request) -> Response:
        """The events from number `start` on, and then the rest of the turn as it comes."""
        start = read(FollowQuery, request.query_params).start
        conversation = self.conversations.get(request.path_params["conversation"])
        replay = {
            "type": "replay",
            "events": conversation.events[start:],
            "busy": conversation.busy,
        }
        return _EventStream(conversation, [replay] if conversation.busy else [replay, DONE])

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

    def _check(self, message: str | None, known: Conversation | None) -> None:
        most = self._host.settings.limits.model_chars
        if len(message or "") > most:
            raise too_large(
                f"The message is longer than the limit of {most} characters.",
                "Shorten it, or raise limits.model_chars in the settings.",
            )
        if known and known.busy:
            raise Refusal(
                HTTPStatus.CONFLICT, "An answer is still under way.", "Wait for it, or stop it."
            )
        if message is None and not (known and known.can_retry):
            raise Refusal(HTTPStatus.CONFLICT, "There is nothing to try again.", "Send a message.")

    def _begin(self, conversation: Conversation, message: str | None) -> None:
        conversation.begin(self._answer(conversation, message))
        conversation.emit("start", conversation=conversation.id, again=message is None)
        if message is not None:
            conversation.emit("user", text=message)

    async def _answer(self, conversation: Conversation, message: str | None) -> None:
        try:
            said = [event["text"] for event in conversation.events if event["type"] == "user"]
            if not self._host.settings.chat.model:
                await self._find(conversation, said[-1])
                return
            if message is not None:
                conversation.unsent.append(message)
            # The import takes seconds, which the other requests should not wait for.
            await in_thread(import_module, f"{__package__}.turn")
            from plughost.console._chat.turn import Turn

            await Turn(self._workbench, conversation, said[-1]).run()
        except Exception as raised:
            self._report(conversation, raised)

    async def _find(self, conversation: Conversation, request: str) -> None:
        """`ranked` also has those that lack a grant, whose forms say how to give it."""
        permitted = await self._workbench._select_off_loop(request, _MOST_MATCHES)
        every = await in_thread(self._host.selector.select, request, _MOST_MATCHES)
        names, ranked = ([match.name for match in found] for found in (permitted, every))
        conversation.emit("matches", names=names, ranked=ranked)

    def _report(self, conversation: Conversation, raised: Exception) -> None:
        error = raised if isinstance(raised, PluginError) else None
        error = error or PluginError(f"The chat failed: {explain(raised)}", code="chat_failed")
        mask = self._host.secrets.mask
        message = clipped(mask(error.message), _MOST_ERROR_CHARS)
        conversation.emit(
            "error", code=error.code, message=message, hint=mask(error.hint), retry=True
        )


class _EventStream(StreamingResponse):
    """A conversation's events, one a line, from `first` to `done`."""

    stops: asyncio.Task[None] | None = None
    """The turn that ends when this reader leaves."""

    def __init__(self, conversation: Conversation, first: Sequence[Event] = ()) -> None:
        self._conversation = conversation
        self._reader = conversation.join()
        for event in first:
            self._reader.put_nowait(event)
        super().__init__(_lines(self._reader), headers=UNBUFFERED, media_type=NDJSON)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._conversation.leave(self._reader)
            if self.stops and self._conversation.turn is self.stops:
                self._conversation.stop()


async def _lines(reader: asyncio.Queue[Event]) -> AsyncIterator[str]:
    event: Event = {}
    while event != DONE:
        try:
            async with asyncio.timeout(HEARTBEAT_SECONDS):
                event = await reader.get()
        except TimeoutError:
            yield "\n"  # the page, or a proxy, would take a long silence for a failure
        else:
            yield as_json(event) + "\n"
