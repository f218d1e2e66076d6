"""The scripted model server, with turns that go wrong."""

import json
import threading
from dataclasses import dataclass, field

from support import model_replies
from support.model_server import ModelServer, _event, _Handler


class Mishap(Exception):
    """A turn of the script that writes its own answer."""

    def __call__(self, body):
        raise self


@dataclass(eq=False)
class HttpError(Mishap):
    status: int
    message: str

    def write(self, handler):
        body = json.dumps({"error": {"message": self.message, "type": "error"}}).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        _start(handler, self.status, headers | {"X-Should-Retry": "false"})
        handler.wfile.write(body)


@dataclass(eq=False)
class Unfinished(Mishap):
    """Streams `text` and never ends the reply. It hangs up once `release` is set.

    With `cleanly`, HTTP sees nothing wrong with that.
    """

    text: str
    wait: bool = False
    cleanly: bool = False
    release: threading.Event = field(default_factory=threading.Event)

    def write(self, handler):
        _, events = model_replies.chat(0, "scripted", self.text, [])
        promise = {} if self.cleanly else {"Content-Length": 10**6}
        _start(handler, 200, {"Content-Type": "text/event-stream", **promise})
        handler.wfile.write("".join(map(_event, events[:-2])).encode())
        if self.wait:
            self.release.wait(120)


class UnreliableModelServer(ModelServer):
    def __init__(self):
        super().__init__()
        self._http.RequestHandlerClass = _MishapHandler

    def heard(self):
        """The roles and texts in the last Chat Completions request, without the instructions."""
        messages = self.requests[-1]["messages"]
        return [(one["role"], one.get("content")) for one in messages if one["role"] != "system"]

    def offered(self):
        return [tool["function"]["name"] for tool in self.requests[-1].get("tools", ())]


class _MishapHandler(_Handler):
    def do_POST(self):
        try:
            super().do_POST()
        except Mishap as mishap:
            mishap.write(self)


def _start(handler, status, headers):
    handler.send_response(status)
    for name, value in headers.items():
        handler.send_header(name, str(value))
    handler.end_headers()
