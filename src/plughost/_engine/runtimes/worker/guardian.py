"""A worker's parent on Linux and macOS, which ends it and its children, also if the host dies.

It is a process, not a thread, because the worker may be stuck in C code, and because a sandboxed
plugin cannot reach it. For that reason it also runs a sandbox's supervisor.
"""

import json
import os
import resource
import signal
import sys
from typing import Any, NoReturn

assert sys.platform != "win32"

_PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 15, 36
_LOOK_FOR_HOST_SECONDS = 0.2
_MOST_FILES, _SPARE_FILES = 16_384, 64


def start_under_guard(plan: dict[str, Any]) -> None:
    """Return only in a forked worker. Any worker starts with two signals blocked."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        import ctypes

        # Orphans then fall to the guardian, so not even a daemon gets away.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_SETMASK, {signal.SIGTERM, signal.SIGALRM})
    if plan["sandbox"]:
        _fork_under_supervisor(plan)
    elif not plan["guardian"]["fork"]:
        _guard_a_fresh_interpreter(plan)
    elif worker := os.fork():
        _guard(worker, plan)
    os.setpgid(0, 0)


def _fork_under_supervisor(plan: dict[str, Any]) -> None:
    import socket
    import threading

    ours, theirs = socket.socketpair()
    if not (worker := os.fork()):
        ours.close()
        if plan["control"]:
            os.close(plan["control"])
        plan["supervisor"] = theirs
        return

    def supervise() -> None:
        try:
            from plughost._engine.runtimes.sandbox.supervisor.serving import supervise

            supervise(plan, ours)
        except BaseException as error:
            print(f"the sandbox's supervisor has failed: {error!r}", file=sys.stderr)
            _kill(worker)

    theirs.close()
    # The supervisor opens files as the plugin asks, and must leave some for the clean-up.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most - _SPARE_FILES, _MOST_FILES), most))
    threading.Thread(target=supervise, daemon=True).start()
    _guard(worker, plan)


def _guard_a_fresh_interpreter(plan: dict[str, Any]) -> NoReturn:
    import subprocess
    from contextlib import suppress

    worker = subprocess.Popen(
        [sys.executable, *sys.orig_argv[1:]],
        stdin=subprocess.PIPE,
        pass_fds=[plan["channel"]],
        process_group=0,
    )
    assert worker.stdin is not None
    with suppress(BrokenPipeError), worker.stdin:
        worker.stdin.write(json.dumps(plan | {"guardian": None}).encode() + b"\n")
    _guard(worker.pid, plan)


def _guard(worker: int, plan: dict[str, Any]) -> NoReturn:
    def on_signal(number: int, frame: object) -> None:
        if number == signal.SIGTERM or os.getppid() != plan["guardian"]["host"]:
            _kill(-worker)
            _kill(worker)

    os.close(plan["channel"])
    if sys.platform == "linux":
        import ctypes

        # A fork keeps its server's command line, so nothing else tells `ps` whose it is.
        ctypes.CDLL(None).prctl(_PR_SET_NAME, plan["name"].encode(errors="replace"), 0, 0, 0)
    for number in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, on_signal)
    # The kernel sends it to a whole group, which the plugin can join, if a member is stopped.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.setitimer(signal.ITIMER_REAL, _LOOK_FOR_HOST_SECONDS, _LOOK_FOR_HOST_SECONDS)
    signal.pthread_sigmask(signal.SIG_SETMASK, set())
    while (ended := os.wait())[0] != worker:
        pass
    signal.pthread_sigmask(signal.SIG_SETMASK, {signal.SIGTERM, signal.SIGALRM})
    _kill(-worker)
    if plan["sandbox"]:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    _kill_orphans()
    if plan["scratch"]:
        from plughost._engine.runtimes.sandbox.scratch import remove_scratch

        remove_scratch(plan["scratch"])

    # End as the worker did, so that the host can name the cause.
    code = os.waitstatus_to_exitcode(ended[1])
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        os.kill(os.getpid(), -code)
    os._exit(code)


def _kill_orphans() -> None:
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                import psutil

                for child in psutil.Process().children(recursive=True):
                    _kill(child.pid)
    except ChildProcessError:
        return


def _kill(target: int) -> None:
    try:  # noqa: SIM105  # importing contextlib would slow every worker's start
        os.kill(target, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass
