"""The loops of the manual, with the real SDKs against a server that refuses invalid requests."""

import pytest

from plughost.llm import descriptors, run_tool_calls
from support.model_loops import LOOPS, REFUSALS, responses
from support.model_server import Call


@pytest.mark.parametrize("shape", [lambda r: r, lambda r: r.model_dump()], ids=["object", "dict"])
@pytest.mark.parametrize("format", LOOPS)
def test_a_model_gets_an_answer_to_each_call_good_or_bad(wb, server, format, shape):
    calls = [
        Call("add", {"a": 1, "b": None}),
        Call("label", {"tags": '["x"]', "sizes": '{"m": 2}', "note": '["é"]'}),
        Call("ad", {"a": 1}),
        Call("add", {"a": "one"}),
        Call("upload"),
        Call("send", {"to": "me"}),
    ]
    server.script(calls, [Call("add", {"a": 2, "b": 2})], "Done.")
    tools = descriptors(wb.tools(permitted_only=True), format, strict=True)

    assert LOOPS[format](server, tools, lambda reply: run_tool_calls(wb, shape(reply))) == "Done."

    default, decoded, unknown, invalid, forbidden, unconfirmed, second_round = server.results
    assert (default, second_round) == ("11", "4")
    assert decoded == '{"tags":["x"],"sizes":{"m":2},"note":"[\\"é\\"]"}'
    assert unknown.startswith("Error (unknown_operation)")
    assert unknown.endswith("Hint: Did you mean 'add'?")
    assert invalid.startswith("Error (invalid_arguments)")
    assert forbidden.startswith("Error (not_permitted)")
    assert unconfirmed.startswith("Error (needs_confirmation)")


@pytest.mark.parametrize("format", ["openai", "openai-responses"])
def test_broken_json_is_an_error_for_the_model(wb, server, format):
    server.script([Call("add", '{"a": 1'), Call("add", "[1]"), Call("whoami", "")], "Sorry.")
    LOOPS[format](server, descriptors(wb.tools(), format), lambda r: run_tool_calls(wb, r))
    cut_off, not_an_object, empty = server.results
    assert "not valid JSON" in cut_off
    assert "must be a JSON object" in not_an_object
    assert empty == '""'


@pytest.mark.parametrize("format", LOOPS)
def test_unscripted_the_server_calls_a_tool_that_needs_no_arguments(wb, server, format):
    tools = descriptors(wb.tools(permitted_only=True), format, strict=True)
    text = LOOPS[format](server, tools, lambda reply: run_tool_calls(wb, reply))
    assert text == 'The tool answered: ""'


@pytest.mark.parametrize("format", LOOPS)
def test_the_server_refuses_a_call_that_is_answered_twice(wb, server, format):
    with pytest.raises(REFUSALS):
        LOOPS[format](server, descriptors(wb.tools(), format), lambda r: run_tool_calls(wb, r) * 2)


def test_the_server_refuses_a_schema_that_only_claims_to_be_strict(wb, server):
    tools = [tool | {"strict": True} for tool in descriptors(wb.tools(), "openai-responses")]
    with pytest.raises(REFUSALS, match="required"):
        responses(server, tools, None)
