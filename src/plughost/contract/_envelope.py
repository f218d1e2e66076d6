import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from plughost.contract._errors import error_for
from plughost.contract._file import File


@dataclass(frozen=True, slots=True)
class ErrorInfo:
    """This says why a call failed and what to do next."""

    code: str
    """An `ErrorCode` value, or a code of the plugin's own."""
    message: str
    """What went wrong."""
    hint: str = ""
    """What to do next. It may be empty."""

    def __post_init__(self) -> None:
        for name in ("code", "message", "hint"):
            object.__setattr__(self, name, str(getattr(self, name) or ""))

    def to_dict(self) -> dict[str, str]:
        """Return `code`, `message` and `hint` as a dict."""
        return {"code": self.code, "message": self.message, "hint": self.hint}


class Envelope:
    """An envelope holds the result of a call, or its failure.

    A handler may return the envelope of another call. Any files in it then remain files.

    Attributes:
        ok: Whether the call succeeded.
        data: The result, as plain JSON data. After a failure it holds any details that the
            plugin gave.
        error: Why the call failed, or `None` if it succeeded.
    """

    __slots__ = ("_meta", "data", "error", "ok")

    def __init__(
        self,
        ok: bool,
        data: Any = None,
        error: ErrorInfo | Mapping[str, str] | None = None,
        meta: dict[str, Any] | Callable[[], dict[str, Any]] | None = None,
    ) -> None:
        if ok is not (error is None):
            raise ValueError("An Envelope has either ok=True, or ok=False and an error.")
        self.ok = ok
        self.data = data
        self.error = error if error is None or isinstance(error, ErrorInfo) else ErrorInfo(**error)
        self._meta = meta

    @property
    def meta(self) -> dict[str, Any]:
        """Facts about the call. The host writes them, and drops any that a plugin adds.

        | Key | Meaning |
        |---|---|
        | `correlation_id` | The call's ID, which is also in the audit log and the call's span |
        | `operation`, `plugin` | What was called |
        | `duration_ms` | How long the call took |
        | `session` | The document's name when the call began |
        | `warnings` | Notes, as on output that reads like instructions to a model |
        | `fields` | After invalid arguments, the problem with each, by its path |
        | `files` | If `data` holds files, the path to each, as a list of keys and indexes |
        | `item` | In a stream, the item's number, counted from 0 |
        | `line`, `kept` | In a batch, the row's number and the values that `--keep` names |
        | `started` | For a failed row of a batch, whether the handler may have run |

        A warning never changes the output.
        """
        # It is built on first use, because most callers in a hot loop never read it.
        if not isinstance(self._meta, dict):
            self._meta = self._meta() if self._meta else {}
        return self._meta

    def unwrap(self) -> Any:
        """Return `data` if the call succeeded.

        Raises:
            PluginError: The call failed. The subclass matches the error's code, and any files in
                the exception's `data` are `File` objects.
        """
        if (error := self.error) is None:
            return self.data
        data, fields = self._with_files(), self.meta.get("fields")
        raise error_for(error.code, error.message, error.hint, data=data, fields=fields)

    def to_dict(self) -> dict[str, Any]:
        """Return the envelope as JSON data, with the keys `ok`, `data`, `error` and `meta`."""
        error = self.error.to_dict() if self.error else None
        return {"ok": self.ok, "data": self.data, "error": error, "meta": self.meta}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Make an envelope from its JSON form, such as a line of `map` output or an HTTP reply."""
        return cls(document["ok"], document["data"], document["error"], document["meta"])

    def _with_files(self) -> Any:
        """Return `data` with `File` objects in it, so that they remain files when passed on."""
        try:
            return self._with_files_as(File.from_dict) if self._meta else self.data
        except (LookupError, TypeError, ValueError):  # The caller has changed `data`.
            return self.data

    def _with_files_as(self, form: Callable[[Any], Any]) -> Any:
        """Return `data` with `form` applied to each file, copying only the containers above it."""
        holder = [self.data]
        copies: set[int] = set()
        for path in self.meta.get("files", ()):
            container: Any = holder
            last = 0
            for step in path:
                if id(container[last]) not in copies:
                    container[last] = copy.copy(container[last])
                    copies.add(id(container[last]))
                container, last = container[last], step
            container[last] = form(container[last])
        return holder[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.ok, self.data, self.error, self.meta)

    def __repr__(self) -> str:
        if self.ok:
            return f"Envelope(ok=True, data={self.data!r})"
        return f"Envelope(ok=False, error={self.error!r})"
