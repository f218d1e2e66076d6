"""A console on a loopback port, and a client for its API."""

import asyncio
import json
import threading
from contextlib import contextmanager

import httpx2
import uvicorn

from plughost import AsyncWorkbench
from plughost._http.listening import bind, url_of
from plughost.console import console_app
from support.world import eventually

TOKEN = "the+token/of=these-tests"


class Client(httpx2.Client):
    def __init__(self, url, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False)
        self.url = url

    def call(self, name, /, **arguments):
        return self.post(f"/api/call/{name}", json=arguments)

    @contextmanager
    def chatting(self, message, conversation=None):
        """The events of one answer, as they come."""
        body = {"message": message, "conversation": conversation}
        with self.stream("POST", "/api/chat", json=body) as response:
            assert response.status_code == 200, response.read()
            yield Events(json.loads(line) for line in response.iter_lines() if line)

    def chat(self, message, conversation=None):
        with self.chatting(message, conversation) as events:
            events.until("done")
        return events

    def decide(self, event, approved):
        return self.post(f"/api/approvals/{event['approval']}", json={"approved": approved})


class Events:
    def __init__(self, coming):
        self.seen = []
        self._coming = coming

    def until(self, kind):
        for event in self._coming:
            self.seen.append(event)
            if event["type"] == kind:
                return event
        raise AssertionError(f"no {kind} event came among {self.seen}")

    def of(self, kind):
        return [event for event in self.seen if event["type"] == kind]

    @property
    def conversation(self):
        return self.seen[0]["conversation"]

    @property
    def text(self):
        return "".join(event["text"] for event in self.of("text"))


@contextmanager
def running_console(path=None, *, port=0, wrap=lambda console: console, **options):
    """Serve `AsyncWorkbench.open(path, **options)` from a thread, as an application might."""
    servers = []

    async def serve(listener):
        async with AsyncWorkbench.open(path, **options) as workbench:
            app = wrap(console_app(workbench, token=TOKEN))
            config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
            servers.append(uvicorn.Server(config))
            await servers[0].serve([listener])

    with bind("127.0.0.1", port) as listener, Client(url_of(listener)) as client:
        thread = threading.Thread(target=asyncio.run, args=(serve(listener),), daemon=True)
        thread.start()
        eventually(lambda: not thread.is_alive() or (servers and servers[0].started), seconds=120)
        try:
            yield client
        finally:
            servers[0].should_exit = True
            thread.join(60)
