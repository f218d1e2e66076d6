"""The first code of a worker. It runs as a script, under `python -I -S`.

In order: fork off the worker and stay behind as its guardian; confine the worker; only then let
`.pth` files run; and serve. The plan arrives as a line of JSON on standard input.
"""

import json
import os
import signal
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, NoReturn

_PR_SET_CHILD_SUBREAPER = 36
_LOOK_FOR_HOST_SECONDS = 0.2


class PackageFinder:
    """Finds a few named packages of the host's, and nothing else that lies beside them."""

    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        folder = self._folders.get(name)
        return PathFinder.find_spec(name, [folder]) if folder else None


def main() -> None:
    plan = json.loads(sys.stdin.buffer.readline())
    sys.meta_path.insert(0, PackageFinder(plan["own"]))
    sys.meta_path.append(PackageFinder(plan["fallback"]))
    if sys.platform != "win32":
        fork_under_guard(plan)
    if plan["sandbox"]:
        from plughost._engine.runtimes.sandbox.confine import confine

        confine(plan["sandbox"], plan["scratch"])

    import site

    sys.prefix, sys.exec_prefix = plan["prefixes"]
    sys.path += [entry for entry in plan["path"] if entry not in sys.path]
    sys.path.sort(key=lambda entry: plan["path"].index(entry) if entry in plan["path"] else 0)
    site.setquit()
    for folder in plan["site"]:
        site.addsitedir(folder)

    from plughost._engine.runtimes.worker.serving import serve

    serve(plan)


def fork_under_guard(plan: dict[str, Any]) -> None:
    """Return in the worker alone.

    The guardian is a process, not a thread, because the worker may be stuck in C code, and
    because a sandboxed plugin cannot reach it.
    """
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        import ctypes

        # Orphans then fall to the guardian, so not even a daemon gets away.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakers = {signal.SIGTERM, signal.SIGALRM}
    signal.pthread_sigmask(signal.SIG_SETMASK, wakers)
    if worker := os.fork():
        os.close(plan["channel"])
        guard(worker, plan)
    os.setpgid(0, 0)
    signal.pthread_sigmask(signal.SIG_SETMASK, set())


def guard(worker: int, plan: dict[str, Any]) -> NoReturn:
    def on_signal(number: int, frame: object) -> None:
        if number == signal.SIGTERM or os.getppid() != plan["host"]:
            kill(-worker)
            kill(worker)

    for number in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, on_signal)
    signal.setitimer(signal.ITIMER_REAL, _LOOK_FOR_HOST_SECONDS, _LOOK_FOR_HOST_SECONDS)
    signal.pthread_sigmask(signal.SIG_SETMASK, set())
    while (ended := os.wait())[0] != worker:
        pass
    signal.pthread_sigmask(signal.SIG_SETMASK, {signal.SIGTERM, signal.SIGALRM})
    kill(-worker)
    kill_orphans()
    if plan["scratch"]:
        import shutil

        shutil.rmtree(plan["scratch"], ignore_errors=True)

    # End as the worker did, so that the host can name the cause.
    code = os.waitstatus_to_exitcode(ended[1])
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        os.kill(os.getpid(), -code)
    os._exit(code)


def kill_orphans() -> None:
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                import psutil

                for child in psutil.Process().children(recursive=True):
                    kill(child.pid)
    except ChildProcessError:
        return


def kill(target: int) -> None:
    try:  # noqa: SIM105  # importing contextlib would slow every worker's start
        os.kill(target, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


if __name__ == "__main__":
    main()
