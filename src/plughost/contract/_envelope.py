from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from plughost.contract._errors import error_for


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

    The host writes `meta`; whatever a plugin puts there is dropped.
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
        fields = self.meta.get("fields")
        raise error_for(error.code, error.message, error.hint, data=self.data, fields=fields)

    def to_dict(self) -> dict[str, Any]:
        error = self.error.to_dict() if self.error else None
        return {"ok": self.ok, "data": self.data, "error": error, "meta": self.meta}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """The reverse of `to_dict`, for a line of `map` output or an HTTP answer."""
        return cls(document["ok"], document["data"], document["error"], document["meta"])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.ok, self.data, self.error, self.meta)

    def __repr__(self) -> str:
        if self.ok:
            return f"Envelope(ok=True, data={self.data!r})"
        return f"Envelope(ok=False, error={self.error!r})"
