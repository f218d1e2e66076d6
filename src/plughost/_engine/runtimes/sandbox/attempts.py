"""Inside a sandbox: what a plugin was trying to do when the kernel refused it.

An `OSError` does not say whether a file was to be read or written, and often names no file or
host at all. Python's audit events do, so the latest are kept. They serve only for hints.
"""

import sys
from collections import deque
from typing import Any, NamedTuple

_EVENTS = frozenset(
    """
    open os.listdir os.scandir os.mkdir os.rmdir os.remove os.rename os.link os.symlink os.truncate
    os.chmod os.utime os.chown os.setxattr os.removexattr os.kill os.killpg
    os.exec os.posix_spawn subprocess.Popen
    socket.__new__ socket.bind socket.connect socket.getaddrinfo socket.gethostbyname
    """.split()  # noqa: SIM905
)
_KEPT = 512


class Attempt(NamedTuple):
    event: str
    arguments: tuple[Any, ...]


class Attempts:
    def __init__(self) -> None:
        self._latest: deque[tuple[int, int, int, Attempt]] = deque(maxlen=_KEPT)
        keep = self._latest.append

        def note(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS and (frame := sys._getframe().f_back):
                # A socket that was kept here would stay open after the plugin has dropped it.
                is_method = event in ("socket.__new__", "socket.bind", "socket.connect")
                attempt = Attempt(event, arguments[is_method:])
                keep((id(frame), id(frame.f_code), frame.f_lasti, attempt))

        sys.addaudithook(note)

    def behind(self, error: BaseException) -> Attempt | None:
        """The attempt that was made where `error` was raised."""
        if not (last := error.__traceback__):
            return None
        while last.tb_next:
            last = last.tb_next
        raised_in = id(last.tb_frame), id(last.tb_frame.f_code)
        for frame, code, step, attempt in list(self._latest)[::-1]:
            # `subprocess` learns of the failure from its child, and so raises it further down.
            is_the_step = step == last.tb_lasti or attempt.event == "subprocess.Popen"
            if (frame, code) == raised_in and is_the_step:
                return attempt
        return None
