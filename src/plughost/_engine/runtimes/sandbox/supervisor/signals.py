"""Keeping signals inside the sandbox, which Landlock does itself only from ABI 6."""

import errno
import os
import signal
from collections.abc import Callable

from plughost._engine.runtimes.sandbox.supervisor.processes import is_inside, process_of
from plughost._engine.runtimes.sandbox.supervisor.requests import Request, as_int, closing, failure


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
    if target > 0:
        _send(target, as_int(number))
    else:
        _send_to_group(-target or os.getpgid(request.thread), as_int(number))
    return request.succeed()


def _send_to_group(group: int, number: int) -> None:
    outcomes = set()
    for process in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if os.getpgid(process) == group:
                _send(process, number)
                outcomes.add(0)
        except (ProcessLookupError, PermissionError) as error:
            outcomes.add(error.errno or errno.EPERM)
    if 0 not in outcomes:
        raise failure(errno.EPERM if errno.EPERM in outcomes else errno.ESRCH)


def _send(process: int, number: int) -> None:
    # If the id passes to another process after this, the signal reaches nobody.
    with closing(os.pidfd_open(process)) as handle:
        if not is_inside(process):
            raise failure(errno.EPERM)
        signal.pidfd_send_signal(handle, number)
