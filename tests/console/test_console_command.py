"""`plughost serve`, as a process."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from urllib.parse import unquote

import pytest

from plughost._http.listening import bind
from support.console_server import Client
from support.model_server import Call
from support.world import eventually

DOORS = """
@tool(confirm=True)
def doors_unlock() -> str:
    note("unlocked")
    return api.core.session.name
"""
FEED = """
@tool(read_only=True)
def feed_flood():
    try:
        while True:
            yield "x" * 1_000_000
    finally:
        note("flood closed")

@tool(read_only=True)
async def feed_silence():
    try:
        yield "Hello"
        await asyncio.Event().wait()
    finally:
        note("silence closed")
"""
CLEANING_UP = "def shutdown(api): note('shutdown')"


@contextmanager
def serving(world, *options, **variables):
    """The process, and a client made from the link that it printed."""
    with subprocess.Popen(
        world.command("serve", "--port", 0, *options),
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        try:
            link = process.stdout.readline().strip()
            assert link, process.stderr.read()
            url, token = link.split("/#token=")
            with Client(url, unquote(token)) as client:
                yield process, client
        finally:
            process.kill()


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_open_streams_do_not_keep_the_server_from_stopping(world, isolation):
    world.plugin("feed", FEED, top="import asyncio", isolation=isolation)
    world.set("limits.timeout", 600)

    with (
        serving(world) as (process, console),
        console.stream("POST", "/api/call/feed_flood?stream=true"),
        console.stream("POST", "/api/call/feed_silence?stream=true") as silent,
    ):
        process.terminate()
        first, last = map(json.loads, silent.iter_lines())
        out, log = process.communicate(timeout=120)

    assert (first["data"], last["error"]["code"]) == ("Hello", "plugin_unavailable")
    assert (process.returncode, out) == (0, "")
    assert "Traceback" not in log
    assert {"flood closed", "silence closed"} <= set(world.journal())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_link_opens_the_console_and_a_signal_ends_it_cleanly(world, model, stop):
    world.plugin("doors", DOORS, top=CLEANING_UP)
    (world.cwd / "tower.ifc").touch()
    model.script([Call("doors_unlock")])

    with serving(world, "--open", "tower.ifc") as (process, console):
        assert console.url.startswith("http://127.0.0.1:")
        assert console.post("/api/call/doors_unlock?confirmed=true").json()["data"] == "tower.ifc"
        with console.chatting("Unlock the doors") as answer:
            answer.until("approval")
            process.send_signal(stop)
            answer.until("stopped")
        out, log = process.communicate(timeout=120)

    assert (process.returncode, out) == (0, "")
    assert log.splitlines() == [
        "The plughost console is running. Open this link; press Ctrl-C to stop."
    ]
    assert world.journal()[-2:] == ["unlocked", "shutdown"]
    assert world.journal().count("unlocked") == 1


def test_with_a_chosen_token_and_reload_a_plugin_appears_once_allowed(world):
    world.plugin("doors", DOORS, allow=False)

    with serving(world, "--reload", PLUGHOST_TOKEN="a+b/c#d") as (_, console):
        assert console.headers["authorization"] == "Bearer a+b/c#d"
        assert console.get("/api/tools").json() == {"tools": []}
        assert console.get("/api/plugins").json()["plugins"][0]["status"] == "disabled"
        assert world.journal() == []
        before = console.get("/api/info").json()["revision"]

        world.allow("doors")

        eventually(lambda: console.get("/api/tools").json()["tools"], seconds=120)
        assert console.get("/api/info").json()["revision"] > before


def test_a_port_in_use_or_a_missing_document_is_explained(world):
    with bind("127.0.0.1", 0) as taken:
        busy = world.cli("serve", "--port", taken.getsockname()[1])
    missing = world.cli("serve", "--port", 0, "--open", "absent.ifc")

    assert (busy.exit_code, missing.exit_code) == (1, 1)
    assert "already in use" in busy.stderr
    assert "no such file" in missing.stderr
    assert "Traceback" not in busy.text + missing.text
