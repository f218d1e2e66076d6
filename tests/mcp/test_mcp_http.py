import http.client
import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from support.mcp_servers import (
    LEGACY,
    TOKEN,
    headers_for,
    http_server,
    message,
    over_http,
    post_call,
)
from support.mcp_shop import install_shop
from support.world import eventually

ITEM = ("shop_item", {"name": "tea"})


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Authorization", f"bearer {TOKEN}", 200),
        ("Authorization", None, 401),
        ("Authorization", "Bearer", 401),
        ("Authorization", f"Bearer {TOKEN[:-1]}", 401),
        ("Authorization", f"Basic {TOKEN}", 401),
        ("Authorization", "Bearer é".encode(), 401),
        ("Host", "LOCALHOST:{port}", 200),
        ("Host", "[::1]:{port}", 200),
        ("Host", "elsewhere.example:{port}", 421),
        ("Host", "localhost.elsewhere.example", 421),
        ("Host", "localhost:{port}@elsewhere.example", 421),
        ("Origin", "http://127.0.0.1:{port}", 200),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Origin", "https://elsewhere.example", 403),
        ("Origin", "null", 403),
    ],
)
def test_a_request_needs_the_token_and_the_servers_own_address(server, header, value, status):
    value = value.format(port=server.port) if isinstance(value, str) else value

    response = post_call(server.url, *ITEM, headers={header: value})

    assert response.status_code == status
    assert status == 200 or response.json()["error"]["hint"]
    assert ("www-authenticate" in response.headers) is (status == 401)


def test_a_body_declared_too_large_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", "/mcp", headers=headers_for("x") | {"Content-Length": str(10**12)})

    response = connection.getresponse()

    assert response.status == 413
    assert json.load(response)["error"]["code"] == "input_too_large"
    connection.close()


@pytest.mark.parametrize(("padding", "status"), [(1, 200), (300, 413)])
def test_a_body_of_undeclared_length_is_counted(server, padding, status):
    body = json.dumps(message("tools/call", name=ITEM[0], arguments=ITEM[1])).encode()
    chunks = iter([body, *[b" " * 1000] * padding])

    response = httpx2.post(server.url, content=chunks, headers=headers_for(ITEM[0]), timeout=60)

    assert response.status_code == status


@pytest.mark.parametrize("protocol", ["2026-07-28", LEGACY])
@pytest.mark.parametrize("value", ["NaN", "1e999", r'"\ud800"', "[" * 5000 + "]" * 5000, "{"])
def test_json_that_python_would_choke_on_is_refused(server, protocol, value):
    request = message("tools/call", name="shop_echo", arguments={"value": "HERE"})
    if protocol == LEGACY:
        del request["params"]["_meta"]
    headers = headers_for("shop_echo") | {"MCP-Protocol-Version": protocol}
    body = json.dumps(request).replace('"HERE"', value)

    response = httpx2.post(server.url, content=body, headers=headers, timeout=60)

    assert response.status_code == 400 or "invalid_arguments" in response.text


def test_a_chosen_token_is_never_shown(server):
    assert post_call(server.url, *ITEM).status_code == 200
    assert TOKEN not in server.log


def test_without_a_chosen_token_a_random_one_is_shown(shop):
    with http_server(shop, "--allow-host", "tools.example:443", token="") as server:
        url = server.url
        token = re.search(r"Bearer token: (\S{40,})", server.log)[1]
        headers = {"Authorization": f"Bearer {token}", "Host": "tools.example"}

        assert post_call(url, *ITEM).status_code == 401
        assert post_call(url, *ITEM, headers=headers).status_code == 200


def test_no_auth_lifts_the_token_and_nothing_else(shop):
    with http_server(shop, "--no-auth") as server:
        assert post_call(server.url, *ITEM, headers={"Authorization": None}).status_code == 200
        assert post_call(server.url, *ITEM, headers={"Host": "other.example"}).status_code == 421


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--http", "--no-auth", "--host", "0.0.0.0", "--print-config"], "loopback"),
        (["--port", "9000"], "--http"),
        (["--client", "codex"], "--print-config"),
        (["--print-config", "--client", "claude-desktop", "--http"], "Leave"),
        (["--http", "--port", "70000"], "65535"),
        (["--http", "--port", "0", "--print-config"], "fixed"),
    ],
)
def test_options_that_make_no_sense_are_wrong_usage(world, options, said):
    result = world.cli("mcp", *options)

    assert result.exit_code == 2
    assert said in result.stderr


def test_a_port_that_is_taken_is_explained(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = world.cli("mcp", "--http", "--port", taken.getsockname()[1])

    assert result.exit_code == 1
    assert "already in use" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_token_that_no_header_can_carry_is_refused_unseen(world):
    result = world.cli("mcp", "--http", "--port", 0, env={"PLUGHOST_TOKEN": "mot de passé"})

    assert result.exit_code == 1
    assert "PLUGHOST_TOKEN" in result.stderr
    assert "passé" not in result.text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_lets_calls_finish_and_plugins_shut_down(world, number):
    install_shop(world)
    older = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    older["params"] = {"name": "shop_sell", "arguments": {"name": "tea", "seconds": 2}}
    headers = headers_for("shop_sell") | {"MCP-Protocol-Version": LEGACY}

    with http_server(world) as server, ThreadPoolExecutor() as pool:
        async with over_http(server.url) as client, client.listen(tools_list_changed=True) as news:
            call = pool.submit(httpx2.post, server.url, json=older, headers=headers, timeout=60)
            eventually(lambda: "selling tea" in world.journal(), seconds=60)

            server.process.send_signal(number)

            assert [event async for event in news] == []
        assert f'"result":{server.process.pid}' in call.result().text
        assert server.process.wait(60) == 0
        assert world.journal()[-1] == "shut down"
        assert "Traceback" not in server.log
