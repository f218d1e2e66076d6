import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from plughost._engine.base.failures import host_error
from plughost._engine.base.json_schema import Schema
from plughost._engine.base.untrusted import output_warnings
from plughost._engine.model.handler import Handler
from plughost._engine.model.request import CallOptions, is_duration
from plughost.contract._declaration import DEFAULT_PRIORITY
from plughost.contract._errors import ErrorCode

# The names that every model provider accepts.
OPERATION_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_COMMAND = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_ONLY_IN_HOST = ("service", "guarded", "handler")


@dataclass(frozen=True, slots=True, kw_only=True)
class Operation:
    """What every kind of plugin becomes. All but `handler` is plain data."""

    name: str
    plugin: str
    description: str = ""
    input_schema: Schema
    output_schema: Schema | None = None
    required_capabilities: Sequence[str] = ()
    read_only: bool = False
    idempotent: bool = False
    confirm: bool = False
    timeout: float | None = None
    retries: int = 0
    cache_ttl: float | None = None
    tags: Sequence[str] = ()
    abilities: Sequence[str] = ()
    use_cases: Sequence[str] = ()
    kind: str = "tool"
    cost_tier: str = "free"
    self_guarded: bool = False
    """A class-style plugin applies the cache, the deadline and retries in `safe_execute`."""
    streams: bool = False
    """Whether its handler is a generator. Its output schema is then that of the list of items."""
    takes_files: bool = False
    command: str | None = None
    point: str | None = None
    """The extension point that it implements. Its name is then PLUGIN:POINT."""
    priority: int = DEFAULT_PRIORITY
    service: bool = False
    """Whether it is the application's, and for plugins alone."""
    guarded: bool = False
    """Whether the user, and not only its author, has asked for `confirm`."""
    handler: Handler = field(default_factory=Handler, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.point is not None:
            is_name = isinstance(self.point, str) and OPERATION_NAME.fullmatch(self.point)
            self._require(bool(is_name), "the extension point", "a function's name")
            self._require(self.name == f"{self.plugin}:{self.point}", "the name", "PLUGIN:POINT")
        elif not isinstance(self.name, str) or not OPERATION_NAME.fullmatch(self.name):
            raise ValueError(
                f"The operation name {self.name!r} must match {OPERATION_NAME.pattern}, "
                "as model providers require."
            )
        for name in ("required_capabilities", "tags", "abilities", "use_cases"):
            texts = getattr(self, name)
            listed = isinstance(texts, list | tuple | set | frozenset)
            self._require(listed and all(isinstance(t, str) for t in texts), name, "a list of text")
            ordered = texts if isinstance(texts, list | tuple) else sorted(texts)
            object.__setattr__(self, name, tuple(dict.fromkeys(map(str, ordered))))
        for name in ("description", "plugin", "kind", "cost_tier"):
            self._require(isinstance(getattr(self, name), str), name, "text")
        for name in ("read_only", "idempotent", "confirm", "self_guarded", "streams"):
            self._require(isinstance(getattr(self, name), bool), name, "True or False")
        for name in ("timeout", "cache_ttl"):
            seconds = getattr(self, name)
            self._require(seconds is None or is_duration(seconds), name, "seconds above 0")
        self._require(type(self.retries) is int and self.retries >= 0, "retries", "0 or more")
        self._require(self.repeatable or not self.retries, "retries", "0 unless it is idempotent")
        self._require(self.read_only or not self.cache_ttl, "cache_ttl", "unset unless read-only")
        is_object = (
            isinstance(self.input_schema, dict) and self.input_schema.get("type") == "object"
        )
        self._require(is_object, "input_schema", "an object schema")
        self._require(isinstance(self.output_schema, dict | None), "output_schema", "a schema")
        self._require(type(self.priority) is int, "priority", "a whole number")
        if self.command is not None:
            is_word = isinstance(self.command, str) and _COMMAND.fullmatch(self.command)
            self._require(bool(is_word), "command", f"a word that matches {_COMMAND.pattern}")
            self._require(self.is_offered, "command", "unset, since users cannot call it")

    @property
    def is_offered(self) -> bool:
        """Whether users and models see it, unlike a service or an implementation."""
        return self.point is None and not self.service

    @property
    def repeatable(self) -> bool:
        """Whether running it twice does no harm."""
        return self.read_only or self.idempotent

    @property
    def reads_like_orders(self) -> bool:
        """Whether its description or its input schema seems to give a model instructions."""
        return bool(output_warnings(json.dumps(self.input_schema).encode(), self.description))

    def require_harmless(self, options: CallOptions) -> None:
        """Raise if it has side effects where `options` forbid them."""
        if options.read_only and not self.read_only:
            raise host_error(
                ErrorCode.NOT_PERMITTED,
                f"{self.name!r} is not read-only, and only read-only operations may run here.",
                "The operation that calls it is read-only. Declare one of the two otherwise."
                if options.parent
                else "Call it by itself instead.",
            )
        if options.repeatable and not self.repeatable:
            raise host_error(
                ErrorCode.NOT_PERMITTED,
                f"{self.name!r} is neither read-only nor idempotent, "
                "and Dask may run a row more than once.",
                "Run it in this process, without workers or a scheduler.",
            )

    def to_dict(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in _ONLY_IN_HOST}

    @classmethod
    def from_dict(cls, described: Mapping[str, Any]) -> Self:
        """An operation known from the catalog or a worker. It has no handler of its own."""
        return cls(**described, service=False, guarded=False, handler=Handler())

    def _require(self, holds: bool, option: str, expected: str) -> None:
        if not holds:
            raise ValueError(f"In the operation {self.name!r}, {option} must be {expected}.")
