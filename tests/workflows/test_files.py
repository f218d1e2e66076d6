import tomllib
from pathlib import Path

import pytest

from plughost import File
from plughost.workflows import run_workflow
from support.batches import Map

REGISTER = """
    @tool(read_only=True)
    def twice(page: File, end: str = "") -> File:
        return File(page.data * 2 + end.encode(), name=page.name)
"""
STEPS = """
    [steps.first]
    call = "twice"

    [steps.second]
    call = "twice"
    args = { end = "." }
    args_from = { page = "steps.first" }
    expect = "data.size > steps.first.size"
    show = "[data]"
"""
TEXT = b"fifteen letters"
CONTENT = File(TEXT).to_dict()["base64"]


@pytest.fixture
def cli(world):
    world.plugin("demo", REGISTER)
    (world.cwd / "a.txt").write_bytes(TEXT)
    return Map(world).command


def test_a_file_goes_from_the_command_line_through_the_steps_to_a_folder(cli, workflow):
    words = (str(workflow(STEPS)), "first.page=@a.txt", "second.end=!")
    assert cli("run", *words, "--check").exit_code == 0
    result = cli("run", *words, "--save", "out")

    assert result.exit_code == 0
    assert Path("out/first/a.txt").read_bytes() == TEXT * 2
    assert Path("out/second/a.txt").read_bytes() == TEXT * 4 + b"!"
    assert f"(text/plain, 30 bytes), saved as {Path.cwd() / 'out/first/a.txt'}" in result.stdout

    second = cli("run", *words, "--json").json["steps"][1]
    assert second["shown"] == [{"name": "a.txt", "media_type": "text/plain", "size": 61}]
    assert File.from_dict(second["envelope"]["data"]).data == TEXT * 4 + b"!"


def test_no_report_holds_a_files_content(cli, workflow):
    more = """
    [steps.third]
    call = "twice"
    args_from = { page = "steps.first" }
    expect = ["data == steps.first", "abs(data) == `1`", "data.base64 == ''"]
    show = "to_string(data)"

    [steps.fourth]
    call = "twice"
    args_from = { page = "abs(steps.first)" }
    """
    result = cli("run", str(workflow(STEPS + more)), "first.page=@a.txt", "--junit", "out.xml")
    assert "2 passed, 1 failed, 1 error" in result.stdout
    assert "--save FOLDER" in result.stderr
    assert CONTENT not in result.text + Path("out.xml").read_text("utf-8")


def test_a_workflow_cannot_make_the_host_open_a_path(cli, workflow):
    named = workflow('[steps.first]\ncall = "twice"\nargs = { page = "@a.txt" }')
    assert "no path in a workflow is opened" in cli("run", str(named)).stderr
    computed = workflow('[steps.first]\ncall = "twice"\nargs_from = { page = "\'@a.txt\'" }')
    [step] = cli("run", str(computed), "--json").json["steps"]
    assert step["envelope"]["error"]["code"] == "invalid_arguments"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "first.page=@PATH"),
        (("page=@a.txt",), "The steps are first, second."),
        (("frist.page=@a.txt",), "Did you mean 'first'?"),
        (("first.page=@absent.txt",), "does not exist"),
        (("first.page=@a.txt", "--save", "a.txt"), "Nothing was run."),
    ],
)
def test_a_run_that_cannot_start_says_why(cli, workflow, words, said):
    result = cli("run", str(workflow(STEPS)), *words)
    assert (result.exit_code, result.stdout) == (1, "")
    assert said in result.stderr


def test_a_mapping_may_hold_a_file(world, cli, workflow):
    table = tomllib.loads(workflow(STEPS).read_text())
    table["steps"]["first"]["args"] = {"page": File(b"a")}
    with world.open() as wb:
        assert File.from_dict(run_workflow(wb, table).steps["second"].data).data == b"aaaa."
