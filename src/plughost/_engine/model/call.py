import asyncio
import copy
import itertools
import os
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from plughost._engine.base.threads import after_fork
from plughost._engine.base.untrusted import output_warnings
from plughost._engine.base.wording import encodable
from plughost._engine.model.operation import Operation
from plughost._engine.model.request import CallOptions, Request, current_request
from plughost._engine.schema.attachments import Attachment, text_of
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._errors import PluginError

_numbers = itertools.count()
_process_tag = os.urandom(6).hex()


def _retag() -> None:
    global _process_tag
    _process_tag = os.urandom(6).hex()


after_fork(_retag)


class Call(Request):
    """One call, from its arrival to its envelope. The call path fills in the request's terms."""

    __slots__ = (
        "duration",
        "error",
        "files",
        "in_flight",
        "inner",
        "number",
        "operation",
        "outer",
        "output",
        "session_name",
        "started",
    )

    def __init__(self, name: str, options: CallOptions, session: Any) -> None:
        self.started = perf_counter()
        self.duration = 0.0
        self.number = next(_numbers)
        self.name = name
        self.options = options
        self.session = session if options.session is None else options.session
        try:
            self.session_name = self.session.name
        except Exception:  # an application's own kind may have none, or none without a document
            self.session_name = None
        self.in_flight: set[Call] | None = None
        """Once it runs: the calls in flight of the version that runs it."""
        self.operation: Operation | None = None
        self.error: PluginError | None = None
        self.output = b""
        self.files: Sequence[Attachment] = ()
        self.outlet = None
        self.reached_handler = False
        self.waited = 0.0
        self.nest = None
        self.inner: set[asyncio.Task[Envelope]] | None = None
        """The calls that its handler has in flight."""
        self.outer = outer = running_call() if current_request.get() else None
        """The call that it is made within, by a plugin or by the application."""
        self.depth = outer.depth + 1 if outer else 0

    def new_attempt(self) -> "Call":
        """One of several runs. The thread of one that has timed out must not act as the next."""
        attempt = copy.copy(self)
        attempt.started, attempt.inner = perf_counter(), None
        return attempt

    def end_nesting(self) -> None:
        self.nest = None
        for task in self.inner or ():
            task.cancel()

    @property
    def was_left_in_line(self) -> bool:
        return self.in_flight is not None and not self.reached_handler

    @property
    def correlation_id(self) -> str:
        return _process_tag + self.number.to_bytes(6).hex()

    @property
    def duration_ms(self) -> float:
        return _milliseconds(self.duration)

    @property
    def plugin(self) -> str | None:
        return self.operation.plugin if self.operation else None

    def failed(self, error: PluginError, data: Any = None) -> Envelope:
        self.error = error
        return Envelope(False, data, ErrorInfo(error.code, error.message, error.hint), self.meta)

    def meta(self) -> dict[str, Any]:
        error = self.error
        meta = self._meta(self.duration, self.output, self.files, error.message if error else "")
        if error and error.fields:
            meta["fields"] = error.fields
        if error and self.options.tell_start:
            meta["started"] = self.reached_handler
        return meta

    def item_meta(
        self, number: int, arrived: float, output: bytes, files: Sequence[Attachment]
    ) -> dict[str, Any]:
        return self._meta(arrived - self.started, output, files, "") | {"item": number}

    def _meta(
        self, seconds: float, output: bytes, files: Sequence[Attachment], message: str
    ) -> dict[str, Any]:
        if files:  # a model may be shown all that is text in them
            texts = (f"{one.name} {one.media_type} {text_of(one) or ''}" for _, one in files)
            message = " ".join([message, *texts])
        meta: dict[str, Any] = {
            "correlation_id": self.correlation_id,
            "operation": self.name,
            "plugin": self.plugin,
            "duration_ms": _milliseconds(seconds),
            "session": None if self.session_name is None else encodable(str(self.session_name)),
            "warnings": output_warnings(output, message),
        }
        if files:
            meta["files"] = [list(path) for path, _ in files]
        return meta


def _milliseconds(seconds: float) -> float:
    return int(seconds * 1e6) / 1e3


def running_call() -> Call | None:
    """The call whose handler this code belongs to, unless that has ended."""
    call = current_request.get()
    return call if call and call.nest and isinstance(call, Call) else None
