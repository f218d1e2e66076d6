"""Inside a sandbox: whether it refused a failed call, and which grant would have let it through."""

import errno
import os
import shutil
import socket
from contextlib import suppress
from os.path import dirname
from subprocess import SubprocessError
from traceback import walk_tb
from typing import Any

from plughost._engine.base.failures import record_text, recorded_as
from plughost._engine.base.hosts import Endpoint, canonical, parse_entry
from plughost._engine.base.remedies import causes, remedy_for
from plughost._engine.base.wording import sentences
from plughost._engine.runtimes.sandbox.advice import DENIED, Advice
from plughost._engine.runtimes.sandbox.attempts import Attempt, Attempts
from plughost._engine.runtimes.sandbox.paths import is_within
from plughost.contract._capability import Capability
from plughost.contract._errors import ErrorCode, PluginError, PluginPermissionError

_STARTS_PROGRAM = ("subprocess.Popen", "os.exec", "os.posix_spawn")
_NEVER = {
    "os.kill": "signal a process outside its sandbox",
    "os.killpg": "signal a process outside its sandbox",
    "os.setxattr": "change a file's extended attributes",
    "os.removexattr": "change a file's extended attributes",
}
# These say what went wrong, and the sandbox causes none of them.
_PLAIN = (
    *(FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PluginError),
    *(ArithmeticError, AssertionError, AttributeError, LookupError, NameError, TypeError),
    *(ValueError, ModuleNotFoundError, NotImplementedError, RecursionError, StopIteration),
    SyntaxError,
)


class Refusals:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._policy = plan["sandbox"]
        self._advice = Advice.of(plan)
        self._attempts = Attempts()
        self._readable, self._writable = self._advice.readable, self._advice.writable

    def explain(self, failure: PluginError) -> tuple[PluginError, bool]:
        """The failure as the caller should get it, and whether the sandbox may yet be its cause."""
        if failure.code != ErrorCode.PLUGIN_ERROR or remedy_for(failure):
            return failure, False
        chain = list(causes(failure))
        # A library may wrap the kernel's error in one of its own, which shows less.
        seen = [c for c in chain if isinstance(c, PermissionError) and self._attempts.behind(c)]
        for cause in seen or chain:
            with suppress(ValueError, TypeError, OSError):  # a plugin can pass anything as a path
                if isinstance(cause, OSError) and (hint := self._hint_for(cause)):
                    refused = "The sandbox refused it."
                    error = PluginPermissionError(f"{failure.message} {refused}", hint)
                    return recorded_as(error, f"{record_text(failure)} {refused}"), False
        # A library or a program may have hidden the refusal, as sqlite3 does.
        denials = [line for line in _lines_of(failure, chain) if DENIED.search(line)]
        is_unclear = bool(denials) or not all(isinstance(cause, _PLAIN) for cause in chain)
        with suppress(ValueError, OSError):  # what looks like a path in a message may be none
            if guess := self._advice.guess_path(denials) or self._guess_variable(chain):
                hint = "\n".join(filter(None, (guess, failure.hint)))
                copy = PluginError(failure.message, hint, data=failure.data, fields=failure.fields)
                failure = recorded_as(copy, record_text(failure))
        return failure, is_unclear

    def _hint_for(self, error: OSError) -> str | None:
        is_look_up = isinstance(error, socket.gaierror)
        if not is_look_up and error.errno not in (errno.EPERM, errno.EACCES, errno.EXDEV):
            return None
        event, arguments = self._attempts.behind(error) or _attempt_shown_by(error)
        if is_look_up or event.startswith("socket."):
            return self._for_network(error, event, arguments)
        if event in _STARTS_PROGRAM:
            return self._for_program(error, arguments[0])
        if event in _NEVER:
            return f"No grant lets a sandboxed plugin {_NEVER[event]}, such as {arguments[0]}."
        if event in ("os.chmod", "os.utime", "os.chown"):
            return self._for_metadata(event, _real(arguments[0]))
        if event in ("os.link", "os.rename"):
            return self._for_move(error, [_real(one, follow=False) for one in arguments[:2]])
        if event in ("os.remove", "os.rmdir", "os.mkdir", "os.symlink"):
            return self._for_entry(event, _real(arguments[event == "os.symlink"], follow=False))
        if event in ("os.listdir", "os.scandir"):
            return self._advice.file(_real(arguments[0] or "."), os.O_RDONLY)
        if event == "open" and error.errno == errno.EPERM and _creates(arguments[2]):
            return f"No grant lets a sandboxed plugin make {error.filename} setuid or setgid."
        if event in ("open", "os.truncate"):
            flags = arguments[2] if event == "open" else os.O_WRONLY
            return self._advice.file(_real(error.filename or arguments[0]), flags)
        # With a text of its own it is a library's, perhaps for a host that the gateway refused.
        if error.args == (errno.EPERM, os.strerror(errno.EPERM)) and error.filename is None:
            return "No grant lets a sandboxed plugin make this system call."
        return None

    def _for_entry(self, event: str, path: str) -> str | None:
        if is_within(dirname(path), self._writable):
            return None
        # A `write` folder is made when the worker starts, so its parent need not be granted.
        return self._advice.path("write", path if event == "os.mkdir" else dirname(path))

    def _for_move(self, error: OSError, paths: list[str]) -> str | None:
        folders = list(dict.fromkeys(map(dirname, paths)))
        if outside := [one for one in folders if not is_within(one, self._writable)]:
            return self._advice.path("write", *outside)
        if error.errno != errno.EXDEV or len({os.stat(one).st_dev for one in folders}) > 1:
            return None
        if self._policy["abi"] == 1:
            return (
                f"Before Linux 5.19, no sandboxed plugin can rename or link {paths[0]} into "
                "another folder. It can copy it, as shutil.move does."
            )
        # A file may not become readable by being moved.
        return self._advice.file(paths[0], os.O_RDONLY)

    def _for_metadata(self, event: str, path: str) -> str | None:
        if event == "os.chown":
            return f"No grant lets a sandboxed plugin change the owner of {path}."
        if not is_within(path, self._writable):
            return self._advice.path("write", path)
        if os.stat(path).st_uid != os.geteuid():
            return None
        return (
            f"No grant lets a sandboxed plugin make {path} setuid or setgid, or change its mode "
            "or times while it has a second hard link."
        )

    def _for_program(self, error: OSError, program: Any) -> str | None:
        if Capability.SYSTEM_CALL not in self._policy["granted"]:
            return self._advice.grant(Capability.SYSTEM_CALL)
        name = os.fsdecode(error.filename or program)
        path = _real(shutil.which(name) or name)
        if is_within(path, self._readable) or not os.access(path, os.X_OK):
            return None
        # A program in a folder of its own needs the libraries beside its `bin`.
        folder = dirname(path)
        has_libraries = folder.endswith("/bin") and folder.count("/") > 3
        return self._advice.path("read", dirname(folder) if has_libraries else path)

    def _for_network(self, error: OSError, event: str, arguments: tuple[Any, ...]) -> str | None:
        if event in ("socket.bind", "socket.connect") and isinstance(arguments[0], str | bytes):
            return f"No grant lets a sandboxed plugin use Unix sockets such as {arguments[0]!r}."
        if event == "socket.__new__" and arguments[0] not in (-1, socket.AF_INET, socket.AF_INET6):
            return "No grant lets a sandboxed plugin use such sockets, or Unix sockets of others."
        target = _target_of(error, event, arguments)
        if Capability.NETWORK_ACCESS not in self._policy["granted"]:
            everything = self._advice.grant(Capability.NETWORK_ACCESS)
            return self._advice.host(target) if target else everything
        if (hosts := self._policy["hosts"]) is None:
            return None
        if isinstance(error, socket.gaierror):
            # The gateway has told the host of it, but the gateway does not know the port.
            is_listed = target and any(parse_entry(entry).covers(target) for entry in hosts)
            return self._advice.host(target) if target and not is_listed else None
        if event == "socket.connect":
            return None  # only the gateway knows which name has this address
        return "With hosts, a plugin can only connect, over TCP. It cannot listen or use UDP."

    def _guess_variable(self, chain: list[BaseException]) -> str | None:
        for cause in chain:
            frames = [frame for frame, _ in walk_tb(cause.__traceback__)]
            from_os = frames and frames[-1].f_code.co_qualname == "_Environ.__getitem__"
            if from_os and isinstance(cause, KeyError) and (name := cause.args[0]).isidentifier():
                return self._advice.variable(name)
        return None


def _creates(flags: int) -> bool:
    return bool(flags & os.O_CREAT) or flags & os.O_TMPFILE == os.O_TMPFILE


def _attempt_shown_by(error: OSError) -> Attempt:
    """For C code that raises an `OSError` and no audit event."""
    if error.errno != errno.EACCES or not isinstance(error.filename, str | bytes | os.PathLike):
        return Attempt("", ())
    try:
        os.close(os.open(error.filename, os.O_RDONLY | os.O_NONBLOCK))
    except PermissionError:
        return Attempt("open", (error.filename, None, os.O_RDONLY))
    except OSError:
        pass
    return Attempt("open", (error.filename, None, os.O_WRONLY))


def _target_of(error: OSError, event: str, arguments: tuple[Any, ...]) -> Endpoint | None:
    host, port, *_ = (*arguments, None, None) if event.startswith("socket.get") else (None, None)
    if event == "socket.__new__":  # the address is known only to the functions that wanted it
        for frame, _ in walk_tb(error.__traceback__):
            if frame.f_code.co_name == "create_connection" and "host" in frame.f_locals:
                host, port = frame.f_locals["host"], frame.f_locals.get("port")
    with suppress(ValueError, TypeError):
        return Endpoint(canonical(os.fsdecode(host or "")), int(port or 0) or None)
    return None


def _lines_of(failure: PluginError, chain: list[BaseException]) -> list[str]:
    outputs = (getattr(one, "stderr", None) for one in chain if isinstance(one, SubprocessError))
    texts = [os.fsdecode(output) for output in outputs if isinstance(output, str | bytes)]
    return sentences(failure.message, *(f"\n{text[-10_000:]}" for text in texts)).splitlines()


def _real(file: Any, *, follow: bool = True) -> str:
    path = f"/proc/self/fd/{file}" if isinstance(file, int) else os.fsdecode(file)
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.realpath(path) if follow else os.path.join(os.path.realpath(folder), name)
