"""The manual's recipes for other frameworks, with a model that makes mistakes."""

import ast
import inspect

import pytest

from plughost.llm import descriptors, run_tool_calls
from support.docs.blocks import read_blocks
from support.model_server import Call
from support.world import REPOSITORY


@pytest.mark.parametrize("library", ["langchain_openai", "agents"])
async def test_a_recipe_runs_calls_and_reports_mistakes(wb, server, monkeypatch, capsys, library):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    blocks = read_blocks(REPOSITORY / "docs" / "how-to" / "tool-calling.md")
    [recipe] = [block.text for block in blocks if f"from {library} import" in block.text]
    names = {"descriptors": descriptors, "run_tool_calls": run_tool_calls, "question": "Go."}
    names |= {"wb": wb, "offered": wb.tools(permitted_only=True)}
    server.script(
        [Call("add", '{"a": ')],
        [Call("add", {"a": 1, "b": None}), Call("label", {"tags": [], "sizes": {"m": 2}})],
        "Done.",
    )

    code = compile(recipe, library, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if inspect.isawaitable(running := eval(code, names)):
        await running

    broken, *results = server.results
    assert broken.startswith("Error (invalid_")
    assert results == ["11", '{"tags":[],"sizes":{"m":2},"note":""}']
    assert capsys.readouterr().out == "Done.\n"
