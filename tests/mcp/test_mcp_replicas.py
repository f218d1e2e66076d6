"""Two replicas behind a real nginx, configured as docs/how-to/serve-mcp.md says."""

import itertools
import os
import re
import shutil
import socket
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest

from support.mcp_servers import User, headers_for, http_server, message, over_http, post_call
from support.mcp_shop import install_shop
from support.world import REPOSITORY, eventually

NGINX = shutil.which("nginx", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
CALLERS = 6

pytestmark = pytest.mark.skipif(NGINX is None, reason="nginx is not installed")


@pytest.fixture
def replicas(world):
    install_shop(world)
    with http_server(world) as first, http_server(world) as second:
        yield first, second


@contextmanager
def balancer(world, replicas, retry=""):
    manual = (REPOSITORY / "docs/how-to/serve-mcp.md").read_text(encoding="utf-8")
    site = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    site = site.replace("error timeout", f"error timeout {retry}")
    ports = {":8801": replicas[0].port, ":8802": replicas[1].port}
    with socket.create_server(("127.0.0.1", 0)) as free:
        ports[":8800"] = port = free.getsockname()[1]
    site = re.sub(r":880\d", lambda found: f":{ports[found[0]]}", site)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    config = world.root / "nginx.conf"
    config.write_text(
        "daemon off; master_process off; pid nginx.pid; events {}"
        f"http {{ access_log off; {folders} {site} }}"
    )
    with subprocess.Popen([NGINX, "-p", world.root, "-c", config, "-e", "stderr"]) as nginx:
        try:
            eventually((world.root / "nginx.pid").exists)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            nginx.terminate()


def sales_around(url, stop):
    """Which process answered each call, or None, while `stop` is called in the midst of them."""
    sales, numbers, finished = {}, itertools.count(), threading.Event()

    def keep_calling():
        with httpx2.Client(headers=headers_for("shop_sell"), timeout=120, trust_env=False) as http:
            while not finished.is_set():
                arguments = {"name": str(next(numbers)), "seconds": 0.02}
                body = message("tools/call", name="shop_sell", arguments=arguments)
                try:
                    reply = http.post(url, json=body).raise_for_status().json()
                    sales[arguments["name"]] = reply["result"]["structuredContent"]["result"]
                except httpx2.HTTPError:
                    sales[arguments["name"]] = None

    with ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(keep_calling) for _ in range(CALLERS)]
        try:
            eventually(lambda: len(sales) >= 100, seconds=120)
            stop()
            before = len(sales)
            eventually(lambda: len(sales) >= before + 100, seconds=120)
        finally:
            finished.set()
    for caller in callers:
        caller.result()
    return sales


def runs(world):
    return Counter(line.split()[1] for line in world.journal() if line.startswith("selling"))


@pytest.mark.parametrize("retry", ["", "non_idempotent"])
def test_a_replica_that_is_stopped_under_load_answers_what_it_began(world, replicas, retry):
    stopped = replicas[0].process

    def stop():
        stopped.terminate()
        assert stopped.wait(120) == 0

    with balancer(world, replicas, retry) as url:
        sales = sales_around(url, stop)

    answered = [name for name, process in sales.items() if process]
    assert runs(world) == Counter(answered)
    assert {sales[name] for name in answered} == {replica.process.pid for replica in replicas}
    assert len(sales) - len(answered) <= (0 if retry else CALLERS)
    assert "Traceback" not in replicas[0].log


def test_a_replica_that_dies_loses_only_its_own_calls_and_none_runs_twice(world, replicas):
    with balancer(world, replicas) as url:
        sales = sales_around(url, replicas[0].process.kill)

    assert set(runs(world).values()) == {1}
    assert [*sales.values()].count(None) <= 2 * CALLERS
    assert set([*sales.values()][-20:]) == {replicas[1].process.pid}


async def test_one_replica_asks_and_the_other_runs_but_only_once(world, replicas):
    first, second = (replica.url for replica in replicas)
    call = ("shop_delete", {"name": "tea"})
    state = post_call(first, *call).json()["result"]["requestState"]
    yes = {"requestState": state, "inputResponses": {"confirm": {"action": "accept"}}}

    assert post_call(second, *call, **yes).json()["result"]["resultType"] == "complete"
    assert post_call(first, *call, **yes).json()["result"]["resultType"] == "input_required"
    assert world.journal().count("deleted tea") == 1

    with balancer(world, replicas) as url:
        async with over_http(url, elicitation_callback=User()) as client:
            assert not (await client.call_tool("shop_delete", {"name": "jam"})).is_error
        assert post_call(url, *call, headers={"Authorization": None}).status_code == 401
        assert post_call(url, *call, headers={"Host": "other.example"}).status_code == 421
