"""What is really on the pipes."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support.mcp_servers import environment, message
from support.mcp_shop import install_shop
from support.world import eventually

EMBEDDED = """
import asyncio
from plughost import AsyncWorkbench
from plughost.mcp import serve_stdio

asyncio.run(serve_stdio(AsyncWorkbench.open()))
"""


@contextmanager
def piped(world, command=None):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = command or world.command("mcp")
    with subprocess.Popen(command, env=environment(world), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def call(tool, id=1, **arguments):
    return json.dumps(message("tools/call", id, name=tool, arguments=arguments))


def send(process, text):
    process.stdin.write(text.encode() + b"\n")
    process.stdin.flush()


@pytest.mark.parametrize("how", ["in process", "isolated", "embedded"])
def test_a_plugin_can_neither_write_to_the_protocol_nor_read_it(world, how):
    install_shop(world)
    if how == "isolated":
        world.set("plugin.shop.isolation", "process")
    embedded = [sys.executable, "-c", EMBEDDED]

    with piped(world, embedded if how == "embedded" else None) as process:
        send(process, call("shop_noise"))
        reply = json.loads(process.stdout.readline())
        rest, log = process.communicate(timeout=60)

    assert reply["result"]["structuredContent"] == {"result": ""}
    assert (rest, process.returncode) == (b"", 0)
    for kind in ("python", "buffered", "C", "child")[:: 3 if how == "isolated" else 1]:
        assert f"{kind} noise at import" in log.decode()
        assert f"{kind} noise in a call" in log.decode()
    assert world.journal()[-1] == "shut down"


def test_requests_piped_from_a_file_are_all_answered(shop):
    lines = [call("shop_sell", 1, name="thé", seconds=0.1), "", call("shop_item", 2, name="thé")]
    text = "\ufeff" + "\r\n".join(lines).replace(r"\u00e9", "é")

    with piped(shop) as process:
        output, _ = process.communicate(text.encode(), timeout=120)

    replies = {reply["id"]: reply["result"] for reply in map(json.loads, output.splitlines())}
    assert not replies[1]["isError"]
    assert replies[2]["structuredContent"]["name"] == "thé"


def test_a_broken_line_does_not_end_the_session(shop):
    with piped(shop) as process:
        process.stdin.write(b'\xff\xfe not JSON\n{"jsonrpc": "2.0", "id": 7}\n')
        send(process, call("shop_item", 8, name="tea"))
        replies = map(json.loads, process.stdout)

        assert next(reply for reply in replies if reply["id"] == 8)["result"]["isError"] is False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_server_though_its_input_is_open(world, number):
    install_shop(world)
    with piped(world) as process:
        send(process, call("shop_sell", name="tea", seconds=100))
        eventually(lambda: "selling tea" in world.journal(), seconds=120)

        process.send_signal(number)

        assert process.wait(60) == 0
        assert b"Traceback" not in process.stderr.read()
    assert world.journal()[-2:] == ["put back tea", "shut down"]


def test_a_client_that_dies_during_a_call_leaves_no_server_behind(world):
    install_shop(world)
    with piped(world) as process:
        send(process, call("shop_sell", name="tea", seconds=100))
        eventually(lambda: "selling tea" in world.journal(), seconds=120)

        process.stdout.close()
        process.stdin.close()

        assert process.wait(60) == 0
        assert b"Traceback" not in process.stderr.read()
    assert world.journal()[-1] == "shut down"


def test_the_log_says_why_there_are_no_tools(world):
    world.plugin("broken", "raise RuntimeError('no licence')")

    result = world.cli("mcp")

    assert (result.exit_code, result.stdout) == (0, "")
    assert "no licence" in result.stderr
    assert "plughost plugins list" in result.stderr
