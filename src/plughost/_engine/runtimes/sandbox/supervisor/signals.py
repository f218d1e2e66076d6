"""Keeping signals inside the sandbox, which Landlock does itself only from ABI 6."""

import errno
import os
import signal
from collections.abc import Callable

from plughost._engine.runtimes.sandbox.kernel import closing, open_process, send_signal
from plughost._engine.runtimes.sandbox.supervisor.processes import is_inside, process_of
from plughost._engine.runtimes.sandbox.supervisor.requests import Request, as_int, failure


def handlers() -> dict[str, Callable[..., None]]:
    to_a_process = ("tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
    return {"kill": _kill, "tkill": _only_own_thread, **dict.fromkeys(to_a_process, _only_itself)}


def _only_itself(request: Request, process: int, *_: int) -> None:
    # The id is in a register, which cannot change, and it is the caller's for as long as it lives.
    if as_int(process) != process_of(request):
        raise failure(errno.EPERM)
    request.proceed()


def _only_own_thread(request: Request, thread: int, *_: int) -> None:
    if as_int(thread) != request.thread:
        raise failure(errno.EPERM)
    request.proceed()


def _kill(request: Request, process: int, number: int, *_: int) -> None:
    target = as_int(process)
    if target == process_of(request):
        return request.proceed()
    if target == -1:
        raise failure(errno.EPERM)
    if target < 1:
        return _kill_group(request, -target or os.getpgid(request.thread), as_int(number))
    _send(target, as_int(number))
    return request.succeed()


def _kill_group(request: Request, group: int, number: int) -> None:
    if not 0 <= number < signal.NSIG:
        raise failure(errno.EINVAL)
    caller, outcomes = process_of(request), dict[int, int | None]()
    for process in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if os.getpgid(process) == group:
                _send(process, 0 if process == caller else number)
                outcomes[process] = 0
        except (ProcessLookupError, PermissionError) as error:
            outcomes[process] = error.errno
    if 0 not in outcomes.values():
        raise failure(errno.EPERM if errno.EPERM in outcomes.values() else errno.ESRCH)
    request.succeed()
    # Last, since before Linux 5.19 it would cut the caller's wait for the answer short.
    if caller in outcomes:
        _send(caller, number)


def _send(process: int, number: int) -> None:
    # If the id passes to another process after this, the signal reaches nobody.
    with closing(open_process(process)) as handle:
        if not is_inside(process):
            raise failure(errno.EPERM)
        send_signal(handle, number)
