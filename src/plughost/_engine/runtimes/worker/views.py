"""What of a call crosses into a worker, and what stands in for the rest."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from plughost._engine.base.wording import encodable
from plughost.contract._context import ExecutionContext, ProgressCallback
from plughost.contract._errors import PluginError
from plughost.contract._session import Session

_PLAIN_FIELDS = ("query", "session_id", "user_id", "metadata", "trace_id", "max_tokens")
_LIVE_FIELDS = ("memory", "cache", "router")


def _cannot_cross(what: str) -> NoReturn:
    raise PluginError(
        f"{what} lives in the host's process, and cannot cross into an isolated plugin.",
        'Pass what the plugin needs as an argument, or run it with isolation = "none".',
    )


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


class _StayedBehind:
    def __init__(self, field: str) -> None:
        self._field = field

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        _cannot_cross(f"context.{self._field}")

    __getattr__ = __getitem__ = __setitem__ = __call__ = __iter__ = __contains__ = _refuse


def pack_context(context: ExecutionContext) -> dict[str, Any]:
    return {
        "fields": {name: getattr(context, name) for name in _PLAIN_FIELDS},
        "left_behind": [name for name in _LIVE_FIELDS if getattr(context, name) is not None],
        "wants_progress": context.on_progress is not None,
    }


def unpack_context(packed: Mapping[str, Any], report: ProgressCallback) -> ExecutionContext:
    fields = packed["fields"] | {name: _StayedBehind(name) for name in packed["left_behind"]}
    return ExecutionContext(**fields, on_progress=report if packed["wants_progress"] else None)
