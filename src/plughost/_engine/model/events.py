"""The events that a hook can be called at."""

from collections.abc import Callable
from typing import Any

STARTUP = "system.startup"
SHUTDOWN = "system.shutdown"
REGISTERED = "plugin.registered"
UNREGISTERED = "plugin.unregistered"
EXECUTED = "plugin.executed"
FAILED = "plugin.failed"
CALL_FINISHED = "call.finished"
"""For the host's own surfaces: `call`, whatever its outcome."""

EVENTS = (STARTUP, SHUTDOWN, REGISTERED, UNREGISTERED, EXECUTED, FAILED, CALL_FINISHED)

Hook = Callable[..., Any]
