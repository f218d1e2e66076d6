"""In the host: the connections that a plugin's gateway has refused, and the calls they failed."""

import asyncio
import json
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from cachetools import TTLCache

from plughost._engine.base.failures import record_text, recorded_as
from plughost._engine.base.hosts import Endpoint
from plughost._engine.runtimes.sandbox.advice import Advice
from plughost.contract._errors import ErrorCode, PluginError, PluginPermissionError

# Past so many hosts in so long, each refusal takes a pause, or they could flood the audit log.
_MOST_HOSTS, _REPEAT_SECONDS, _PAUSE_SECONDS = 100, 60, 1

Audit = Callable[[str, str, str], None]
"""Takes the plugin, the host and a message. It gets each host at most once a minute."""


class Refusal(NamedTuple):
    target: Endpoint
    address: str | None
    """The one that its name stands for, if only that is not listed."""
    time: float
    was_alone: bool
    """Whether one call was in flight. Nothing else says which call it came from."""

    def __str__(self) -> str:
        why = f": its address {self.address} is not public, and not listed" if self.address else ""
        return f"The sandbox refused a connection to {self.target}{why}."


class Reports:
    def __init__(self, advice: Advice, in_flight: Callable[[], int], audit: Audit) -> None:
        self.advice = advice
        self._in_flight = in_flight
        self._audit = partial(audit, advice.plugin)
        self._loop = asyncio.get_running_loop()
        self._latest = deque[Refusal](maxlen=_MOST_HOSTS)

    def listen(self, gateway: socket.socket, upstreams: dict[str, str]) -> None:
        threading.Thread(target=self._receive, args=(gateway, upstreams), daemon=True).start()

    def explain(self, error: PluginError, since: float, is_unclear: bool) -> PluginError:
        """The failure of a call that began at `since`, with the sandbox's part in it."""
        if error.code == ErrorCode.NOT_PERMITTED:
            return error
        refusals = [one for one in self._latest.copy() if one.time >= since]
        named = [one for one in refusals if one.target.host in error.message.lower()]
        hint = ""
        if refusals:
            refusal = (named or refusals)[-1]
            is_cause = named or (is_unclear and refusal.was_alone)
            hint = self.advice.host(refusal.target, refusal.address)
            if is_cause and error.code == ErrorCode.PLUGIN_ERROR:
                refused = PluginPermissionError(f"{error.message} {refusal}", hint)
                return recorded_as(refused, f"{record_text(error)} {refusal}")
            hint = f"The cause may be this: {refusal} {hint}"
        elif is_unclear:
            hint = self.advice.how_to_check()
        error.hint = "\n".join(filter(None, (error.hint, hint)))
        return error

    def _receive(self, gateway: socket.socket, upstreams: dict[str, str]) -> None:
        audited: TTLCache[Endpoint, None] = TTLCache(2 * _MOST_HOSTS, _REPEAT_SECONDS)
        # The gateway may have died, or the host's loop been closed.
        with suppress(OSError, RuntimeError), gateway, gateway.makefile("rb") as lines:
            gateway.sendall(json.dumps(upstreams).encode() + b"\n")
            for line in lines:
                host, port, address = json.loads(line)
                was_alone = self._in_flight() == 1
                refusal = Refusal(Endpoint(host, port), address, time.monotonic(), was_alone)
                self._latest.append(refusal)
                if refusal.target not in audited:
                    audited[refusal.target] = None
                    self._loop.call_soon_threadsafe(self._audit, str(refusal.target), str(refusal))
                    time.sleep(_PAUSE_SECONDS if len(audited) > _MOST_HOSTS else 0)
                gateway.sendall(b"\n")
