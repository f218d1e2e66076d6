"""Inside a sandbox: which grant would have let a failed call through."""

import errno
import os
import socket
import traceback
from typing import Any

from plughost._engine.base.failures import record_text, recorded_as
from plughost._engine.base.identity import Identity
from plughost._engine.base.remedies import causes, remedy_for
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


class Refusals:
    def __init__(self, plan: dict[str, Any], identity: Identity) -> None:
        self._name: str = plan["name"]
        self._granted: list[str] = plan["sandbox"]["granted"]
        self._identity = identity

    def explain(self, failure: PluginError, *, read_only: bool) -> PluginError:
        if failure.code != ErrorCode.PLUGIN_ERROR or remedy_for(failure):
            return failure
        error: PluginError
        for cause in causes(failure):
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
        path = os.path.abspath(os.fsdecode(error.filename))
        reading = self._how_to_reach(Capability.FILE_READ, "read", path)
        # A file can be made, renamed or deleted only by one who may write to its folder.
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        writing = self._how_to_reach(Capability.FILE_WRITE, "write", folder)
        if not _is_unreadable(path):
            return writing
        return (
            reading if read_only else f"If it was reading: {reading}\nIf it was writing: {writing}"
        )

    def _how_to_grant(self, capability: Capability) -> str:
        return f"It needs {capability}: {self._identity.grant_command(self._name, [capability])}"

    def _how_to_reach(self, capability: Capability, key: str, path: str) -> str:
        grant = [] if capability in self._granted else ["--grant", capability]
        command = self._identity.command("plugins", "allow", self._name, *grant, f"--{key}", path)
        setting = dotted(("plugin", self._name, key))
        return f"It needs {capability}, and the path in {setting}: {command}"


def _is_unreadable(path: str) -> bool:
    """The error does not say whether it was a read or a write, so see whether a read works."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        return isinstance(error, PermissionError)
    return False
