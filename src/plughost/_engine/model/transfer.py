"""What of a call crosses into another process, and what stands in there for the rest."""

import os
from pathlib import Path
from typing import Any, NoReturn

from pydantic_core import PydanticSerializationError, from_json, to_json

from plughost._engine.base.failures import host_error
from plughost._engine.base.faults import Fault, TooDeep, invalid_arguments, too_large
from plughost._engine.base.wording import encodable
from plughost._engine.schema.json_values import USE_FILE, as_json, json_value
from plughost.contract._context import ExecutionContext, ProgressCallback
from plughost.contract._errors import ErrorCode, PluginError
from plughost.contract._session import Session

_PLAIN_FIELDS = ("query", "session_id", "user_id", "metadata", "trace_id", "max_tokens")
_LIVE_FIELDS = ("memory", "cache", "router")


def pack_arguments(operation: str, arguments: dict[str, Any]) -> bytes:
    """The arguments as JSON. It raises sooner than alter them."""
    try:
        plain, fault = json_value(arguments)
        if not fault:
            return to_json(plain, fallback=as_json)
    except TooDeep as error:
        raise too_large(f"The arguments are {error}.") from None
    except PydanticSerializationError:
        fault = Fault((), "holds a key or a text that JSON cannot hold")
    advice = "Only what JSON can hold crosses into another process."
    advice += f" {USE_FILE}" if fault.advice == USE_FILE else ""
    raise invalid_arguments(operation, [fault._replace(advice=advice)])


def pack_context(context: ExecutionContext | None) -> str:
    if context is None:
        return ""
    fields = {name: getattr(context, name) for name in _PLAIN_FIELDS}
    live = [name for name in _LIVE_FIELDS if getattr(context, name) is not None]
    try:
        return to_json([fields, live, context.on_progress is not None]).decode()
    except PydanticSerializationError as error:
        raise _unfit_context(error) from None


def unpack_context(packed: str, report: ProgressCallback) -> ExecutionContext | None:
    if not packed:
        return None
    try:
        fields, live, wants_progress = from_json(packed)
    except ValueError as error:
        raise _unfit_context(error) from None
    fields |= {name: _OnlyInHost(f"context.{name}") for name in live}
    return ExecutionContext(**fields, on_progress=report if wants_progress else None)


def pack_session(session: Any) -> list[Any]:
    """The path travels as its bytes, since a file name need not be valid text."""
    path, name = getattr(session, "path", None), getattr(session, "name", None)
    return [
        None if path is None else os.fsencode(path).decode("latin-1"),
        None if name is None else encodable(str(name)),
        bool(getattr(session, "loaded", path is not None)),
        bool(getattr(session, "dirty", False)),
    ]


class SessionView(Session):
    """The host's session as a worker sees it: its four plain facts, read-only."""

    def __init__(self, path: str | None, name: str | None, loaded: bool, dirty: bool) -> None:
        file = None if path is None else Path(os.fsdecode(path.encode("latin-1")))
        vars(self).update(path=file, dirty=dirty, _name=name, _loaded=loaded)

    @property
    def name(self) -> str | None:
        return vars(self)["_name"]  # type: ignore[no-any-return]

    @property
    def loaded(self) -> bool:
        return bool(vars(self)["_loaded"])

    def __getattr__(self, attribute: str) -> NoReturn:
        raise AttributeError(
            f"session.{attribute} cannot cross into an isolated plugin, which sees only "
            "name, path, loaded and dirty"
        )

    def __setattr__(self, attribute: str, value: Any) -> NoReturn:
        raise AttributeError(f"cannot set {attribute}: an isolated plugin's session is read-only")


class _OnlyInHost:
    """Stands in for a live object, and fails when it is used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise host_error(
            ErrorCode.PLUGIN_ERROR,
            f"{self._name} lives in the host's process, and cannot cross into an isolated plugin.",
            'Pass what the plugin needs as an argument, or run it with isolation = "none".',
        )

    __getattr__ = __getitem__ = __setitem__ = __call__ = __iter__ = __contains__ = _refuse


def _unfit_context(error: Exception) -> PluginError:
    message = "The context cannot cross into another process"
    hint = "Keep context.metadata to what JSON can hold."
    return host_error(
        ErrorCode.INVALID_ARGUMENTS, f"{message}: {error}.", hint, record=f"{message}."
    )
