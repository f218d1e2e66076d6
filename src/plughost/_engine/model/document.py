from contextvars import ContextVar, Token
from typing import Any

from plughost._engine.base.deadlines import unfinished_work
from plughost._engine.base.files import file_stamp
from plughost._engine.model.operation import Operation
from plughost.contract._capability import Capability

_WRITE = Capability.DOCUMENT_WRITE.value


class Documents:
    """A plugin's `api.core`: the host's document, unless the current call has brought its own."""

    def __init__(self, default: Any) -> None:
        self.default = default
        self.of_call: ContextVar[Any] = ContextVar("session", default=None)
        self._edits = 0
        self._late_editors: set[object] = set()

    @property
    def session(self) -> Any:
        own = self.of_call.get()
        return self.default if own is None else own

    def version(self, session: Any) -> str | None:
        """Differs after any edit that the host can know of. None if one is unsaved or under way.

        A `Session` counts the times that it was made dirty. For a session of another kind, the
        host counts the times that it has seen it so.
        """
        if self._late_editors or getattr(session, "dirty", False):
            self._edits += 1
            return None
        edits = self._edits + getattr(session, "_times_dirtied", 0)
        if path := getattr(session, "path", None):
            return ascii((edits, id(session), str(path), file_stamp(str(path))))
        return str(edits) if edits else ""

    def begin_edit(self, operation: Operation) -> Token[set[object]] | None:
        """A handler that has timed out may run on in its thread, and edit at any moment."""
        writes = _WRITE in operation.required_capabilities
        return unfinished_work.set(self._late_editors) if writes else None

    def note_effects(self, session: Any, edit: Token[set[object]] | None) -> None:
        """An operation with side effects has run, and may have edited the document."""
        if edit:
            unfinished_work.reset(edit)
        if edit or getattr(session, "dirty", False):
            self._edits += 1
