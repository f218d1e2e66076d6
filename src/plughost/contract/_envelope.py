import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from plughost.contract._errors import error_for
from plughost.contract._file import File


@dataclass(frozen=True, slots=True)
class ErrorInfo:
    """Why a call failed, and what to do next."""

    code: str
    message: str
    hint: str = ""

    def __post_init__(self) -> None:
        for name in ("code", "message", "hint"):
            object.__setattr__(self, name, str(getattr(self, name) or ""))

    def to_dict(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message, "hint": self.hint}


class Envelope:
    """The answer to a call. `error` is set exactly when `ok` is false.

    The host writes `meta`; whatever a plugin puts there is dropped. A plugin may return the
    envelope of another call, whose files then stay files.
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
        """`correlation_id`, `operation`, `plugin`, `duration_ms`, `session` and `warnings`.

        `files` has the path of each `File` in `data`, if there is any; and for an item of a stream,
        `item` has its number, from 0.
        """
        # Built on first read: most callers in a hot loop never look.
        if not isinstance(self._meta, dict):
            self._meta = self._meta() if self._meta else {}
        return self._meta

    def unwrap(self) -> Any:
        """Return `data`, or raise the `PluginError` that matches the error's code."""
        if (error := self.error) is None:
            return self.data
        data, fields = self._with_files(), self.meta.get("fields")
        raise error_for(error.code, error.message, error.hint, data=data, fields=fields)

    def to_dict(self) -> dict[str, Any]:
        error = self.error.to_dict() if self.error else None
        return {"ok": self.ok, "data": self.data, "error": error, "meta": self.meta}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """The reverse of `to_dict`, for a line of `map` output or an HTTP answer."""
        return cls(document["ok"], document["data"], document["error"], document["meta"])

    def _with_files(self) -> Any:
        """`data`, with each file a `File` again, so that it is still known if it is passed on."""
        try:
            return self._with_files_as(File.from_dict) if self._meta else self.data
        except (LookupError, TypeError, ValueError):  # it has been changed since
            return self.data

    def _with_files_as(self, form: Callable[[Any], Any]) -> Any:
        """Only the containers on the way to a file are copied."""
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
