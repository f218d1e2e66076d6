"""A loopback stand-in for OpenAI (Chat Completions, Responses) and Anthropic.

    with ModelServer() as server:
        server.script([Call("add", {"a": 1})], "It is 3.")
        client = OpenAI(base_url=server.openai_url, api_key="test")

Each request gets the next turn of the script: a text, a list of calls, or a function of the
request's body that returns either. With no turn left, it calls the first offered tool that needs
no arguments, and answers the result with text. A request that the real service documents as
invalid gets status 400, and is kept in `rejections`.
"""

import itertools
import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import model_replies, model_rules


@dataclass
class Call:
    """`arguments` is a dict, or for OpenAI any text, sent as it is."""

    name: str
    arguments: object = field(default_factory=dict)
    id: str = ""

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


ENDPOINTS = {
    "/v1/chat/completions": (model_rules.read_chat, model_replies.chat),
    "/v1/responses": (model_rules.read_responses, model_replies.responses),
    "/v1/messages": (model_rules.read_anthropic, model_replies.anthropic),
}


class ModelServer:
    def __init__(self):
        self.requests = []
        self.rejections = []
        self.results = []
        """The text of each tool result, as it arrived."""
        self._turns = deque()
        self._numbers = itertools.count(1)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.anthropic_url = f"http://127.0.0.1:{self._http.server_port}"
        self.openai_url = f"{self.anthropic_url}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    @property
    def environment(self):
        """The variables that point both SDKs here, and keep frameworks from exporting traces."""
        return {
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_KEY": "test",
            "ANTHROPIC_BASE_URL": self.anthropic_url,
            "ANTHROPIC_API_KEY": "test",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING_V2": "false",
        }

    def script(self, *turns):
        self._turns.extend(turns)

    def answer(self, path, body):
        """The reply to a request, and the same reply as a stream's events."""
        read, write = ENDPOINTS[path]
        self.requests.append(body)
        tools, results = read(body)
        self.results += results
        turn = self._turns.popleft() if self._turns else _default_turn(tools, results)
        if callable(turn):
            turn = turn(body)
        number = next(self._numbers)
        if isinstance(turn, str):
            return write(number, body["model"], turn, [])
        calls = [
            Call(call.name, call.arguments, call.id or f"call_{number}_{index}")
            for index, call in enumerate(turn)
        ]
        return write(number, body["model"], "", calls)


def _default_turn(tools, results):
    if results:
        return f"The tool answered: {results[0]}"
    for name, schema in tools.items():
        # In strict mode, an argument that may be left out is one that takes null.
        required = {key: schema["properties"][key] for key in schema.get("required", ())}
        if all({"type": "null"} in member.get("anyOf", ()) for member in required.values()):
            return [Call(name, dict.fromkeys(required))]
    return "No tool fits."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, path = self.server.model, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if path not in ENDPOINTS:
            return self._refuse(404, f"There is no {path}.")
        try:
            reply, events = model.answer(path, body)
        except model_rules.Invalid as invalid:
            model.rejections.append(str(invalid))
            return self._refuse(400, str(invalid))
        if body.get("stream"):
            return self._send(200, "text/event-stream", "".join(map(_event, events)))
        return self._send(200, "application/json", json.dumps(reply))

    def _refuse(self, status, message):
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self._send(status, "application/json", json.dumps(error))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
