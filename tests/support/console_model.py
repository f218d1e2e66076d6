"""The scripted model server, with turns that go wrong."""

import json
import threading
from dataclasses import dataclass, field

from support import model_replies
from support.model_server import ENDPOINTS, Call, ModelServer, _event, _Handler


class Mishap(Exception):
    """A turn of the script that writes its own answer."""

    def __call__(self, body):
        raise self


@dataclass(eq=False)
class HttpError(Mishap):
    status: int
    message: str
    retry_after: int | None = None

    def write(self, handler):
        body = json.dumps({"error": {"message": self.message, "type": "error"}}).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        retry = {"Retry-After": self.retry_after} if self.retry_after else {}
        _start(handler, self.status, headers | (retry or {"X-Should-Retry": "false"}))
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


@dataclass(eq=False)
class CutCall(Mishap):
    """Streams a call's name and no arguments, in the API that was asked.

    The reply then ends for `cause`, which is "length" or "filter", or else the stream just stops.
    """

    name: str
    cause: str | None = None

    def write(self, handler):
        path = handler.path.partition("?")[0]
        _, events = ENDPOINTS[path][1](0, "scripted", "", [Call(self.name, "", "call_cut")])
        if path == "/v1/chat/completions":
            *begun, ending, done = events
            reason = {"length": "length", "filter": "content_filter"}.get(self.cause)
            ending["choices"][0]["finish_reason"] = reason
            rest = [ending, done]
        elif path == "/v1/responses":
            begun, ending = events[:2], events[-1]
            reason = {"length": "max_output_tokens", "filter": "content_filter"}.get(self.cause)
            cut = {"status": "incomplete", "incomplete_details": {"reason": reason}}
            rest = [ending | {"type": "response.incomplete", "response": ending["response"] | cut}]
        else:
            begun, rest = events[:2], events[-3:]
            reason = {"length": "max_tokens", "filter": "refusal"}.get(self.cause)
            rest[1]["delta"]["stop_reason"] = reason
        _start(handler, 200, {"Content-Type": "text/event-stream"})
        handler.wfile.write("".join(map(_event, begun + rest if self.cause else begun)).encode())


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
