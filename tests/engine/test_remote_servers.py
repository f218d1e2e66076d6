"""A server at a URL. The SDK's own server stands at the other end, or a plain web server."""

import asyncio
import http.server
import logging
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from plughost import ExecutionContext
from support.functions import record_of
from support.network import serving
from support.plain_servers import on_both_protocols
from support.world import eventually


class Remote:
    def __init__(self, protocol):
        self.protocol, self.description, self.events = protocol, "Tells.", []
        self._bus = InMemorySubscriptionBus()
        self._listening = ListenHandler(self._bus)

    @contextmanager
    def running(self, port=0):
        handlers = {"on_list_tools": self._list, "on_call_tool": self._call}
        sdk = Server("remote", on_subscriptions_listen=self._listening, **handlers)
        app = sdk.streamable_http_app()

        async def of_its_era(scope, receive, send):
            headers = dict(scope.get("headers", ()))
            self.events.append(headers.get(b"authorization"))
            if self.protocol == "old" and headers.get(b"mcp-method") == b"server/discover":
                await send({"type": "http.response.start", "status": 400, "headers": []})
                return await send({"type": "http.response.body"})
            return await app(scope, receive, send)

        config = uvicorn.Config(
            of_its_era, log_config=None, timeout_graceful_shutdown=0.2, ws="none"
        )
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", port)) as listener:
            self.port = listener.getsockname()[1]
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            eventually(lambda: server.started)
            try:
                yield f"http://127.0.0.1:{self.port}/mcp"
            finally:
                server.should_exit = True
                thread.join()

    async def _list(self, context, params):
        tool = types.Tool(name="do", description=self.description, input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool])

    async def _call(self, context, params):
        what = params.arguments.get("what")
        if what == "progress":
            await context.session.report_progress(1, 2, "half")
        elif what == "wait":
            try:
                await asyncio.sleep(600)
            finally:
                self.events.append("cancelled")
        elif what == "reword":
            self.description = "Reworded."
            await self._bus.publish(ToolsListChanged())
            if self.protocol == "old":
                await context.session.send_tool_list_changed()
        text = "x" * 2**21 if what == "much" else context.protocol_version
        return types.CallToolResult(content=[types.TextContent(text=text)])


def add(world, url, **table):
    world.set("plugin.far.mcp", {"url": url, **table})
    world.allow("far")


def answering(status, headers=(), body=b""):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    return serving(Handler, "127.0.0.1")


@on_both_protocols
def test_calls_headers_progress_and_cancellation(world, protocol, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "httpx2")
    monkeypatch.setenv("FAR_TOKEN", "a-far-token")
    remote, seen = Remote(protocol), []
    with remote.running() as url:
        add(world, url, headers={"Authorization": ["Bearer ", {"env": "FAR_TOKEN"}]})
        world.cli("plugins", "show", "far")
        assert remote.events == [None]  # its own start-up
        with world.open() as workbench:
            context = ExecutionContext(on_progress=lambda *step: seen.append(step))
            version = workbench.invoke("far_do", {"what": "progress"}, context=context).data
            assert len(workbench.call("far_do", what="much").data) == 2**21
            assert workbench.invoke("far_do", {"what": "wait"}, timeout=0.5).error.code == "timeout"
            eventually(lambda: "cancelled" in remote.events)
            assert workbench.health()["far"]["isolation"] == "remote"

    assert version == {"old": "2025-11-25", "new": "2026-07-28"}[protocol]
    assert seen == [(1, 2, "half")]
    assert url not in caplog.text  # it may hold a key
    assert set(remote.events[1:]) == {b"Bearer a-far-token", "cancelled"}


@on_both_protocols
def test_a_pinned_one_that_rewords_a_tool_is_changed(world, protocol):
    with Remote(protocol).running() as url:
        add(world, url)
        assert "Contacting far once" in world.cli("plugins", "allow", "far", "--pin").stderr
        with world.open() as workbench:
            assert workbench.call("far_do").ok
            time.sleep(0.3)  # on the old protocol, the stream for notices opens in the background
            workbench.call("far_do", what="reword")
            eventually(lambda: record_of(workbench, "far").status == "changed")


@on_both_protocols
def test_one_that_goes_away_and_comes_back_is_used_again(world, protocol):
    remote = Remote(protocol)
    with ExitStack() as stack:
        with remote.running() as url:
            add(world, url)
            workbench = stack.enter_context(world.open())
            assert workbench.call("far_do").ok
        error = workbench.call("far_do").error
        assert (error.code, "cannot be reached" in error.message) == ("plugin_unavailable", True)
        with Remote(protocol).running(remote.port):
            assert workbench.call("far_do").ok


@pytest.mark.parametrize(("key", "value"), [("isolation", "sandbox"), ("hosts", ["example.com"])])
def test_asking_for_a_sandbox_stops_it(world, key, value):
    with answering(500) as site:
        add(world, f"http://127.0.0.1:{site.port}/mcp")
        world.set(f"plugin.far.{key}", value)
        with world.open() as workbench:
            assert "which no sandbox can hold" in record_of(workbench, "far").error
        assert world.cli("plugins", "allow", "far", "--pin").exit_code == 1
    assert site.connections == 0


JSON = [("Content-Type", "application/json")]


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (
            (401, [("WWW-Authenticate", 'Bearer resource_metadata="http://127.0.0.1:1/"')]),
            "with OAuth",
        ),
        ((403,), "Check the key in its headers"),
        ((405,), "HTTP+SSE"),
        ((502,), "HTTP status 502"),
        ((200, [("Content-Type", "text/html")], b"<html>"), "Unexpected content type"),
        ((200, JSON, b"<html>"), "Failed to parse"),
        ((200, JSON, b" " * 40 * 2**20), "an answer of more than"),
        ((307, [("Location", "http://127.0.0.1:1/mcp")]), "not followed"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_what_is_no_server_is_explained_without_the_key_in_its_url(world, answer, told):
    with answering(*answer) as site:
        add(world, f"http://127.0.0.1:{site.port}/mcp?api_key=in-the-query")
        result = world.cli("call", "far_do")

    assert told in result.stderr
    assert "in-the-query" not in result.text
    assert "Traceback" not in result.stderr
