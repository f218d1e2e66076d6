"""What a model gets of a file, with the real SDKs against a server that refuses bad images."""

import json
from typing import Annotated

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.wrapper import WrapperModel

from plughost import File, FunctionToolSource, PluginError, Workbench
from plughost.llm import WorkbenchToolset, descriptors, run_tool_calls
from plughost.llm._image_formats import read_image
from support.mcp_gallery import picture, told
from support.model_loops import LOOPS, REFUSALS
from support.model_rules import images_in
from support.model_server import Call

PHOTO = picture("photo.png")
LOGO = File(b"the default logo", name="logo.txt")
WITH_IMAGES = ["openai-responses", "anthropic"]


class Letter(BaseModel):
    logo: File = LOGO


BLANK = Letter()


@pytest.fixture
def shelf():
    return {"photo": [PHOTO]}


@pytest.fixture
def wb(shelf, world):
    source = FunctionToolSource()

    @source.tool(read_only=True)
    def fetch(name: str) -> list[File]:
        """Fetch files."""
        return shelf[name]

    @source.tool(read_only=True)
    def reject() -> None:
        """Fail."""
        raise PluginError("It is blurred.", code="blurred", data={"marked": PHOTO})

    @source.tool(read_only=True)
    def names(
        file: Annotated[File, Field(examples=[LOGO.to_dict()])],
        more: list[File] | None = None,
        letter: Letter = BLANK,
    ) -> list[str]:
        """Name the files."""
        return [f"{one.name} {one.media_type}" for one in (file, *(more or ()), letter.logo)]

    with Workbench.open(sources=[source]) as wb:
        yield wb


def converse(wb, server, format, *calls, strict=False):
    """The images of the last request."""
    server.script(list(calls), "Done.")
    tools = descriptors(wb.tools(), format, strict=strict)
    assert LOOPS[format](server, tools, lambda reply: run_tool_calls(wb, reply)) == "Done."
    return images_in(server.requests[-1])


def fetch(name):
    return Call("fetch", {"name": name})


@pytest.mark.parametrize("format", LOOPS)
def test_a_model_gets_name_type_and_size_and_the_image_where_it_can(wb, server, shelf, format):
    shelf["both"] = files = [File(b"%PDF", name="a.pdf"), PHOTO]

    images = converse(wb, server, format, fetch("both"))

    assert json.loads(server.results[0]) == [*map(told, files)]
    assert images == [("image/png", PHOTO.data)] * (format in WITH_IMAGES)


@pytest.mark.parametrize("format", LOOPS)
def test_a_failures_image_goes_only_where_an_error_may_hold_one(wb, server, format):
    images = converse(wb, server, format, Call("reject"))

    assert json.loads(server.results[0].partition("Data: ")[2]) == {"marked": told(PHOTO)}
    assert len(images) == (format == "openai-responses")


@pytest.mark.parametrize("format", WITH_IMAGES)
def test_no_bad_image_spoils_the_conversation(wb, server, shelf, format):
    jpeg = picture("a.jpg").data
    shelf["odd"] = [
        File(jpeg, name="really-jpeg.png"),
        File(b"<html>", name="page.png"),
        File(jpeg[:-50], name="cut.jpg"),
        File(b"<svg/>", name="a.svg"),
        picture("a.bmp"),
        moving := picture("moving.gif", frames=2),
        wide := picture("wide.png", (8001, 1)),
        heavy := picture("heavy.png", (1200, 1100), compress_level=0),
    ]

    images = converse(wb, server, format, fetch("odd"))

    taken = [moving] if format == "anthropic" else [wide, heavy]
    assert images == [("image/jpeg", jpeg), *((file.media_type, file.data) for file in taken)]
    assert 'The image "cut.jpg" is not shown: it is not a whole PNG' in server.results[0]
    assert ("over 8000 pixels" in server.results[0]) is (format == "anthropic")


@pytest.mark.parametrize("format", WITH_IMAGES)
def test_the_server_refuses_an_image_that_is_not_of_its_type(wb, server, format):
    def mislabelled(reply):
        return json.loads(json.dumps(run_tool_calls(wb, reply)).replace("image/png", "image/gif"))

    server.script([fetch("photo")])
    with pytest.raises(REFUSALS, match="media type"):
        LOOPS[format](server, descriptors(wb.tools(), format), mislabelled)


@pytest.mark.parametrize(
    ("files", "calls", "shown"),
    [
        ([PHOTO] * 40, 1, 20),
        ([PHOTO] * 20, 6, 100),
        ([picture("wide.png", (2001, 1))] * 15, 2, 20),
        ([picture("heavy.png", (1000, 1000), compress_level=0)], 9, 5),
    ],
    ids=["one result", "count", "large among many", "bytes"],
)
def test_the_images_of_a_reply_fit_one_request(wb, server, shelf, files, calls, shown):
    shelf["many"] = files

    assert len(converse(wb, server, "anthropic", *[fetch("many")] * calls)) == shown
    assert 0 < server.results[-1].count("is not shown") <= 8


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", LOOPS)
def test_a_model_can_send_a_file_and_never_a_path(wb, server, format, strict, tmp_path):
    sent = {"file": {"name": "a.csv", "media_type": None, "base64": "YQ=="}, "letter": None}
    calls = [Call("names", sent), Call("names", {"file": str(PHOTO.save(tmp_path))})]

    converse(wb, server, format, *calls, strict=strict)

    assert server.results[0] == '["a.csv text/csv","logo.txt text/plain"]'
    assert "never a path" in server.results[1]
    tools = json.dumps(server.requests[0]["tools"])
    assert ("logo.txt" in tools, LOGO.to_dict()["base64"] in tools) == (True, False)
    if strict and format != "anthropic":
        assert '"strict": false' not in tools


@pytest.fixture
def run_agent(wb, server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)

    async def run(make_model, *turns):
        server.script(*turns, "Done.")
        async with Agent(make_model(), toolsets=[WorkbenchToolset(wb)]) as agent:
            assert (await agent.run("Go.")).output == "Done."
        return images_in(server.requests[-1])

    return run


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (lambda: AnthropicModel("m"), 1),
        (lambda: OpenAIResponsesModel("m"), 1),
        (lambda: OpenAIChatModel("m"), 0),
        (lambda: WrapperModel(AnthropicModel("m")), 1),
        (lambda: FallbackModel(AnthropicModel("m"), OpenAIResponsesModel("m")), 1),
        (lambda: FallbackModel(AnthropicModel("m"), OpenAIChatModel("m")), 0),
    ],
    ids=["anthropic", "responses", "chat", "wrapped", "fallback", "fallback to chat"],
)
async def test_an_agent_sees_an_image_if_its_tool_results_take_one(run_agent, server, model, count):
    images = await run_agent(model, [fetch("photo"), Call("reject")])

    assert images == [("image/png", PHOTO.data)] * count
    assert json.loads(server.results[0]) == [told(PHOTO)]
    assert PHOTO.to_dict()["base64"][:40] not in "".join(server.results)


async def test_an_agents_earlier_images_count(run_agent, server, shelf):
    shelf["wide"] = [picture("wide.png", (2001, 1))] * 8
    turns = [fetch("wide")], [fetch("wide"), fetch("wide")], [fetch("photo")]

    assert len(await run_agent(lambda: AnthropicModel("m"), *turns)) == 20
    assert "the conversation has no room for it" in server.results[-1]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.png", {}),
        ("a.png", {"mode": "P"}),
        ("a.jpg", {}),
        ("a.jpg", {"progressive": True, "comment": b"\xff\xd9", "mode": "CMYK"}),
        ("a.gif", {"comment": b"a;"}),
        ("a.gif", {"frames": 3}),
        ("a.webp", {}),
        ("a.webp", {"lossless": True}),
        ("a.webp", {"mode": "RGBA"}),
        ("a.webp", {"frames": 2}),
    ],
)
def test_an_image_is_read_only_if_it_is_whole(name, options):
    file = picture(name, (21, 9), **options)

    assert read_image(file.data)[1:] == (file.media_type, 21, 9, "frames" in options)
    assert not any(read_image(file.data[:end]) for end in range(len(file.data)))
