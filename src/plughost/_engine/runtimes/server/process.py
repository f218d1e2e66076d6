"""A server's process, and the lines that it writes. Nothing that it writes is trusted.

This does not import the SDK, which takes as long as most servers take to start, so that the two
can overlap.
"""

import json
import logging
import re
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from subprocess import TimeoutExpired
from time import monotonic
from typing import IO, Any

from plughost._engine.base.secrets import Secrets
from plughost._engine.base.wording import clipped, encodable
from plughost._engine.runtimes.sandbox.advice import DENIED
from plughost._engine.runtimes.worker.launch import Launch
from plughost._engine.runtimes.worker.messages import SPARE_BYTES
from plughost._engine.runtimes.worker.process import WorkerProcess

NOT_A_MESSAGE = "it wrote something to its standard output that is no MCP message"

_MOST_BANNER_LINES = 100
_MOST_UNASKED, _UNASKED_SECONDS = 50_000, 60
_MOST_WAITING = 16
_LAST_LINES, _LONGEST_QUOTE, _LONGEST_NOTE = 6, 400, 20_000
_LOGGED_A_SECOND, _COST_OF_A_LINE = 100_000, 100
_SECONDS_TO_EXIT = 1
_REJECTS_DISCOVERY = re.compile(
    r"(?i)^(?=.*server/discover).*?(error|expect|invalid|unknown)"
    r"|validation errors for ClientRequest"  # Python's older SDK names the method only later
)
# The lines of a traceback, in Python and in Node, that lie between us and its message.
_IN_A_TRACEBACK = re.compile(
    r"[\s|+]*+(at |File \"|Traceback |Node\.js v|[-+~^{}\d\s]*$)|\s*\| {4}| {4}"
)


def most_message_bytes(output_bytes: int) -> int:
    """A result may come twice, as text and as structured content."""
    return 2 * output_bytes + SPARE_BYTES


class ServerProcess(WorkerProcess):
    def __init__(
        self, launch: Launch, secrets: Secrets, deliver: Callable[[dict[str, Any] | None], object]
    ) -> None:
        """`deliver` is called on a thread with each message, and with None after the last."""
        self.banner_lines_left = _MOST_BANNER_LINES
        self.rejects_discovery = False
        """Whether it has complained of `server/discover`, at which some older servers crash."""
        self.is_probed = False
        """Set this while that request awaits its answer."""
        self.room = threading.Semaphore(_MOST_WAITING)
        """Release it for each message that has been taken."""
        self.last_asked = 0
        """The number of the host's latest request."""
        self._last_answered = 0
        self._deliver = deliver
        self._is_heard = True
        self._last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._denials: deque[tuple[float, str]] = deque(maxlen=_LAST_LINES)
        self._logged = (0.0, 0)
        super().__init__(launch, secrets)

    def last_words(self) -> str:
        return "\n".join(self._last_lines.copy())

    def denials_since(self, moment: float) -> list[str]:
        return [line for time, line in self._denials.copy() if time >= moment]

    def reject(self, line: str) -> None:
        """Many servers greet their user on standard output. Later on, it may be a broken answer."""
        start = (
            line[: self._secrets.safe_cut(line[:_LONGEST_NOTE])] if line[_LONGEST_NOTE:] else line
        )
        self._note(encodable(self._secrets.mask(start).strip()), logging.WARNING)
        self.banner_lines_left -= 1
        if self.banner_lines_left < 0:
            self.kill(NOT_A_MESSAGE)

    def let_exit(self) -> None:
        """After its input has been closed: wait a moment, ask it to end, and wait again."""
        import psutil

        with suppress(TimeoutExpired):
            self._tree.root.wait(_SECONDS_TO_EXIT)
            return
        with suppress(psutil.Error, TimeoutExpired):
            for member in self._tree.members():
                psutil.Process(member).terminate()
            self._tree.root.wait(_SECONDS_TO_EXIT)

    def stop_delivering(self) -> None:
        """Nobody takes its messages any more, so the thread must not wait for room."""
        self._is_heard = False
        self.room.release()

    def _read_output(self, stream: IO[bytes]) -> None:
        most = most_message_bytes(self._launch.output_bytes)
        unasked, since = 0, monotonic()
        with suppress(RuntimeError), stream:  # the host's loop may have been closed
            while (line := stream.readline(most + 1)) and not self.kill_reason:
                if len(line) > most:
                    self.kill(f"it flooded its output with a line of more than {most} bytes")
                elif (message := _message_in(line)) is None:
                    if line.strip():
                        self.reject(line.decode(errors="replace"))
                elif (unasked := unasked + 1) > _MOST_UNASKED:
                    self.kill(f"it flooded its output with {_MOST_UNASKED} messages")
                elif self._is_heard:
                    if monotonic() - since > _UNASKED_SECONDS or self._is_answer(message):
                        unasked, since = 0, monotonic()
                    self.room.acquire()
                    self._deliver(message)
            self._deliver(None)

    def _is_answer(self, message: dict[str, Any]) -> bool:
        """To a request that no answer has had yet, or a flood of answers would never count."""
        number = None if "method" in message else message.get("id")
        if type(number) is not int or not self._last_answered < number <= self.last_asked:
            return False
        self._last_answered = number
        return True

    def _note(self, text: str, level: int) -> None:
        if not _IN_A_TRACEBACK.match(text):
            self._last_lines.append(clipped(text.lstrip(" |"), _LONGEST_QUOTE))
            if DENIED.search(self._last_lines[-1]):
                self._denials.append((monotonic(), self._last_lines[-1]))
        if self.is_probed and not self.rejects_discovery and _REJECTS_DISCOVERY.search(text):
            self.rejects_discovery = True
            # Some then hang, and the SDK would wait for ten seconds.
            self._in_background(self._end_if_still_probed)
        if not (self.is_probed and self.rejects_discovery):
            self._log(text)

    def _log(self, text: str) -> None:
        """Standard error is a server's only log, so what it writes there is no warning."""
        since, logged = self._logged if monotonic() - self._logged[0] < 1 else (monotonic(), 0)
        self._logged = since, (now_logged := logged + len(text) + _COST_OF_A_LINE)
        if now_logged <= _LOGGED_A_SECOND:
            self._launch.log.info("%s", text)
        elif logged <= _LOGGED_A_SECOND:
            self._launch.log.info("It writes more than can be logged, so some is left out.")

    def _end_if_still_probed(self) -> None:
        if not self._ended.wait(_SECONDS_TO_EXIT) and self.is_probed:
            self.kill("it did not answer server/discover")


def _message_in(line: bytes) -> dict[str, Any] | None:
    # Not pydantic's parser, which refuses half a character, as JavaScript makes by cutting a text.
    with suppress(ValueError, RecursionError):
        message = json.loads(line)
        return message if isinstance(message, dict) and "jsonrpc" in message else None
    return None
