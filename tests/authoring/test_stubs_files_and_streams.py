import runpy
import sys

import pytest

from plughost import File, PluginError
from support.world import eventually

TOP = """
    from collections.abc import Iterator
    from pydantic import BaseModel
    from plughost import File
    class Page(BaseModel):
        number: int
        scan: File
"""
OPERATIONS = """
    @tool
    def book_join(parts: list[File], extras: dict[str, File] | None = None) -> File:
        return File(b"".join(part.data for part in parts), name="book.txt")
    @tool
    def book_pages(book: File) -> Iterator[Page]:
        for number, byte in enumerate(book.data):
            if not byte:
                return api.failure("torn", "A page is torn.")
            yield Page(number=number, scan=File(bytes([byte])))
    @tool
    def book_lines():
        try:
            while True:
                yield ["a", "line"]
        finally:
            note("closed")
    @tool
    def book_lines_stream() -> Iterator[int]:
        return [1, 2]
"""
CALLER = """
from typing import Any, assert_type
from client import AsyncClient, BookPagesPage, Client, FileDict
from plughost import File

def use(client: Client, files: list[File], by_name: dict[str, File]) -> None:
    book = assert_type(client.book_join(parts=files, extras=by_name), FileDict)
    File.from_dict(book)
    assert_type(client.book_pages(book=book), list[BookPagesPage])
    assert_type(client.book_lines(), list[Any])
    for page in client.book_pages_stream(book=files[0]):
        assert_type(page["scan"]["base64"], str)
    client.book_pages(book="book.txt")  # type: ignore[arg-type]
    book.data  # type: ignore[attr-defined]
    client.book_join_stream  # type: ignore[attr-defined]

async def use_async(client: AsyncClient, book: File) -> None:
    assert_type(await client.book_pages(book=book), list[BookPagesPage])
    async for page in client.book_pages_stream(book=book):
        assert_type(page, BookPagesPage)
"""


@pytest.fixture
def client(world):
    world.plugin("book", OPERATIONS, top=TOP)
    assert world.cli("tools", "stubs", "--out", "client.py").exit_code == 0
    return runpy.run_path("client.py")


def test_mypy_knows_files_and_items(world, client):
    (world.cwd / "caller.py").write_text(CALLER)
    cache = world.root.parent / "mypy-cache"

    result = world.run(
        [sys.executable, "-m", "mypy", "--strict", "--cache-dir", cache, "caller.py"]
    )

    assert result.exit_code == 0, result.text


def test_a_file_in_a_result_is_passed_on_and_a_failure_follows_the_items(world, client):
    with world.open() as workbench:
        books = client["Client"](workbench)
        book = books.book_join(parts=(File(b"\xff"), File(b"\0")))
        pages = books.book_pages_stream(book=book)

        assert book.keys() == client["FileDict"].__required_keys__
        assert [next(pages)] == books.book_pages(book=File(b"\xff"))
        with pytest.raises(PluginError, match="A page is torn"):
            next(pages)


def test_leaving_the_loop_closes_the_generator(world, client):
    with world.open() as workbench:
        # The plain name belongs to another operation.
        assert next(client["Client"](workbench).book_lines_stream_()) == ["a", "line"]
        eventually(lambda: "closed" in world.journal())


async def test_the_async_client_streams_a_generator_or_a_returned_list(world, client):
    async with world.open_async() as workbench:
        books = client["AsyncClient"](workbench)

        assert [page["number"] async for page in books.book_pages_stream(book=File(b"ab"))] == [
            0,
            1,
        ]
        assert [number async for number in books.book_lines_stream_stream()] == [1, 2]
