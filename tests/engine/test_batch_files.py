"""Files and generators in batches."""

import json
import os
from pathlib import Path

import pytest

from plughost import File
from support.batches import Map
from support.modes import in_every_mode
from support.systems import needs_dask, needs_links, needs_posix

REGISTER = """
    from collections.abc import Iterator

    @tool(read_only=True)
    def shout(page: File, more: list[File] = [], text: str = "") -> File:
        if page.data == b"bad":
            raise ValueError(f"{page.name} is bad")
        data = b"".join(one.data for one in [page, *more]) + text.encode()
        return File(data.upper(), name="same.txt")

    @tool(read_only=True)
    def letters(page: File) -> Iterator[File]:
        for letter in page.data:
            yield File(bytes([letter]), name="letter.txt")

    @tool(read_only=True)
    def rewrite(page: File) -> str:
        if page.name == "b.txt":
            with open("last.txt", "w") as last:
                last.write("late")
        return page.data.decode()

    @tool
    def spoil(n: int) -> File:
        if n == 1:
            os.rename("out", "gone")
            open("out", "w").close()
        return File(b"%d" % n)
"""


@pytest.fixture
def batch(world):
    world.plugin("demo", REGISTER)
    (world.cwd / "in").mkdir()
    for name, text in {"in/a.txt": "a", "in/b.txt": "b", "secret.txt": "secret"}.items():
        (world.cwd / name).write_text(text)
    return Map(world)


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def held(batch):
    return [File.from_dict(one).data if isinstance(one, dict) else one for one in batch.outcomes]


def saved(batch):
    paths = [Path(row["data"]["path"]) for row in batch.output if row["ok"]]
    return {path.parent.name: path.read_text() for path in paths}


def test_a_cell_names_a_file_beside_the_input_and_a_bad_one_fails_alone(world, batch):
    world.set("limits.input_bytes", 1000)
    (world.cwd / "in/big.txt").write_bytes(bytes(900))
    outside = ["@../secret.txt", f"@{world.cwd / 'secret.txt'}", "@../absent.txt"]
    cells = ["@a.txt", *outside, "@absent.txt", "@.", "a.txt", "@a\0", "@big.txt", "@b.txt"]

    result = batch("shout", "in/rows.jsonl", lines(*({"page": cell} for cell in cells)))

    assert held(batch) == [b"A", *["invalid_arguments"] * 7, "input_too_large", b"B"]
    said = [row["error"]["message"] for row in batch.output[1:7]]
    problems = [*["outside the input's folder"] * 3, "does not exist", "is a folder", "not text"]
    assert all(problem in message for problem, message in zip(problems, said, strict=True))
    assert "holds 2 files as base64" in result.stdout


def test_a_table_names_files_only_in_their_columns(batch):
    batch("shout", "in/rows.csv", 'page,more,text\n@a.txt,"[""@b.txt""]",@a.txt\n@b.txt,@a.txt,\n')
    assert held(batch) == [b"AB@A.TXT", b"BA"]


@needs_links
def test_links_are_resolved_first(world, batch):
    Path("in/out.txt").symlink_to("../secret.txt")
    Path("in/up").symlink_to("..")
    Path("in/near.txt").symlink_to("a.txt")
    Path("in/loop").symlink_to("loop")
    Path("alias").symlink_to("in")
    batch("shout", "alias/rows.csv", "page\n@out.txt\n@up/secret.txt\n@loop\n@near.txt\n")
    assert held(batch) == [*["invalid_arguments"] * 3, b"A"]


@needs_posix("named pipes")
def test_a_cell_that_names_a_pipe_does_not_hang_the_batch(batch):
    os.mkfifo("in/pipe")
    batch("shout", "in/rows.csv", "page\n@pipe\n")
    assert "not a regular file" in batch.output[0]["error"]["message"]


def test_piped_input_names_no_file_but_may_hold_one(batch):
    batch("shout", "-", lines({"page": "@secret.txt"}, {"page": File(b"x").to_dict()}))
    assert held(batch) == ["invalid_arguments", b"X"]
    assert "piped input has no folder" in batch.output[0]["error"]["message"]


def test_set_takes_any_file_and_a_resume_notices_that_it_changed(world, batch):
    run = ("shout", "in/rows.csv", "text\n1\n", "--set", "page=@secret.txt")
    batch(*run)
    assert held(batch) == [b"SECRET1"]
    assert batch(*run, "--resume").exit_code == 0
    (world.cwd / "secret.txt").write_text("bad")
    assert "other values for --set" in batch(*run, "--resume").stderr
    batch(*run, "--overwrite")
    assert "secret.txt is bad" in batch.output[0]["error"]["message"]


def test_a_file_is_read_only_when_its_row_is_near(world, batch):
    (world.cwd / "last.txt").write_text("early")
    # Only the first row writes, since a later one could empty the file just as it is read.
    rows = "page\n@in/b.txt\n" + "@in/a.txt\n" * 40 + "@last.txt\n"
    batch("rewrite", "rows.csv", rows, "--concurrency=1")
    assert batch.outcomes[-1] == "late"


def test_save_keeps_rows_apart_through_a_resume_and_a_retry(world, batch):
    run = ("shout", "in/rows.csv", "page\n@a.txt\n@c.txt\n@b.txt\n", "--save", "out", "--json")
    assert batch(*run).json["saved"] == 2
    assert saved(batch) == {"1": "A", "3": "B"}

    # As if it had been killed after it saved the last row's file.
    output = world.cwd / "out.jsonl"
    output.write_bytes(b"".join(output.read_bytes().splitlines(keepends=True)[:2]))
    batch(*run, "--resume")
    (world.cwd / "in/c.txt").write_text("c")
    assert batch(*run, "--retry-failed").json["saved"] == 3

    assert saved(batch) == {"1": "A", "2": "C", "3-2": "B"}
    assert batch.metas("saved")[0] == [str(world.cwd / "out" / "1" / "same.txt")]
    assert "base64" not in output.read_text()


@needs_links
def test_a_link_in_a_rows_place_is_not_followed(world, batch):
    Path("out").mkdir()
    Path("out/1").symlink_to("../in")
    batch("shout", "in/rows.csv", "page\n@a.txt\n", "--save", "out")
    assert (saved(batch), Path("in/same.txt").exists()) == ({"1-2": "A"}, False)


def test_a_batch_that_cannot_save_stops_and_loses_nothing(batch):
    run = ("spoil", "rows.csv", "n\n0\n1\n2\n3\n", "--concurrency=1", "--save")
    stopped = batch(*run, "out")
    assert (stopped.exit_code, "Then continue with --resume" in stopped.stderr) == (1, True)
    assert File.from_dict(batch.outcomes[1]).data == b"1"
    assert "as base64" in batch(*run, "other", "--resume").stdout
    assert Path(batch.outcomes[3]["path"]).read_text() == "3"


def check_sdk(wb, **options):
    rows = [{"page": File(b"ab")}, {"page": "@secret.txt"}, {"page": File(b"c").to_dict()}]
    first, path, last = wb.map("letters", rows, **options)
    assert [File.from_dict(one).data for one in first.data + last.data] == [b"a", b"b", b"c"]
    assert (first.meta["files"], path.error.code) == ([[0], [1]], "invalid_arguments")


@in_every_mode
def test_the_sdk_maps_files_and_generators_and_opens_no_path(world, batch, isolation):
    world.set("plugin.demo.isolation", isolation)
    with world.open() as wb:
        check_sdk(wb)


@needs_dask
def test_files_reach_workers_and_come_back(world, batch):
    with world.open() as wb:
        check_sdk(wb, workers=1)
    (world.cwd / "in/rows.csv").write_text("page\n@a.txt\n@../secret.txt\n@b.txt\n")
    world.cli("map", "shout", "in/rows.csv", "--out", "out.jsonl", "--save", "out", "--workers=1")
    assert saved(batch) == {"1": "A", "3": "B"}


def test_a_cell_may_have_spaces_around_it_and_a_near_miss_is_named(batch):
    rows = "text,page\nx, @a.txt \nx,@Zoe\u0308.txt\n"
    batch("shout", "in/rows.csv", rows)
    assert held(batch) == [b"AX", "invalid_arguments"]
    assert "NFD" in batch.output[1]["error"]["hint"]
