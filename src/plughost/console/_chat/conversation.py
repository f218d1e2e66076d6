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
LINGER_SECONDS = 30
"""How long an answer goes on for a page that has gone, and may come back."""

Event = dict[str, Any]
DONE: Event = {"type": "done"}


class Conversation:
    def __init__(self, id: str) -> None:
        self.id = id
        self.events: list[Event] = []
        self.history: list[ModelMessage] = []
        self.restored: list[Event] = []
        """Events from before a restart, which are not yet in `history`."""
        self.unsent: list[str] = []
        """The user's messages that are not yet in `history`, as when the model could not start."""
        self.offered: list[str] = []
        """From a large catalog, the operations that the model was last given."""
        self.approvals: dict[str, asyncio.Future[bool]] = {}
        self.running: set[str] = set()
        """The cards of the calls that are under way, and wait for nobody."""
        self.turn: asyncio.Task[None] | None = None
        self.busy = False
        self._readers: set[asyncio.Queue[Event]] = set()
        self._lingering: asyncio.TimerHandle | None = None
        self._why_stopped: Event = {}

    @property
    def can_retry(self) -> bool:
        return bool(self.events and self.events[-1].get("retry"))

    def begin(self, work: Coroutine[Any, Any, None]) -> None:
        def finish(turn: asyncio.Task[None]) -> None:
            if turn.cancelled():
                cut_off = "A call that was running may have done part of its work."
                self.emit("stopped", **self._why_stopped, hint=cut_off if self.running else "")
            self.busy = False
            self.running.clear()
            self.broadcast(**DONE)

        self.busy, self._why_stopped = True, {"message": "Stopped."}
        self.turn = asyncio.create_task(work)
        self.turn.add_done_callback(finish)
        self._restart_linger_timer()

    def join(self) -> asyncio.Queue[Event]:
        """The events from now on. The last of a turn is always `done`."""
        self._readers.add(reader := asyncio.Queue[Event]())
        return reader

    def leave(self, reader: asyncio.Queue[Event]) -> None:
        self._readers.discard(reader)
        self._restart_linger_timer()

    def emit(self, type: str, /, **details: Any) -> None:
        """Show an event, and keep it for a page that is loaded again."""
        self.broadcast(type, **details)
        if type == "text" and self.events[-1]["type"] == "text":
            self.events[-1] = {"type": type, "text": self.events[-1]["text"] + details["text"]}
        else:
            self.events.append({"type": type, **details})

    def broadcast(self, type: str, **details: Any) -> None:
        """Show an event without keeping it."""
        for reader in self._readers:
            reader.put_nowait({"type": type, **details})

    def stop(self, why: str | None = None) -> None:
        """Give `why` if the user did not ask for the stop. The page then offers to continue."""
        if self.turn and not self.turn.cancelling():
            if why:
                self._why_stopped = {"message": why, "retry": True}
            self.turn.cancel()

    def _restart_linger_timer(self) -> None:
        if self._lingering:
            self._lingering.cancel()
        if self.busy:
            self._lingering = asyncio.get_running_loop().call_later(
                LINGER_SECONDS, self._stop_if_abandoned
            )

    def _stop_if_abandoned(self) -> None:
        # A call is left to finish, since stopping it would lose its outcome.
        if self.running:
            self._restart_linger_timer()
        elif not self._readers:
            self.stop("Stopped, since no page was following the answer.")


class Conversations:
    """The latest conversations, in memory. One that is answering is never dropped."""

    def __init__(self) -> None:
        self._by_id: dict[str, Conversation] = {}

    def __contains__(self, id: str) -> bool:
        return id in self._by_id

    def new(self, id: str | None = None) -> Conversation:
        if len(self._by_id) >= MOST_CONVERSATIONS:
            oldest = next((one for one in self._by_id.values() if not one.busy), None)
            if oldest is None:
                raise Refusal(
                    HTTPStatus.TOO_MANY_REQUESTS,
                    f"{MOST_CONVERSATIONS} conversations are already under way.",
                    "Stop one, or wait for it to end.",
                )
            del self._by_id[oldest.id]
        conversation = Conversation(id or secrets.token_urlsafe(12))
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
            conversation.stop("Stopped, since the server was shut down.")

    async def close(self) -> None:
        self.stop_all()
        if turns := [one.turn for one in self._by_id.values() if one.turn]:
            await asyncio.wait(turns)
