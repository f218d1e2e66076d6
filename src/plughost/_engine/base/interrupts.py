"""Running the host's own code on the main thread, where a signal's handler can cut into any line.

This uses `_signal`, since the enums of `signal` would take longer than the call that it guards.
"""

import _signal  # type: ignore[import-not-found]
from collections.abc import Callable, Sized

_OTHERS = [
    getattr(_signal, name)
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2")
    if hasattr(_signal, name)
]
_presses: list[None] = []


def with_ctrl_c_deferred(work: Callable[[Sized], bool]) -> bool:
    """Call `work` with the presses so far, and raise `KeyboardInterrupt` only once it returns.

    As under `asyncio.run`, a second press is raised at once. A program's own handlers might raise
    anything, or call the host. If it has any, `work` is not called, and this returns False.
    """
    for number in _OTHERS:
        if callable(_signal.getsignal(number)):
            return False
    if (handler := _signal.getsignal(_signal.SIGINT)) is not _signal.default_int_handler:
        return not callable(handler) and work(())
    _presses.clear()
    try:
        _signal.signal(_signal.SIGINT, _note_press)
    except ValueError:  # it is the main thread of a subinterpreter, which gets no signals
        return work(())
    try:
        result = work(_presses)
    finally:
        _signal.signal(_signal.SIGINT, handler)
    if _presses:
        raise KeyboardInterrupt
    return result


def _note_press(number: int, frame: object) -> None:
    if _presses:
        raise KeyboardInterrupt
    _presses.append(None)
