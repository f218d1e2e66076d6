"""Files and streams in `call`, and in the commands made from operations."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from plughost import File
from support.batches import Map
from support.modes import STRICTEST, in_every_mode
from support.processes import CTRL_C, in_own_terminal, send
from support.systems import needs_posix
from support.world import eventually

MODELS = """
from pydantic import BaseModel

class Job(BaseModel):
    title: str
    page: File
"""
FILES = """
from collections.abc import Iterator

@tool(read_only=True, command="look")
def demo_look(
    one: File | None = None, many: list[File] = [], job: Job | None = None,
    either: File | str = "", text: str = "", anything=None,
):
    files = [one, *many, job and job.page, either]
    seen = [f"{f.name}:{f.data.decode()}" for f in files if isinstance(f, File)]
    texts = [text, job and job.title, anything, isinstance(either, str) and either]
    return seen + [one for one in texts if one]

@tool(command="make")
def demo_make(name: str = "a.txt") -> dict[str, list[File]]:
    note("made")
    return {"files": [File(b"first content", name=name), File(b"second", name=name)]}

@tool(read_only=True)
def demo_shaped():
    return {"name": "a.txt", "media_type": "text/plain", "base64": "YQ=="}

@tool(confirm=True)
def demo_send(page: File, to: str):
    return "sent"

@tool(read_only=True, command="pages")
def demo_pages(fail: bool = False) -> Iterator[File]:
    yield File(b"first content", name="page.txt")
    yield File(b"second", name="page.txt")
    if fail:
        raise ValueError("out of paper")

@tool(command="keep")
def demo_keep(save: bool = False, stream: str = ""):
    return [save, stream, File(b"kept", name="kept.txt")]

@tool
def demo_spoil() -> File:
    os.rmdir("out")
    open("out", "w").close()
    return File(b"first content")
"""
ENDLESS = """
@tool(read_only=True, command="count")
def demo_count(pause: float = 0):
    try:
        for number in range(10**9):
            yield number
            time.sleep(pause)
    finally:
        print(f"closed at {number}", file=sys.stderr, flush=True)
"""
CONTENT = File(b"first content").to_dict()["base64"]


@pytest.fixture
def cli(world):
    world.plugin("demo", FILES, top=MODELS)
    (world.cwd / "a.txt").write_text("A")
    (world.cwd / "b c.txt").write_text("B")
    return Map(world).command


def contents(paths):
    return [Path(path).read_bytes() for path in paths]


@pytest.mark.parametrize(
    ("word", "seen"),
    [
        ("one=@a.txt", ["a.txt:A"]),
        ("one=null", []),
        ('one={"name": "n", "base64": "YQ=="}', ["n:a"]),
        ('many=["@a.txt", "@b c.txt"]', ["a.txt:A", "b c.txt:B"]),
        ("many=@a.txt", ["a.txt:A"]),
        ('job={"title": "@a.txt", "page": "@a.txt"}', ["a.txt:A", "@a.txt"]),
        ("either=@a.txt", ["a.txt:A"]),
        ("either=a.txt", ["a.txt"]),
        ("text=@a.txt", ["@a.txt"]),
        ("anything=@a.txt", ["@a.txt"]),
    ],
)
def test_a_path_is_read_only_where_the_type_is_file(cli, word, seen):
    assert cli("call", "demo_look", word).json == seen


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("one=@absent.txt", "absent.txt, does not exist"),
        ("one=@.", "is a folder"),
        ("one=a.txt", "Write @ and then the file's path"),
        ('many=["a.txt"]', "Write @ and then the file's path"),
        ("one=@", "Write @ and then the file's path"),
        ("one=@big.bin", "raise limits.input_bytes"),
        ('many=["@half.bin", "@half.bin"]', "with the other files"),
    ],
)
def test_a_file_that_cannot_be_sent_is_explained(world, cli, word, said):
    world.set("limits.input_bytes", 1000)
    (world.cwd / "big.bin").write_bytes(bytes(800))
    (world.cwd / "half.bin").write_bytes(bytes(400))
    result = cli("call", "demo_look", word)
    assert result.exit_code == 1
    assert said in result.stderr


@needs_posix("/dev/zero")
def test_an_endless_file_is_not_read_to_its_end(cli):
    assert cli("call", "demo_look", "one=@/dev/zero", "--json").json["error"]["code"] == (
        "input_too_large"
    )


def test_no_path_in_args_is_opened(world, cli):
    given = '{"many": ["@a.txt"]}'
    (world.cwd / "args.json").write_text(given)
    for source in (given, "@args.json", "-"):
        result = cli("call", "demo_look", "--args", source, input=given.encode())
        assert (result.exit_code, "no path in --args is opened" in result.stderr) == (1, True)
    assert cli("call", "demo_look", "text=x", "--args", '{"either": "@a.txt"}').json == [
        "x",
        "@a.txt",
    ]


def test_people_see_name_type_and_size_and_scripts_get_the_content(cli):
    shown = cli("call", "demo_make")
    assert shown.json["files"][0] == {"name": "a.txt", "media_type": "text/plain", "size": 13}
    assert "--save FOLDER" in shown.stderr
    assert cli("call", "demo_make", "--json").json["data"]["files"][0]["base64"] == CONTENT


def test_save_stays_in_its_folder_and_replaces_nothing(world, cli):
    first = cli("call", "demo_make", "name=../../a.txt", "--save", ".").json["files"]
    paths = [file["path"] for file in first]
    assert paths == [str(world.cwd / "a-2.txt"), str(world.cwd / "a-3.txt")]
    assert contents(["a.txt", *paths]) == [b"A", b"first content", b"second"]

    envelope = cli("call", "demo_make", "--save", "new/out", "--json").json
    assert contents(envelope["meta"]["saved"]) == [b"first content", b"second"]
    assert envelope["data"]["files"][0]["base64"] == CONTENT


def test_a_dict_that_looks_like_a_file_is_not_saved(world, cli):
    assert cli("call", "demo_shaped", "--save", "out").json["base64"] == "YQ=="
    assert os.listdir("out") == []


def test_a_folder_that_cannot_be_made_stops_the_call_before_it_runs(world, cli):
    for folder in ("a.txt", "a.txt/below"):
        result = cli("call", "demo_make", "--save", folder, "--json")
        assert (result.exit_code, result.json["error"]["code"]) == (1, "os_error")
    assert "made" not in world.journal()


def test_a_result_that_cannot_be_saved_after_all_is_printed_whole(cli):
    result = cli("call", "demo_spoil", "--save", "out")
    assert (result.exit_code, result.json["data"]["base64"]) == (1, CONTENT)
    assert "Cannot save files in out" in result.stderr


@needs_posix("a pseudo-terminal")
@pytest.mark.parametrize(
    "words", [("demo_send", "page=@page.txt", "to=ann"), ("demo_pages", "--stream")]
)
def test_a_terminal_gets_no_base64_in_a_prompt_or_a_stream(world, cli, words):
    (world.cwd / "page.txt").write_text("first content")
    ours, theirs = os.openpty()
    os.write(ours, b"y\n")
    done = subprocess.run(world.command("call", *words), stdin=theirs, stdout=theirs, stderr=theirs)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 0
    assert '{"name": "page.txt", "media_type": "text/plain", "size": 13}' in shown
    assert CONTENT not in shown


def test_a_stream_is_one_envelope_a_line_and_the_last_gives_the_exit_code(cli):
    result = cli("call", "demo_pages", "fail=true", "--stream", "--save", "out")
    *items, last = map(json.loads, result.stdout.splitlines())
    assert contents(item["meta"]["saved"][0] for item in items) == [b"first content", b"second"]
    assert (result.exit_code, "out of paper" in last["error"]["message"]) == (1, True)

    for words, code in ((["demo_look"], 0), (["demo_look", "one=x"], 1), (["absent", "x"], 2)):
        result = cli("call", *words, "--stream")
        [line] = result.stdout.splitlines()
        assert (result.exit_code, json.loads(line)["ok"]) == (code, code == 0)


def started(world, *words):
    return in_own_terminal(world.command(*words), stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@in_every_mode
def test_a_slow_reader_holds_the_generator_back_and_a_closed_pipe_ends_it(world, isolation):
    world.plugin("demo", ENDLESS, isolation=isolation)
    with started(world, "call", "demo_count", "--stream") as run:
        assert json.loads(run.stdout.readline())["data"] == 0
        time.sleep(0.5)
        run.stdout.close()
        [said] = run.stderr.read().decode().splitlines()
        run.wait(30)
    assert int(said.partition("closed at ")[2]) < 3000


@pytest.mark.parametrize("isolation", ["none", STRICTEST])
@pytest.mark.parametrize(
    "pause",
    [
        pytest.param(0, id="the reader has stalled", marks=needs_posix("interrupting a write")),
        pytest.param(0.05, id="it waits for an item"),
    ],
)
def test_ctrl_c_ends_a_stream_quietly(world, isolation, pause):
    world.plugin("demo", ENDLESS, isolation=isolation)
    with started(world, "call", "demo_count", f"pause={pause}", "--stream") as run:
        assert run.stdout.readline()
        time.sleep(0.3)
        send(run, CTRL_C)
        eventually(lambda: run.poll() is not None)
        [said] = run.stderr.read().decode().splitlines()
    assert (run.returncode, "closed at" in said) == (130, True)


def test_a_command_prints_items_as_they_come(world):
    world.plugin("demo", ENDLESS)
    with started(world, "count", "--pause", "0.05") as run:
        assert [int(run.stdout.readline()) for _ in range(3)] == [0, 1, 2]


def test_a_commands_option_takes_a_path_and_its_files_can_be_saved(cli):
    seen = cli("look", "--one", "a.txt", "--many", "@a.txt", "--many", "b c.txt", "--either", "a")
    assert seen.json == ["a.txt:A", "a.txt:A", "b c.txt:B", "a"]
    lines = cli("pages", "--save", "out").stdout.splitlines()
    assert contents(json.loads(line)["path"] for line in lines) == [b"first content", b"second"]
    whole = cli("pages", "--json")
    assert (len(whole.json["data"]), whole.stderr) == (2, "")


def test_a_parameter_named_save_or_stream_keeps_its_option(cli):
    result = cli("keep", "--save", "--stream", "x")
    assert result.json[:2] == [True, "x"]
    assert "plughost call demo_keep --save FOLDER" in result.stderr


def test_help_and_tools_tell_of_files_and_streams(cli):
    listed = {line.split()[0]: line for line in cli("tools", "list").stdout.splitlines()}
    assert "takes files" in listed["demo_look"]
    assert "gives files, streams" in listed["demo_pages"]
    shown = cli("tools", "show", "demo_look").stdout
    for way in ("one=@PATH", 'many=["@PATH"]', 'job=JSON, with "@PATH"', "either=@PATH|TEXT"):
        assert way in shown
    assert "text=" not in shown
    assert "--stream prints each item" in cli("tools", "show", "demo_pages").stdout
    assert "one=@PATH" in cli("call", "demo_look", "--help").stdout


def test_a_path_that_reaches_no_file_parameter_is_pointed_out(world, cli):
    world.plugin("old", "@tool\ndef old_size(image: bytes): return len(image)")
    done = cli("call", "old_size", "image=@a.txt")
    assert (done.json, "is no File parameter" in done.stderr) == (len("@a.txt"), True)
    assert "image=@photo.png" in cli("call", "demo_look", "@a.txt").stderr
