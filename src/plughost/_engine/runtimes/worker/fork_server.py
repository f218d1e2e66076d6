"""A process that imports a worker's code once, and forks a guardian for each worker. Linux only.

All that it holds is inherited by every worker, so it is never told of one. A request is only a set
of descriptors, from which the new guardian reads its own plan.

On each request's *line*, it writes the guardian's id and later its exit code. When the host shuts
the line, it tells the guardian to end.
"""

import gc
import os
import select
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

_MOST_DESCRIPTORS = 6
_LOOK_FOR_HOST_MS = 200
_NO_PYDANTIC_PLUGINS = "PYDANTIC_DISABLE_PLUGINS"
_RUNTIMES = "plughost._engine.runtimes"


def serve_forks(plan: dict[str, Any]) -> dict[str, Any]:
    """Return only in a new guardian, with what its own plan cannot know."""
    with _preloading():
        _import("ctypes", "site", ".worker.guardian", ".worker.serving")
        if plan["sandboxes"]:
            _import(".sandbox.confine")

    def load_the_rest() -> None:
        """Preload the rest. The first worker does not wait for this, and loads its own."""
        with _preloading():
            if plan["sandboxes"]:
                _import(".sandbox.scratch", ".sandbox.supervisor.serving")
            import_module(".worker.rehearsal", _RUNTIMES).rehearse()

    with open(os.devnull, "r+b") as nothing:
        for standard in (0, 1, 2):  # it has borrowed those of the first worker, for its errors
            os.dup2(nothing.fileno(), standard)

    server = os.getpid()
    with socket.socket(fileno=plan["requests"]) as requests:
        descriptors = _Server(requests, plan["host"]).run(load_the_rest)
    stdin, stdout, stderr, channel, *control = descriptors
    os.setsid()
    for standard, given in enumerate((stdin, stdout, stderr)):
        os.dup2(given, standard)
        os.close(given)
    guardian = {"host": server, "fork": True}
    return {"channel": channel, "control": control[0] if control else None, "guardian": guardian}


def settle_in(plan: dict[str, Any]) -> None:
    """Take on what a fresh process would have been started with."""
    os.environ.update(plan.pop("variables"))
    time.tzset()
    with suppress(OSError):
        os.chdir(plan["folder"])


@contextmanager
def _preloading() -> Iterator[None]:
    gc.disable()
    # pydantic looks for its plugins once, and must not do so until it has a worker's import path.
    os.environ[_NO_PYDANTIC_PLUGINS] = "__all__"
    with suppress(Exception):  # it fails again in the worker, which can tell the host
        yield
    del os.environ[_NO_PYDANTIC_PLUGINS]  # each worker sets its own variables, and so this too
    tempfile.tempdir = None
    gc.freeze()  # or a worker's collector would touch each shared object, and so copy its page
    gc.enable()


def _import(*modules: str) -> None:
    for module in modules:
        import_module(module, _RUNTIMES)


class _Server:
    def __init__(self, requests: socket.socket, host: int) -> None:
        self._requests = requests
        self._host = host
        self._lines: dict[int, int] = {}
        """By the id of each guardian."""
        self._signalled, self._signalling = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._events = select.poll()
        for descriptor in (requests.fileno(), self._signalled):
            self._events.register(descriptor, select.POLLIN)

    def run(self, after_first_fork: Callable[[], None] | None) -> list[int]:
        """Return only in a new guardian, with its descriptors."""
        signal.pthread_sigmask(signal.SIG_SETMASK, set())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._signalling, warn_on_full_buffer=False)
        while os.getppid() == self._host:
            # One at a time, since a descriptor that was ready may be closed and used again.
            for ready, _ in self._events.poll(_LOOK_FOR_HOST_MS)[:1]:
                if ready == self._signalled:
                    os.read(ready, 4096)
                    self._report_exits()
                elif ready != self._requests.fileno():
                    self._end(ready)
                elif descriptors := self._fork():
                    return descriptors
                elif after_first_fork:
                    after_first_fork()
                    after_first_fork = None
        os._exit(0)

    def _fork(self) -> list[int] | None:
        message, descriptors, flags, _ = socket.recv_fds(self._requests, 1, _MOST_DESCRIPTORS)
        if not message:
            os._exit(0)
        with suppress(OSError):  # the host then finds the line closed
            if not flags & socket.MSG_CTRUNC:
                line, *given = descriptors
                if not (guardian := os.fork()):
                    self._leave(line)
                    return given
                self._lines[guardian] = descriptors.pop(0)
                self._events.register(line, select.POLLIN)
                os.write(line, b"%d" % guardian)
        for descriptor in descriptors:
            os.close(descriptor)
        return None

    def _leave(self, own_line: int) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for descriptor in (own_line, self._signalled, self._signalling, *self._lines.values()):
            os.close(descriptor)

    def _end(self, line: int) -> None:
        self._events.unregister(line)
        [guardian] = (one for one, its in self._lines.items() if its == line)
        os.kill(guardian, signal.SIGTERM)

    def _report_exits(self) -> None:
        while self._lines and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            line = self._lines.pop(ended[0])
            with suppress(KeyError):
                self._events.unregister(line)
            with suppress(OSError):
                os.write(line, b"%d" % os.waitstatus_to_exitcode(ended[1]))
            os.close(line)
