"""Inside a sandbox: what a plugin was trying to do when the kernel refused it.

An `OSError` does not say whether a file was to be read or written, and often names no file or
host at all. Python's audit events do, so the latest are kept. They serve only for hints.
"""

import sys
from collections import deque
from traceback import walk_tb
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
        latest = self._latest = deque[tuple[tuple[int, int], str, tuple[Any, ...]]](maxlen=_KEPT)

        def note(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS and (frame := sys._getframe().f_back):
                # A socket that was kept here would stay open after the plugin has dropped it.
                is_method = event in ("socket.__new__", "socket.bind", "socket.connect")
                latest.append(((id(frame), id(frame.f_code)), event, arguments[is_method:]))

        sys.addaudithook(note)

    def behind(self, error: BaseException) -> Attempt | None:
        """The last attempt of the function that raised `error`."""
        frames = [frame for frame, _ in walk_tb(error.__traceback__)]
        place = frames and (id(frames[-1]), id(frames[-1].f_code))
        found = (Attempt(*one[1:]) for one in reversed(self._latest.copy()) if one[0] == place)
        return next(found, None)
