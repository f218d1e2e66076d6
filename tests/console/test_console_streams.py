"""Streams and files over the HTTP API."""

import json
import shlex
import time

import jsonschema
import pytest
from starlette.middleware.gzip import GZipMiddleware

from plughost import Envelope, File
from support.console_server import Client
from support.console_studio import picture
from support.model_server import Call
from support.world import eventually


def streaming(console, name, query="", **arguments):
    return console.stream("POST", f"/api/call/{name}?stream=true{query}", json=arguments)


def test_lines_come_at_once_even_through_compression_and_a_failure_is_the_last(serve, studio):
    console = serve(sources=[studio.source], wrap=lambda app: GZipMiddleware(app, minimum_size=1))

    with streaming(console, "film", tears=True) as response:
        lines = map(json.loads, response.iter_lines())
        first = next(lines)
        studio.may_go_on.set()
        second, last = lines

    assert (response.status_code, response.headers["content-type"]) == (200, "application/x-ndjson")
    assert response.headers["x-accel-buffering"] == "no"
    assert (first["meta"]["item"], first["meta"]["files"]) == (0, [["image"]])
    assert File.from_dict(second["data"]["image"]) == picture()
    assert last["error"]["code"] == "torn"


def test_an_ordinary_operation_is_one_line_and_an_empty_stream_none(atelier):
    [line] = atelier.post("/api/call/send?stream=true").iter_lines()
    assert Envelope.from_dict(json.loads(line)).data == "Sent"

    empty = atelier.post("/api/call/film?stream=true", json={"frames": 0})
    assert (empty.status_code, empty.text) == (200, "")


def test_a_stream_is_refused_as_a_plain_call_is(world, serve, studio):
    world.set("limits.input_bytes", 1000)
    console = serve(sources=[studio.source])

    def refusal(name, client=console, **request):
        answer = client.post(f"/api/call/{name}?stream=true", **request)
        return answer.status_code, answer.json()["error"]["code"]

    with Client(console.url, token=None) as stranger:
        assert refusal("endless", stranger) == (401, "unauthorized")
    assert refusal("endless", headers={"Origin": "http://localhost:1"}) == (403, "wrong_origin")
    assert refusal("listen") == (409, "needs_confirmation")
    assert refusal("nothing") == (404, "unknown_operation")
    assert refusal("endless", json={"width": "wide"}) == (422, "invalid_arguments")
    assert refusal("endless", json={"width": "1" * 1000}) == (413, "input_too_large")
    assert studio.made == 0


def test_a_reader_who_pauses_holds_the_producer_back_and_one_who_leaves_ends_it(atelier, studio):
    def is_held():
        before = studio.made
        time.sleep(0.5)
        return studio.made == before

    with streaming(atelier, "endless", width=10_000) as response:
        eventually(is_held)
        held, lines = studio.made, response.iter_lines()
        numbers = [json.loads(next(lines))["meta"]["item"] for _ in range(held + 1)]
        assert numbers == list(range(held + 1))
        eventually(is_held)
        assert not studio.closed.is_set()

    assert studio.closed.wait(20)


def test_a_closed_connection_ends_a_silent_generator(world, serve, studio):
    world.set("limits.timeout", 600)
    with streaming(serve(sources=[studio.source]), "listen", "&confirmed=true") as response:
        assert json.loads(next(response.iter_lines()))["data"] == "Hello"

    assert studio.closed.wait(20)


def test_a_closed_connection_ends_a_generator_whose_list_was_wanted(world, serve, studio):
    world.set("limits.timeout", 600)
    console = serve(sources=[studio.source])
    with pytest.raises(Exception, match="timed out"):
        console.post("/api/call/listen?confirmed=true", timeout=1)

    assert studio.closed.wait(20)


def test_the_pages_stream_keeps_its_timeout_through_signs_of_life_and_runs_once(
    world, serve, studio
):
    world.set("limits.timeout", 2.5)
    console = serve(sources=[studio.source])
    order = {"operation": "listen", "arguments": "{}", "confirmed": True}

    lines = console.post("/api/page/streams/1", json=order).text.splitlines()

    assert lines[2] == ""
    assert json.loads(lines[-2])["error"]["code"] == "timeout"
    assert console.post("/api/page/streams/1", json=order).status_code == 409


@pytest.mark.parametrize("size", [6_291_000, 6_292_000])
def test_a_file_gets_through_up_to_the_limit(atelier, size):
    file = File(bytes(size), name="a.pdf").to_dict()
    order = {"operation": "sign", "arguments": '{"contract": {"picked": "a"}}', "confirmed": True}

    answers = [atelier.post("/api/call/sign?confirmed=true", json={"contract": file})]
    answers.append(atelier.post("/api/page/runs/1", json=order | {"files": {"a": file}}))
    while answers[-1].status_code == 202:
        answers[-1] = atelier.get("/api/page/runs/1")

    for envelope in (answer.json() for answer in answers):
        if size < 6 * 1024 * 1024:
            assert envelope["data"] == size
        else:
            assert "limits.input_bytes" in envelope["error"]["hint"]


def test_the_openapi_document_describes_lines_and_files(atelier, studio):
    document = atelier.get("/openapi.json").json()
    components = {"components": document["components"]}
    film = document["paths"]["/api/call/film"]["post"]
    schema = film["responses"]["200"]["content"]["application/x-ndjson"]["schema"] | components
    studio.may_go_on.set()

    with streaming(atelier, "film", tears=True) as response:
        lines = list(map(json.loads, response.iter_lines()))

    assert [one["name"] for one in film["parameters"]] == ["stream"]
    for line in lines:
        jsonschema.validate(line, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(lines[0] | {"data": [lines[0]["data"]]}, schema)
    jsonschema.validate(lines[0]["data"]["image"], components["components"]["schemas"]["File"])


def test_the_copied_code_reads_each_file_by_its_name(world, serve):
    register = """
    @tool(read_only=True)
    def post_send(cover: File, pages: list[File], note: str) -> list[str]:
        return [note, *(one.data.decode() for one in (cover, *pages))]
    """
    world.plugin("post", register, top="from plughost import File")
    files = [File(name.encode(), name=name) for name in ("it's.txt", "~b", "c d")]
    for file in files:
        (world.cwd / file.name).write_bytes(file.data)
    cover, *pages = (file.to_dict() for file in files)

    sent = {"cover": cover, "pages": pages, "note": "@x"}
    code = serve().post("/api/snippets/post_send", json=sent).json()

    expected = ["@x", "it's.txt", "~b", "c d"]
    words = shlex.split(code["command"])
    assert "cover=@it's.txt" in words
    assert "base64" not in str(code)
    assert world.cli(*words[1:], "--json").json["data"] == expected
    assert world.python(code["python"]).stdout == f"{expected}\n"


def test_a_chats_cards_describe_the_files_that_a_model_sends(model, atelier):
    model.script([Call("sign", {"contract": {"name": "a.txt", "base64": "AAAA"}})], "Signed.")

    with atelier.chatting("Sign it") as answer:
        asked = answer.until("approval")
        atelier.decide(asked, True)
        assert answer.until("result")["envelope"]["data"] == 3
        answer.until("done")

    shown = {"contract": {"name": "a.txt", "media_type": "text/plain", "size": 3}}
    assert asked["arguments"] == answer.of("call")[0]["arguments"] == shown
