"""The supervisor's thread: it takes the listener from the worker, and answers each call."""

import errno
import json
import socket
from typing import Any

from plughost._engine.runtimes.sandbox.kernel import closing, drop_root_powers
from plughost._engine.runtimes.sandbox.supervisor import signals
from plughost._engine.runtimes.sandbox.supervisor.files import Files
from plughost._engine.runtimes.sandbox.supervisor.metadata import Metadata
from plughost._engine.runtimes.sandbox.supervisor.processes import FirstProgram
from plughost._engine.runtimes.sandbox.supervisor.requests import requests_of
from plughost._engine.runtimes.sandbox.supervisor.sockets import Sockets
from plughost._engine.runtimes.sandbox.supervisor.unix_sockets import UnixSockets

_LONGEST_MESSAGE = 4096


def supervise(plan: dict[str, Any], worker: socket.socket) -> None:
    """If this ends, each call that it would have answered fails."""
    # What it does for the plugin, it does with the plugin's own rights to files.
    drop_root_powers()
    policy, gateway = plan["sandbox"], None
    if policy["gateway"]:
        from plughost._engine.runtimes.sandbox.gateway.serving import Gateway

        gateway = Gateway(policy["hosts"], socket.socket(fileno=plan["control"]))
    unix = UnixSockets(plan["scratch"], policy["host_cache"])
    handlers = {
        **Metadata([*policy["write"], plan["scratch"]], policy["document"]).handlers(),
        **Files([*policy["read"], *policy["write"]]).handlers(),
        **signals.handlers(),
        **FirstProgram().handlers(),
        **Sockets(unix, gateway, by_host=policy["hosts"] is not None).handlers(),
    }
    with worker:
        # It is sent before any of the plugin's code has run.
        names, listeners, _, _ = socket.recv_fds(worker, _LONGEST_MESSAGE, 1)
    if not listeners:
        return
    by_number = {int(number): handlers[name] for number, name in json.loads(names).items()}
    with closing(listeners[0]) as listener:
        for request in requests_of(listener):
            try:
                by_number[request.number](request, *request.arguments)
            except OSError as error:
                request.answer(error.errno or errno.EPERM)
            except Exception:  # an argument that no program would pass, such as a huge number
                request.answer(errno.EINVAL)
