"""The part of an operation that runs, and the ways in which a run can end.

Wherever it ran, a run ends with a result, a declared failure or an exception. The first two are
an `Outcome`. An exception is raised, and only that is ever retried.
"""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from plughost._engine.base.explaining import is_literal
from plughost._engine.base.failures import recorded_as
from plughost._engine.model.request import Request
from plughost._engine.model.stats import Metrics
from plughost._engine.schema.attachments import Attachment, placed
from plughost._engine.schema.results import encode_untyped, limited, written_output
from plughost.contract._envelope import Envelope, ErrorInfo
from plughost.contract._errors import ErrorCode, PluginError, error_for
from plughost.contract._file import File


@dataclass(slots=True)
class Native:
    """A result as the plugin's own object, for a caller that asked for that."""

    value: Any


Outcome = bytes | Native | PluginError
"""Bytes are a result as JSON, with any files. An error is a failure given as the answer."""

WAITING = Envelope(False, None, ErrorInfo(ErrorCode.NEEDS_CONFIRMATION, "The user is being asked."))
"""How a call ends that will come again with the user's answer, and so is not recorded."""


class Handler:
    """A function, a class-style plugin, or a worker's handler of either kind."""

    timeout: float | None = None
    """The operation's own timeout. It lives here because a `PluginConfig` can change it."""

    available = True
    """False while the operation should not be offered to anyone."""

    caches = False
    """Whether results may be kept, so that a request needs its `document_version`."""

    needs_task = True
    """False if `run` awaits none of the plugin's code in this process, so a guest may await it."""

    is_inline = False
    """If so, no deadline can stop it. It keeps one by itself for anything that it awaits."""

    blocks = False
    """Whether a run is a plain function's, which nothing but the end of its process can stop."""

    most_at_once: int | None = None
    """If it is set, more runs than so many would only wait, while their time runs out."""

    function: object = None
    """The plugin's code. A message that is a literal in it can hold no argument."""

    encode: Callable[[Any, float], bytes] = staticmethod(encode_untyped)
    """Writes a result as JSON, or raises if it breaks the output contract. It is told the limit."""

    scalar_types: dict[str, Any] | None = None
    """If `validate` asks no more than that the arguments have these JSON types."""

    plain_type: type | None = None
    """A result of exactly this type meets the output contract."""

    decode: Callable[[bytes], Any] = staticmethod(from_json)

    def validate(self, arguments: dict[str, Any], request: Request) -> Any:
        """Return the arguments as `run` takes them, or raise."""
        raise NotImplementedError

    async def preflight(self, checked: Any, request: Request) -> None:
        """Finish any validation that `validate` could not, before a person is asked to confirm."""

    def run(self, checked: Any, request: Request) -> Coroutine[Any, Any, Any]:
        raise NotImplementedError

    def outcome(self, returned: Any, request: Request) -> Outcome:
        """From what `run` gave. Of an envelope's `meta`, only the places of files are read."""
        if type(returned) is self.plain_type and not request.options.native:
            try:
                return limited(to_json(returned), request.output_bytes)
            except PydanticSerializationError:  # the long way says what is wrong
                pass
        if type(returned) is Envelope:
            if returned.error:
                return self._declared(returned.error, returned._with_files())
            returned = returned._with_files()
        if request.options.native:
            return Native(returned)
        return written_output(self.encode, returned, request.output_bytes)

    def decode_with(self, text: bytes, files: list[Attachment]) -> Any:
        """`decode`, for a result that has files. It raises `ValueError` as that does."""
        return placed(self.decode(text), files, File.to_dict)

    def decode_item(self, text: bytes, files: list[Attachment]) -> Any:
        return self.decode_with(text, files) if files else self.decode(text)

    def attach(self, metrics: Metrics) -> None:
        """Called as the operation enters a host's registry, with that host's statistics."""

    def _declared(self, info: ErrorInfo, data: Any) -> PluginError:
        error = error_for(info.code or ErrorCode.PLUGIN_ERROR, info.message, info.hint, data=data)
        code = getattr(self.function, "__code__", None)
        is_safe = code and is_literal(info.message, [code])
        return recorded_as(error, info.message if is_safe else f"It answered with {error.code!r}.")
