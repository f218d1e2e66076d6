"""Files and generators, with the SDK's client, on each transport and protocol, and by search."""

import asyncio
import base64
import io
import json
import subprocess
import time
import uuid

import httpx2
import jsonschema
import pytest
import pytest_asyncio
from PIL import Image

from plughost import File
from support.mcp_gallery import INPUT_BYTES, picture, told, world_with_gallery
from support.mcp_servers import (
    LEGACY,
    MODERN,
    User,
    environment,
    error_of,
    headers_for,
    held,
    http_server,
    message,
    over_http,
    over_stdio,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")

WAYS = [
    *((transport, protocol) for transport in ("stdio", "http") for protocol in (MODERN, LEGACY)),
    ("search", MODERN),
]
PHOTO = picture("photo.png")
SENT, TOLD = PHOTO.to_dict(), told(PHOTO)
LOGO = File(b"the default logo", name="logo.txt")


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    return world_with_gallery(tmp_path_factory.mktemp("gallery"))


@pytest.fixture(scope="module")
def server(gallery):
    with http_server(gallery) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="module", params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client(way, gallery, server):
    transport, protocol = way
    options = {"protocol": protocol, "elicitation_callback": User()}
    flags = ["--search"] if transport == "search" else []
    is_http = transport == "http"
    connection = (
        over_http(server.url, **options) if is_http else over_stdio(gallery, *flags, **options)
    )
    async with held(connection) as client:
        yield client


@pytest.fixture
def call(client, way):
    async def call(tool, progress=None, /, **arguments):
        if way[0] != "search":  # the client checks the output schema
            return await client.call_tool(tool, arguments, progress_callback=progress)
        inner = {"name": tool, "arguments": arguments}
        result = await client.call_tool("call_tool", inner, progress_callback=progress)
        found = await client.call_tool("find_tools", {"query": tool, "limit": 25})
        [listed] = [one for one in found.structured_content["tools"] if one["name"] == tool]
        if not result.is_error:
            jsonschema.validate(result.structured_content, listed.get("outputSchema", {}))
        return result

    return call


def content_of(block):
    source = getattr(block, "resource", block)
    if hasattr(source, "text"):
        return "text", source.mime_type, source.text.encode()
    kind, content = ("blob", source.blob) if hasattr(source, "blob") else (block.type, source.data)
    return kind, source.mime_type, base64.b64decode(content)


async def test_a_sandboxed_plugin_makes_an_image_from_the_clients_file(call):
    result = await call("thumbnail", photo=SENT)

    text, image = result.content
    kind, media_type, data = content_of(image)
    assert (kind, media_type, Image.open(io.BytesIO(data)).size) == ("image", "image/png", (8, 6))
    described = {"name": "small.png", "media_type": "image/png", "size": len(data)}
    assert result.structured_content == json.loads(text.text) == described


async def test_each_file_becomes_the_content_that_fits_it(call):
    expected = [
        (picture("a.jpg"), "image", "image/jpeg"),
        (File(picture("a.webp").data, name="wrong.png"), "image", "image/webp"),
        (File(PHOTO.data[:-20], name="cut.png"), "blob", "application/octet-stream"),
        (picture("wide.png", (8001, 1)), "blob", "image/png"),
        (picture("moving.gif", frames=2), "blob", "image/gif"),
        (picture("a.tiff"), "blob", "image/tiff"),
        (File(b"<svg/>", name="a.svg"), "text", "image/svg+xml"),
        (File("\ufeffé,1\r\n".encode(), name="../a b#?.csv"), "text", "text/csv"),
        (File(b"\xe9", name="latin.txt"), "blob", "text/plain"),
        (File(b"RIFF", name="a.wav"), "audio", "audio/wav"),
        (File(b"%PDF", name="a.pdf"), "blob", "application/pdf"),
        (File(b""), "blob", "application/octet-stream"),
        (File(b""), "blob", "application/octet-stream"),
    ]
    result = await call("echo", files=[file.to_dict() for file, *_ in expected])

    blocks = result.content[1:]
    assert [*map(content_of, blocks)] == [(*rest, file.data) for file, *rest in expected]
    assert result.structured_content == {"result": [told(file) for file, *_ in expected]}
    uris = [block.resource.uri for block in blocks if block.type == "resource"]
    assert len(set(uris)) == len(uris)
    assert blocks[7].resource.uri.endswith("/7/a%20b%23_.csv")


@pytest.mark.parametrize(
    ("tool", "arguments", "expected", "count"),
    [
        ("either", {"file": SENT, "real": True}, {"result": TOLD}, 1),
        ("untyped", {"file": SENT}, {"found": [1, TOLD]}, 1),
        ("copies", {"file": SENT, "count": 2}, {"result": [TOLD, TOLD]}, 2),
        ("copies", {"file": SENT, "count": 0}, {"result": []}, 0),
        (
            "bind",
            {"scan": SENT},
            {
                "scan": TOLD,
                "logo": told(LOGO),
                "more": [{"scan": None, "logo": told(LOGO), "more": []}],
            },
            3,
        ),
    ],
    ids=["union", "untyped", "generator", "empty generator", "recursive"],
)
async def test_a_file_is_described_wherever_it_stands(call, tool, arguments, expected, count):
    result = await call(tool, **arguments)

    assert result.structured_content == json.loads(result.content[0].text) == expected
    assert len(result.content) == 1 + count
    assert "base64" not in json.dumps(result.meta)


async def test_what_only_has_the_shape_of_a_file_stays_data(call):
    result = await call("either", file=SENT, real=False)

    assert (result.structured_content, len(result.content)) == ({"result": SENT}, 1)


async def test_a_failure_carries_its_files_too(call):
    result = await call("reject", file=SENT)

    assert error_of(result)["code"] == "blurred"
    assert result.meta["plughost/envelope"]["data"] == {"marked": TOLD}
    assert json.loads(result.content[0].text.partition("Data: ")[2]) == {"marked": TOLD}
    assert content_of(result.content[1]) == ("image", "image/png", PHOTO.data)


async def test_no_schema_holds_the_content_of_a_default(client, way):
    if way[0] == "search":
        listed = await client.call_tool("find_tools", {"query": "bind"})
    else:
        listed = await client.list_tools()

    assert "logo.txt" in listed.model_dump_json()
    assert LOGO.to_dict()["base64"] not in listed.model_dump_json()


async def test_a_path_is_never_opened(call, tmp_path):
    path = str(PHOTO.save(tmp_path))
    for given in (path, f"@{path}", {"name": path}, {"base64": "not base64!"}):
        assert error_of(await call("thumbnail", photo=given))["code"] == "invalid_arguments"


async def test_the_user_is_asked_about_a_file_by_name_type_and_size(call, client, way):
    if way == ("http", LEGACY):
        pytest.skip("It cannot be asked.")
    wrapped = {"name": "a\n.png", "base64": base64.encodebytes(PHOTO.data).decode()}

    result = await call("publish", title="Spring", files=[wrapped])

    shown = json.dumps([TOLD | {"name": "a\n.png"}])
    assert client.elicitation_callback.asked == [
        f'Allow publish to run?\ntitle: "Spring"\nfiles: {shown}'
    ]
    assert result.structured_content == {"result": len(PHOTO.data)}


def of_size(size):
    """Arguments for `thumbnail` whose JSON has exactly this size."""
    padded = File(PHOTO.data.ljust((size - 100) // 4 * 3, b"\0")).to_dict()["base64"]
    rest = size - len('{"photo":{"name":"","base64":""}}') - len(padded)
    return {"photo": {"name": "x" * rest, "base64": padded}}


async def test_a_file_may_fill_the_limit_on_input(call):
    assert not (await call("thumbnail", **of_size(INPUT_BYTES))).is_error
    error = error_of(await call("thumbnail", **of_size(INPUT_BYTES + 1)))
    assert (error["code"], "limits.input_bytes" in error["hint"]) == ("input_too_large", True)


async def test_a_client_may_escape_the_signs_in_base64(server):
    photo = picture("noise.png", (700, 700)).to_dict()
    body = json.dumps(message("tools/call", name="thumbnail", arguments={"photo": photo}))
    escaped = body.replace("+", "\\u002B").replace("/", "\\/")
    assert len(body) < INPUT_BYTES < len(escaped) - 100_000

    answer = httpx2.post(server.url, content=escaped, headers=headers_for("thumbnail"), timeout=60)

    assert answer.json()["result"]["content"][1]["type"] == "image"


async def test_a_protocol_without_audio_content_gets_a_resource(server):
    params = {"name": "echo", "arguments": {"files": [File(b"RIFF", name="a.wav").to_dict()]}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = headers_for("echo") | {"MCP-Protocol-Version": "2024-11-05"}

    answer = httpx2.post(server.url, json=body, headers=headers, timeout=60)

    block = json.loads(answer.text.partition("data: ")[2])["result"]["content"][1]
    assert block["resource"]["mimeType"] == "audio/wav"


async def test_a_generator_reports_its_count_at_a_modest_rate(call):
    seen, start = [], time.monotonic()

    async def on_progress(progress, total, message):
        seen.append(progress)

    result = await call("ticks", on_progress, count=200)

    assert result.structured_content == {"result": [*range(200)]}
    assert seen == sorted(set(seen))
    assert 1 < len(seen) <= 12 + 10 * (time.monotonic() - start)


async def running_is(call, name, expected):
    async with asyncio.timeout(30):
        while (await call("is_running", name=name)).structured_content["result"] is not expected:
            await asyncio.sleep(0.02)


async def test_cancelling_closes_a_generator(call, way):
    if way == ("http", LEGACY):
        pytest.skip("Its cancellation names a request by session, and the server keeps none.")
    name = uuid.uuid4().hex
    counting = asyncio.create_task(call("ticks", count=10**6, name=name))
    await running_is(call, name, True)

    counting.cancel()

    await running_is(call, name, False)


@pytest.mark.parametrize("protocol", [MODERN, LEGACY])
async def test_closing_the_connection_closes_a_generator(server, protocol):
    name = uuid.uuid4().hex
    body = message("tools/call", name="ticks", arguments={"count": 10**6, "name": name})
    if protocol == LEGACY:
        del body["params"]["_meta"]
    headers = headers_for("ticks") | {"MCP-Protocol-Version": protocol}

    async with over_http(server.url) as watcher, httpx2.AsyncClient(timeout=60) as http:

        def call(tool, **arguments):
            return watcher.call_tool(tool, arguments)

        counting = asyncio.create_task(http.post(server.url, json=body, headers=headers))
        await running_is(call, name, True)
        counting.cancel()
        await running_is(call, name, False)


async def test_the_end_of_standard_input_closes_a_generator(tmp_path):
    world = world_with_gallery(tmp_path, "process")
    request = message("tools/call", name="ticks", arguments={"count": 10**6, "name": "left"})

    subprocess.run(
        world.command("mcp"),
        input=f"{json.dumps(request)}\n".encode(),
        env=environment(world),
        cwd=world.cwd,
        capture_output=True,
        timeout=120,
        check=True,
    )

    assert "closed left" in world.journal()
