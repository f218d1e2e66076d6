"""The JSON API, and what guards it."""

import asyncio
import json
import shlex
from contextlib import asynccontextmanager
from types import SimpleNamespace

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.applications import Starlette
from starlette.routing import Mount

from plughost import Application, AsyncWorkbench, Envelope
from plughost.console import console_app
from support.console_server import TOKEN, Client
from support.mcp_servers import over_http


def samples(console):
    families = text_string_to_metric_families(console.get("/metrics").text)
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


def test_a_script_lists_the_operations_and_calls_one(console):
    tools = {tool["name"]: tool for tool in console.get("/api/tools").json()["tools"]}
    permitted = console.get("/api/tools?permitted_only=true").json()["tools"]

    assert tools["add"]["input_schema"]["required"] == ["a"]
    assert tools.keys() - {tool["name"] for tool in permitted} == {"order_concrete"}
    assert "grant" in tools["order_concrete"]["hint"]
    envelope = Envelope.from_dict(console.call("add", a=2**70).json())
    assert envelope.unwrap() == {"sum": 2**70 + 1}
    assert envelope.meta["plugin"] == "site"
    assert console.post("/api/call/list_rooms").json()["data"][0]["name"] == "Office 1"
    assert (
        console.get("/api/find?q=knock down and demolish").json()["matches"][0]["name"]
        == "demolish"
    )


def test_every_failure_is_an_envelope_with_a_fitting_status(console):
    for name, body, status, code in [
        ("ad", b"{}", 404, "unknown_operation"),
        ("add", b'{"a": "x"}', 422, "invalid_arguments"),
        ("add", b'{"a": ', 422, "invalid_arguments"),
        ("add", b"\xff\xfe", 422, "invalid_arguments"),
        ("add", b"[1]", 422, "invalid_arguments"),
        ("add", b'{"a": NaN}', 422, "invalid_arguments"),
        ("add", b'{"a":' + b"[" * 100_000, 413, "input_too_large"),
        ("add?confirm=true", b'{"a": 1}', 422, "invalid_arguments"),
        ("add/more", b"{}", 404, "not_found"),
        ("order_concrete", b'{"tonnes": 1}', 403, "not_permitted"),
        ("inspect_crane", b"{}", 502, "plugin_error"),
    ]:
        response = console.post(f"/api/call/{name}", content=body)
        assert (response.status_code, response.json()["error"]["code"]) == (status, code), name
    assert console.get("/api/call/add").headers["allow"] == "POST"


def test_a_body_saved_with_a_bom_and_crlf_is_read(console):
    body = '\ufeff{\r\n"wall": "Süd"\r\n}\r\n'.encode()

    response = console.post("/api/call/demolish?confirmed=true", content=body)

    assert response.json()["data"] == {"demolished": "Süd"}


def test_a_document_whose_name_is_not_unicode_breaks_no_answer(serve):
    session = SimpleNamespace(name=b"caf\xe9.ifc".decode(errors="surrogateescape"))
    console = serve(app=Application(open_session=lambda path: session))

    assert console.call("add", a=1).json()["meta"]["session"] == "caf\\udce9.ifc"
    assert console.get("/api/info").json()["document"] == session.name


def test_only_confirmed_true_confirms(console, site):
    for query, status in [("", 409), ("?confirmed=false", 409), ("?confirmed=", 422)]:
        assert console.post(f"/api/call/demolish{query}", json={"wall": "a"}).status_code == status
    assert site.demolished == []

    assert console.post("/api/call/demolish?confirmed=true", json={"wall": "a"}).json()["ok"]
    assert site.demolished == [("a", 0)]


def test_a_body_over_the_limit_is_refused_however_it_is_sent(world, serve):
    world.set("limits.input_bytes", 1000)
    console = serve()

    for size in (2000, 100_000):
        body = json.dumps({"wall": "x" * size}).encode()
        for path in ("/api/call/demolish", "/api/chat", "/api/snippets/demolish"):
            for content in (body, iter([body])):
                response = console.post(path, content=content)
                assert response.json()["error"]["code"] == "input_too_large"


def test_everything_but_the_page_and_healthz_needs_the_token(console):
    paths = console.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if method != "parameters"]
    routes += [("post", "/mcp"), ("get", "/openapi.json"), ("get", "/elsewhere")]

    for token in (None, "wrong"):
        with Client(console.url, token) as stranger:
            let_in = [one for one in routes if stranger.request(*one).status_code != 401]
            assert let_in == [("get", "/healthz")]
            assert stranger.get("/api/tools", params={"token": TOKEN}).status_code == 401
            assert stranger.get("/").status_code == 200
            assert stranger.get("/static/js/main.js").status_code == 200
            assert stranger.get("/static/%2e%2e/_app.py").status_code == 404


@pytest.mark.parametrize("path", ["/", "/healthz", "/static/icon.svg", "/api/tools", "/metrics"])
def test_another_host_or_origin_is_refused_even_with_the_token(console, path):
    assert console.get(path, headers={"Host": "rebound.example"}).status_code == 421
    assert console.get(path, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    assert console.get(path, headers={"Origin": console.url}).status_code == 200


def test_the_page_may_load_only_its_own_files(console):
    policy = console.get("/").headers["content-security-policy"]

    sources = {word for rule in policy.split("; ") for word in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "'self'", "'script'"}
    assert console.get("/static/js/main.js").headers["content-type"].startswith("text/javascript")


async def test_there_is_no_console_without_a_token():
    async with AsyncWorkbench.open() as workbench:
        for token in (None, ""):
            with pytest.raises(ValueError, match="needs a token"):
                console_app(workbench, token=token)


def test_the_openapi_document_describes_each_operation(console):
    document = console.get("/openapi.json").json()

    def check(part, value):
        schema = part["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": document["components"]})

    plan, rooms = (
        document["paths"][f"/api/call/{x}"]["post"] for x in ("plan_floor", "list_rooms")
    )
    check(plan["requestBody"], {"rooms": [{"name": "Hall", "area": 9}]})
    with pytest.raises(jsonschema.ValidationError, match="minimum of 0"):
        check(plan["requestBody"], {"rooms": [{"name": "Hall", "area": 0}]})
    check(rooms["responses"]["200"], console.call("list_rooms").json())
    check(rooms["responses"]["default"], console.call("list_rooms", floors=0).json())
    assert "/api/call/order_concrete" not in document["paths"]
    for path, item in document["paths"].items():
        if "get" in item and "parameters" not in item and path != "/api/find":
            assert console.get(path).status_code == 200


def test_calls_over_mcp_and_the_api_are_counted_together(console):
    async def call_over_mcp():
        async with over_http(f"{console.url}/mcp", token=TOKEN) as client:
            return await client.call_tool("add", {"a": 1})

    assert asyncio.run(call_over_mcp()).structured_content == {"sum": 2}
    console.call("add", a=1)
    console.call("add", a=1)
    failed = console.call("inspect_crane").json()["meta"]["correlation_id"]
    for number in range(3):
        console.call(f"guess_{number}")

    metrics = samples(console)
    assert metrics["plughost_calls_total", "add", "ok", "site"] == 3
    assert metrics["plughost_calls_total", "inspect_crane", "plugin_error", "site"] == 1
    assert metrics["plughost_calls_total", "", "", "unknown_operation"] == 3
    assert metrics["plughost_call_duration_seconds_count", "add", "site"] == 3
    assert "guess" not in str(metrics)

    health = console.get("/api/health").json()
    assert (health["plugins"]["site"]["calls"], health["plugins"]["site"]["failures"]) == (4, 1)
    assert sum(health["activity"]["plugins"]["site"]["calls"]) == 4
    [error] = console.get("/api/errors", params={"q": failed}).json()["errors"]
    assert "the cable snapped" in error["msg"]


def test_the_audit_trail_comes_newest_first_and_survives_a_damaged_line(world, console):
    console.call("demolish", wall="a")
    with (world.home / "audit.jsonl").open("a") as audit:
        audit.write('{"event": "cal\n')
    console.post("/api/call/demolish?confirmed=true", json={"wall": "a"})

    entries = console.get("/api/audit?limit=2").json()["entries"]

    assert [entry["event"] for entry in entries] == ["call", "refusal"]
    assert console.get("/api/audit?limit=0").json()["meta"]["fields"].keys() == {"limit"}


def test_the_copied_code_makes_the_same_call(world, serve):
    world.plugin(
        "echo",
        """
        @tool(confirm=True)
        def echo(text: str, more: dict) -> dict:
            return {"text": text, "more": more, "document": api.core.session.name}
        @tool()
        def echo_plain(text: str) -> str:
            return text
        """,
    )
    (document := world.cwd / "it's a plan.txt").touch()
    console = serve(document)
    text = 'it\'s "$(echo no)" `no` \\ é\n\x1b[2J\u202e'
    arguments = {"text": text, "more": {"class": None, "on": True}}

    for name, sent, expected in [
        ("echo", arguments, arguments | {"document": document.name}),
        ("echo_plain", {"text": text}, text),
    ]:
        code = console.post(f"/api/snippets/{name}", json=sent).json()
        assert code["command"].isprintable()
        assert world.cli(*shlex.split(code["command"])[1:], "--json").json["data"] == expected
        assert world.python(code["python"]).stdout == f"{expected}\n"


def test_an_application_mounts_the_console_under_its_own_name(serve, tmp_path):
    def mounted(console):
        @asynccontextmanager
        async def lifespan(app):
            async with console.router.lifespan_context(console):
                yield

        return Starlette(routes=[Mount("/admin", console)], lifespan=lifespan)

    server = serve(app=Application("acme-cad", version="7.1"), home=tmp_path / "a", wrap=mounted)

    with Client(f"{server.url}/admin") as console, Client(console.url, None) as stranger:
        assert stranger.get("/api/tools").status_code == 401
        assert "<title>acme-cad</title>" in stranger.get("/").text
        assert console.call("add", a=1).json()["ok"]
        assert samples(console)["acme_cad_calls_total", "add", "ok", "site"] == 1
        assert console.get("/openapi.json").json()["servers"] == [{"url": "/admin"}]
        for path in ("/", "/metrics", "/openapi.json", "/api/info", "/api/plugins"):
            assert "plughost" not in console.get(path).text
        code = console.post("/api/snippets/add", json={"a": 1}).json()
    assert code["command"].startswith("acme-cad call add")
    assert "app=Application('acme-cad')" in code["python"]
