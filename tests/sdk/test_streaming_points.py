"""Extension points that return an iterator, and those that take or give a `File`."""

from collections.abc import Iterator

import pytest

from plughost import Application, File, extension_point
from support.acme import FINDING, Finding, lint
from support.modes import in_every_mode
from support.world import eventually


@extension_point(read_only=True)
def scan(text: str) -> Iterator[Finding]:
    raise NotImplementedError


@extension_point
def convert(file: File) -> File | None:
    raise NotImplementedError


@extension_point
def split(file: File) -> Iterator[File]:
    raise NotImplementedError


APP = Application(extension_points=[scan, convert, split, lint])
IMPORTS = FINDING + "    from collections.abc import AsyncIterator, Iterator\n"


def implementing(world, name, point, source, **settings):
    world.plugin(name, f"@api.registry.implements({point!r})\n{source}", top=IMPORTS, **settings)


def outcomes(answers):
    return [(one.plugin, one.error.code if one.error else one.value) for one in answers]


def finding(line):
    return Finding(line=line, message="m")


@pytest.fixture
def scanners(world, isolation):
    bodies = {
        "yields": "def it(text: str) -> Iterator[Finding]: yield Finding(line=1, message=text)",
        "breaks": "async def it(text): yield {'line': 2, 'message': text}; yield 'no finding'",
        "lists": "def it(text: str) -> list[Finding]: return [Finding(line=3, message=text)] * 2",
    }
    for name, body in bodies.items():
        implementing(world, name, "scan", body, isolation=isolation)
    return world


STREAMED = [
    ("yields", finding(1)),
    ("breaks", finding(2)),
    ("breaks", "invalid_output"),
    ("lists", finding(3)),
    ("lists", finding(3)),
]


@in_every_mode
def test_items_have_the_points_type_and_come_plugin_after_plugin(scanners):
    with scanners.open(app=APP) as wb:
        point = wb.extensions(scan)
        assert outcomes(point.stream("m")) == STREAMED
        assert outcomes(point.all("m")) == [
            ("yields", [finding(1)]),
            ("breaks", "invalid_output"),
            ("lists", [finding(3)] * 2),
        ]
        assert point.first("m").value == [finding(1)]
        assert outcomes(point.only("nobody").stream("m")) == [("nobody", "unknown_operation")]
        with pytest.raises(TypeError, match="does not return an Iterator"):
            wb.extensions(lint).stream("m")


@in_every_mode
async def test_the_async_workbench_streams_a_point_too(scanners):
    async with scanners.open_async(app=APP) as wb:
        assert outcomes([one async for one in wb.extensions(scan).stream("m")]) == STREAMED


def test_leaving_closes_the_generator_and_starts_no_other(world):
    endless = """def it():
    try:
        while True: yield Finding(line=1, message='m')
    finally: note('closed')"""
    implementing(world, "endless", "scan", endless)
    implementing(world, "later", "scan", "def it(): note('later'); yield")
    with world.open(app=APP) as wb:
        for _ in wb.extensions(scan).stream("m"):
            break
        eventually(lambda: "closed" in world.journal())
    assert "later" not in world.journal()


def test_a_generator_may_implement_a_point_that_returns_a_list(world):
    implementing(world, "yields", "lint", "def it(): yield Finding(line=1, message='m')")
    implementing(world, "misfit", "convert", "def it() -> Iterator[int]: yield 1")
    with world.open(app=APP) as wb:
        assert outcomes(wb.extensions(lint).all("m")) == [("yields", [finding(1)])]
        assert outcomes(wb.extensions(convert).all(File(b""))) == [("misfit", "invalid_output")]


@in_every_mode
def test_a_file_crosses_a_point_as_a_file(world, isolation):
    reverse = "def it(file: File) -> File: return File(file.data[::-1], name='b.bin')"
    halves = "def it(file: File): yield from (File(file.data[:1]), File(file.data[1:]))"
    implementing(world, "reverses", "convert", reverse, isolation=isolation)
    implementing(world, "passes", "convert", "def it(): return None", isolation=isolation)
    implementing(world, "splits", "split", halves, isolation=isolation)
    given, parts = File(b"\0\xff", name="a.bin"), [File(b"\0"), File(b"\xff")]
    with world.open(app=APP) as wb:
        assert wb.extensions(convert).chain(given).value == File(b"\xff\0", name="b.bin")
        assert [one.value for one in wb.extensions(split).stream(given)] == parts
        assert wb.extensions(split).first(given).value == parts
