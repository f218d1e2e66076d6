from typing import Any, Generic, TypeVar, cast

from plughost.contract._envelope import Envelope, ErrorInfo

Value_co = TypeVar("Value_co", covariant=True)


class Answer(Generic[Value_co]):
    """What one plugin gave at an extension point. `error` is set exactly when `ok` is false."""

    __slots__ = ("_envelope", "plugin")

    def __init__(self, plugin: str | None, envelope: Envelope) -> None:
        self.plugin = plugin
        """None only for a `chain` that no plugin implements."""
        self._envelope = envelope

    @property
    def ok(self) -> bool:
        return self._envelope.ok

    @property
    def value(self) -> Value_co | None:
        """Of the point's return type, or None after a failure."""
        return cast(Value_co, self._envelope.data) if self.ok else None

    @property
    def error(self) -> ErrorInfo | None:
        return self._envelope.error

    @property
    def meta(self) -> dict[str, Any]:
        """As in an `Envelope`."""
        return self._envelope.meta

    def unwrap(self) -> Value_co:
        """Return `value`, or raise the `PluginError` that matches the error's code."""
        return cast(Value_co, self._envelope.unwrap())

    def __repr__(self) -> str:
        outcome = f"value={self.value!r}" if self.ok else f"error={self.error!r}"
        return f"Answer(plugin={self.plugin!r}, {outcome})"
