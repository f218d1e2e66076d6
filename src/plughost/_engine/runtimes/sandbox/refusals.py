"""Inside a sandbox: which grant would have let a failed call through."""

import errno
import os
import socket
import traceback
from collections.abc import Iterator
from typing import Any

from plughost._engine.base.failures import record_text, recorded_as
from plughost._engine.base.identity import Identity
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import listed, sentences
from plughost.contract._capability import Capability
from plughost.contract._errors import ErrorCode, PluginError, PluginPermissionError

ENFORCED = (
    Capability.FILE_READ,
    Capability.FILE_WRITE,
    Capability.NETWORK_ACCESS,
    Capability.SYSTEM_CALL,
)
_STARTS_PROGRAM = frozenset({"execv", "execve", "exec_func", "posix_spawn", "posix_spawnp"})
_PATH_KEYS = {Capability.FILE_READ: "read", Capability.FILE_WRITE: "write"}


class Refusals:
    def __init__(self, plan: dict[str, Any], identity: Identity) -> None:
        self._name: str = plan["name"]
        self._granted: list[str] = plan["sandbox"]["granted"]
        self._identity = identity

    def explain(self, failure: PluginError, *, read_only: bool) -> PluginError:
        if failure.code != ErrorCode.PLUGIN_ERROR:
            return failure
        error: PluginError
        for cause in _causes(failure):
            if hint := self._hint_for(cause, read_only):
                refused = "The sandbox refused it."
                error = PluginPermissionError(f"{failure.message} {refused}", hint)
                return recorded_as(error, f"{record_text(failure)} {refused}")
        # A library may have hidden the refusal, as sqlite3 does.
        if lacking := [capability for capability in ENFORCED if capability not in self._granted]:
            note = f"It runs in a sandbox without {listed(lacking)}, which may be the cause."
            error = PluginError(failure.message, sentences(failure.hint, note), data=failure.data)
            return recorded_as(error, record_text(failure))
        return failure

    def _hint_for(self, error: BaseException, read_only: bool) -> str | None:
        offline = Capability.NETWORK_ACCESS not in self._granted
        if isinstance(error, socket.gaierror) and offline:
            return self._how_to_grant(Capability.NETWORK_ACCESS)
        if not isinstance(error, PermissionError):
            return None
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        module = frames[-1].f_globals.get("__name__") if frames else None
        if module == "socket":
            if frames[-1].f_locals.get("family") == socket.AF_UNIX:
                return "No grant lets a sandboxed plugin use Unix sockets."
            return self._how_to_grant(Capability.NETWORK_ACCESS) if offline else None
        names = frames[-1].f_code.co_names if frames and error.errno == errno.EPERM else ()
        starts_program = module == "subprocess" or not _STARTS_PROGRAM.isdisjoint(names)
        if starts_program and Capability.SYSTEM_CALL not in self._granted:
            return self._how_to_grant(Capability.SYSTEM_CALL)
        if not isinstance(error.filename, str | bytes | os.PathLike):
            return None
        if error.errno != errno.EACCES:
            return "No grant lets a sandboxed plugin change a file's mode, owner or times."
        needs = _file_needs(error.filename)
        if len(needs) == 1:
            return self._how_to_grant(needs[0])
        reading, writing = map(self._how_to_grant, needs)
        return (
            reading if read_only else f"If it was reading: {reading}\nIf it was writing: {writing}"
        )

    def _how_to_grant(self, capability: Capability) -> str:
        steps = []
        if capability not in self._granted:
            steps.append(self._identity.grant_command(self._name, [capability]))
        if key := _PATH_KEYS.get(capability):
            setting = dotted(("plugin", self._name, key))
            steps.append(self._identity.command("settings", "set", setting, '["FOLDER"]'))
        return f"It needs {capability}{' for this path' if key else ''}: {' and '.join(steps)}"


def _file_needs(path: Any) -> list[Capability]:
    """The error does not say whether it was a read or a write, so see whether a read works."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except PermissionError:
        return [Capability.FILE_READ, Capability.FILE_WRITE]
    except OSError:
        pass
    return [Capability.FILE_WRITE]


def _causes(error: BaseException) -> Iterator[BaseException]:
    pending, seen = [error], set()
    while pending:
        if id(current := pending.pop()) not in seen:
            seen.add(id(current))
            yield current
            pending += filter(None, [current.__cause__ or current.__context__])
            pending += current.exceptions if isinstance(current, BaseExceptionGroup) else ()
