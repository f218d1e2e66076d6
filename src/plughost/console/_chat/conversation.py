"""A conversation: what the page shows of it, what the model remembers, and what awaits a person."""

import asyncio
import secrets
from collections.abc import Coroutine
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from plughost.console._answers import Refusal

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage

MOST_CONVERSATIONS = 20

Event = dict[str, Any]


class Conversation:
    def __init__(self) -> None:
        self.id = secrets.token_urlsafe(12)
        self.events: list[Event] = []
        self.history: list[ModelMessage] = []
        self.unsent: list[str] = []
        """The user's messages that are not yet in `history`, as when the model could not start."""
        self.offered: list[str] = []
        """From a large catalog, the operations that the model was last given."""
        self.approvals: dict[str, asyncio.Future[bool]] = {}
        self.turn: asyncio.Task[None] | None = None
        self._stream: asyncio.Queue[Event] = asyncio.Queue()

    @property
    def busy(self) -> bool:
        return self.turn is not None and not self.turn.done()

    @property
    def can_retry(self) -> bool:
        return bool(self.events and self.events[-1].get("retry"))

    def begin(self, work: Coroutine[Any, Any, None]) -> asyncio.Queue[Event]:
        """Run a turn, and return its events as they come. The last is always `done`."""
        self._stream = stream = asyncio.Queue[Event]()

        def finish(turn: asyncio.Task[None]) -> None:
            if turn.cancelled():
                self.emit("stopped", message="Stopped.", hint=self._what_was_cut_off())
            stream.put_nowait({"type": "done"})

        self.turn = asyncio.create_task(work)
        self.turn.add_done_callback(finish)
        return stream

    def emit(self, type: str, /, **details: Any) -> None:
        """Show an event, and keep it for a page that is loaded again."""
        self.flash(type, **details)
        if type == "text" and self.events[-1]["type"] == "text":
            self.events[-1]["text"] += details["text"]
        else:
            self.events.append({"type": type, **details})

    def flash(self, type: str, /, **details: Any) -> None:
        """Show an event that is of no use later."""
        self._stream.put_nowait({"type": type, **details})

    def stop(self) -> None:
        if self.turn and not self.turn.cancelling():
            self.turn.cancel()

    def _what_was_cut_off(self) -> str:
        running: set[str] = set()
        for event in self.events:
            if event["type"] == "start":
                running.clear()
            elif event["type"] in ("call", "decision"):
                running.add(event["id"])
            elif event["type"] in ("approval", "result"):
                running.discard(event["id"])
        return "A call that was running may have done part of its work." if running else ""


class Conversations:
    """The latest conversations, in memory. One that is answering is never dropped."""

    def __init__(self) -> None:
        self._by_id: dict[str, Conversation] = {}

    def new(self) -> Conversation:
        if len(self._by_id) >= MOST_CONVERSATIONS:
            oldest = next((one for one in self._by_id.values() if not one.busy), None)
            if oldest is None:
                raise Refusal(
                    HTTPStatus.TOO_MANY_REQUESTS,
                    f"{MOST_CONVERSATIONS} conversations are already under way.",
                    "Stop one, or wait for it to end.",
                )
            del self._by_id[oldest.id]
        conversation = Conversation()
        self._by_id[conversation.id] = conversation
        return conversation

    def get(self, id: str) -> Conversation:
        if id not in self._by_id:
            raise Refusal(
                HTTPStatus.NOT_FOUND,
                "The server no longer has this conversation.",
                f"It keeps the last {MOST_CONVERSATIONS} until it stops. Start a new chat.",
            )
        self._by_id[id] = conversation = self._by_id.pop(id)
        return conversation

    def decide(self, approval: str, approved: bool) -> None:
        """Answer a question, which can be done once."""
        for conversation in self._by_id.values():
            answer = conversation.approvals.pop(approval, None)
            if answer and not answer.done():
                answer.set_result(approved)
                return
        raise Refusal(
            HTTPStatus.NOT_FOUND,
            "No call is waiting for this approval: it has been answered, or the chat was stopped.",
            "To run the operation, ask for it again.",
        )

    def stop_all(self) -> None:
        for conversation in self._by_id.values():
            conversation.stop()

    async def close(self) -> None:
        self.stop_all()
        if turns := [one.turn for one in self._by_id.values() if one.turn]:
            await asyncio.wait(turns)
