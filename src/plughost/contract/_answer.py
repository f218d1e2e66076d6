from typing import Any, Generic, TypeVar, cast

from plughost.contract._envelope import Envelope, ErrorInfo

Value_co = TypeVar("Value_co", covariant=True)


class Answer(Generic[Value_co]):
    """An answer holds one plugin's result, or its failure, at an extension point."""

    __slots__ = ("_envelope", "plugin")

    def __init__(self, plugin: str | None, envelope: Envelope) -> None:
        self.plugin = plugin
        """The plugin's name. It is `None` only for a `chain` that no plugin implements."""
        self._envelope = envelope

    @property
    def ok(self) -> bool:
        """Whether the call succeeded. If it did not, `error` says why."""
        return self._envelope.ok

    @property
    def value(self) -> Value_co | None:
        """The result, as the point's return type. It is `None` after a failure."""
        return cast(Value_co, self._envelope.data) if self.ok else None

    @property
    def error(self) -> ErrorInfo | None:
        """Why the call failed, or `None` if it succeeded."""
        return self._envelope.error

    @property
    def meta(self) -> dict[str, Any]:
        """Facts about the call, with the same keys as `Envelope.meta`."""
        return self._envelope.meta

    def unwrap(self) -> Value_co:
        """Return `value` if the call succeeded.

        Raises:
            PluginError: The call failed. The subclass matches the error's code.
        """
        return cast(Value_co, self._envelope.unwrap())

    def __repr__(self) -> str:
        outcome = f"value={self.value!r}" if self.ok else f"error={self.error!r}"
        return f"Answer(plugin={self.plugin!r}, {outcome})"
