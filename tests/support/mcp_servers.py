"""Real `plughost mcp` processes, and the SDK's client connected to them."""

import asyncio
import os
import re
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from support.world import eventually

MODERN, LEGACY = "2026-07-28", "2025-11-25"
TOKEN = "a-token-for-these-tests"


def environment(world, **more):
    return os.environ | {"PLUGHOST_HOME": str(world.home), "PYTHONPATH": str(world.site), **more}


@dataclass
class HttpServer:
    process: subprocess.Popen
    log_file: Path

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def url(self):
        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"(http://\S+/mcp)\n", self.log)

        return eventually(announced, seconds=120)[1]

    @property
    def port(self):
        return httpx2.URL(self.url).port


@contextmanager
def http_server(world, *options, token=TOKEN, command=None):
    command = command or world.command("mcp", "--http", "--port", 0, *options)
    with tempfile.NamedTemporaryFile(dir=world.root, suffix=".log") as log:
        env = environment(world, PLUGHOST_TOKEN=token)
        process = subprocess.Popen(command, env=env, cwd=world.cwd, stdout=log, stderr=log)
        try:
            yield HttpServer(process, Path(log.name))
        finally:
            process.kill()
            process.wait()


@asynccontextmanager
async def over_http(url, protocol=MODERN, token=TOKEN, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        _client(streamable_http_client(url, http_client=http), protocol, options) as client,
    ):
        yield client


@asynccontextmanager
async def over_stdio(world, *arguments, protocol=MODERN, server=None, **options):
    """`server` is an entry of a desktop client's configuration. Stderr goes to stdio.log."""
    command, *words = world.command("mcp", *arguments)
    server = server or {"command": command, "args": words, "env": environment(world)}
    parameters = StdioServerParameters(**server, cwd=world.home)
    with (world.root / "stdio.log").open("a") as log:
        async with _client(stdio_client(parameters, log), protocol, options) as client:
            yield client


def _client(transport, protocol, options):
    # Naming a modern version skips the probe, whose short timeout a loaded machine could miss.
    mode = "legacy" if protocol == LEGACY else protocol
    return Client(transport, mode=mode, cache=None, **options)


@asynccontextmanager
async def held(connection):
    """For a shared fixture: a client must be entered and left by one task."""
    entered, released = asyncio.Future(), asyncio.Event()

    async def hold():
        async with connection as client:
            entered.set_result(client)
            await released.wait()

    holder = asyncio.create_task(hold())
    await asyncio.wait([entered, holder], return_when=asyncio.FIRST_COMPLETED)
    try:
        yield entered.result() if entered.done() else holder.result()
    finally:
        released.set()
        await holder


class User:
    """Whoever answers the client's questions."""

    def __init__(self, answer="accept"):
        self.answer = answer
        self.asked = []

    async def __call__(self, context, params):
        self.asked.append(params.message)
        return types.ElicitResult(action=self.answer)


async def soon(condition):
    return await asyncio.to_thread(eventually, condition, 60)


async def tool_names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


def error_of(result):
    assert result.is_error, result
    return result.meta["plughost/envelope"]["error"]


def message(method, id=1, **params):
    """A request of protocol 2026-07-28, from a client that can ask its user."""
    params["_meta"] = {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    }
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def headers_for(name):
    return {
        "Authorization": f"Bearer {TOKEN}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
        "MCP-Protocol-Version": MODERN,
        "Mcp-Method": "tools/call",
        "Mcp-Name": name,
    }


def post_call(url, name, arguments=None, *, headers=None, **params):
    """One `tools/call` without the SDK. A header given as None is left out."""
    headers = {k: v for k, v in (headers_for(name) | (headers or {})).items() if v is not None}
    body = message("tools/call", name=name, arguments=arguments or {}, **params)
    return httpx2.post(url, json=body, headers=headers, timeout=120, trust_env=False)
