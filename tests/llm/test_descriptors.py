import copy
import json
import re
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

import jsonschema
import pytest
from pydantic import BaseModel, Field, create_model
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from plughost import FunctionToolSource, PluginError, Workbench
from plughost.llm import descriptor, descriptors, run_tool_calls
from plughost.llm._schemas import provider_problems, strict_problems
from support import model_rules


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    tricks: list[str] = []


class Lion(BaseModel):
    kind: Literal["lion"] = "lion"
    lives: int = 1


class Tree(BaseModel):
    title: str = "leaf"
    default: "Tree | None" = None


class Patch(TypedDict):
    owner: NotRequired[str | None]


def nested(levels):
    model = int
    for level in range(levels):
        model = create_model(f"Level{level}", inner=model)
    return model


def echoing(annotation, default=...):
    """A workbench whose one operation returns its argument."""
    source = FunctionToolSource()

    def echo(value):
        return {"value": to_jsonable_python(value)}

    echo.__annotations__ = {"value": annotation}
    echo.__defaults__ = None if default is ... else (default,)
    source.tool(echo)
    return Workbench.open(sources=[source])


def accepted_by_openai(tools):
    return model_rules.read_chat({"messages": [], "tools": tools})


def test_each_provider_gets_its_own_shape(wb):
    add = wb.tools()[0]
    heading = {"name": "add", "description": "Add two numbers."}
    function = {**heading, "parameters": add.input_schema, "strict": False}
    assert descriptors([add], "openai") == [{"type": "function", "function": function}]
    assert descriptors([add], "openai-responses") == [{"type": "function", **function}]
    assert descriptors([add], "anthropic") == [{**heading, "input_schema": add.input_schema}]
    with pytest.raises(ValueError, match="Did you mean 'anthropic'"):
        descriptors([], "antropic")


@pytest.mark.parametrize(
    ("annotation", "default", "sent", "received"),
    [
        (int, 5, None, 5),
        (int, 5, 0, 0),
        (int | None, 5, None, None),
        (int | str, "x", None, "x"),
        (Literal["a", "b"], "b", None, "b"),
        (Annotated[int, Field(ge=1, examples=[2])], 3, None, 3),
        (date, date(2026, 1, 1), None, "2026-01-01"),
        (Path, ..., "a", "a"),
        (Cat, Cat(lives=1), None, {"kind": "cat", "lives": 1}),
        (list[Cat], ..., [{"kind": "cat", "lives": None}], [{"kind": "cat", "lives": 9}]),
        (
            Annotated[Cat | Dog, Field(discriminator="kind")],
            ...,
            {"kind": "dog", "tricks": None},
            {"kind": "dog", "tricks": []},
        ),
        (
            Tree,
            ...,
            {"title": "root", "default": {"title": None, "default": None}},
            {"title": "root", "default": {"title": "leaf", "default": None}},
        ),
    ],
)
def test_what_a_strict_schema_lets_a_model_send_arrives_as_meant(
    annotation, default, sent, received
):
    with echoing(annotation, default) as wb:
        [tool] = wb.tools()
        before = copy.deepcopy(tool.input_schema)
        described = descriptor(tool, "openai", strict=True)
        call = {"id": "1", "function": {"name": "echo", "arguments": json.dumps({"value": sent})}}
        [result] = run_tool_calls(wb, [call])
    assert described["function"]["strict"] is True
    assert tool.input_schema == before
    accepted_by_openai([described])
    jsonschema.validate({"value": sent}, described["function"]["parameters"])
    assert result["content"] == json.dumps({"value": received}, separators=(",", ":"))


def test_a_strict_schema_keeps_its_constraints_and_tells_the_default():
    with echoing(Annotated[int, Field(ge=1, description="How many.")], 3) as wb:
        schema = descriptor(wb.tools()[0], "openai-responses", strict=True)["parameters"]
    assert schema["properties"]["value"] == {
        "description": "How many. (default: 3)",
        "anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}],
    }


@pytest.mark.parametrize(
    ("annotation", "reason"),
    [
        (dict[str, int], "'value' takes keys that it does not name"),
        (list[dict[str, int]], "'value[]' takes keys"),
        (Any, "has no single type"),
        (list, "has no single type"),
        (set[int], "uses 'uniqueItems'"),
        (tuple[int, str], "uses 'prefixItems'"),
        (Annotated[str, Field(max_length=3)], "uses 'maxLength'"),
        (Literal['6" nail', "screw"], "has '\"' in a fixed value"),
        (Literal["two\nlines"], "has '\\n' in a fixed value"),
        (create_model("Size", inches=(int, Field(alias='"'))), "or a key"),
        (Patch, "tells a missing 'owner' from a null one"),
        (Annotated[Cat | Lion, Field(discriminator="kind")], "look-alikes"),
        (list[Cat] | list[int], "look-alikes"),
        (Literal[tuple(range(1001))], "1001 enum values"),
        (Literal[tuple(f"{n:060}" for n in range(300))], "18000 characters in an enum"),
        (nested(10), "11 levels of nesting"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_schema_that_cannot_be_strict_is_sent_as_it_is(annotation, reason):
    with echoing(annotation) as wb:
        [tool] = wb.tools()
    assert reason in " ".join(strict_problems(tool.input_schema))
    assert provider_problems(tool.input_schema) == []
    described = descriptors([tool], "openai", strict=True)
    assert described == descriptors([tool], "openai", strict=False)
    accepted_by_openai(described)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "pattern",
    [r"^\p{L}+$", r"^[[:alpha:]]+$", r"(?i)^[A-Z]+\z", re.compile(r"^(?!\d)\w+$")],
    ids=str,
)
def test_a_pattern_that_would_be_refused_is_told_in_words_and_still_enforced(pattern, strict):
    with echoing(Annotated[str, Field(pattern=pattern, description="A name.")]) as wb:
        [tool] = wb.tools()
        described = descriptors([tool], "openai", strict=strict)
        assert (wb.call("echo", value="ann").ok, wb.call("echo", value="1").ok) == (True, False)
    accepted_by_openai(described)
    assert (described[0]["function"]["strict"], strict_problems(tool.input_schema)) == (strict, [])
    assert described[0]["function"]["parameters"]["properties"]["value"] == {
        "type": "string",
        "description": f"A name. (pattern: {getattr(pattern, 'pattern', pattern)})",
    }


@pytest.mark.parametrize("pattern", [r"^\d{4}-\d{2}$", r"^(?:[a-z\-_.]+/)*?[^\s\]]{1,9}\.txt|x$"])
def test_a_pattern_that_all_can_read_is_kept(pattern):
    with echoing(Annotated[str, Field(pattern=pattern)]) as wb:
        schema = descriptor(wb.tools()[0], "anthropic")["input_schema"]
    assert schema["properties"]["value"] == {"type": "string", "pattern": pattern}


def test_the_values_of_a_dict_keep_their_type_when_the_pattern_of_its_keys_goes():
    with echoing(dict[Annotated[str, Field(pattern=r"^\p{L}$")], tuple[float, float]]) as wb:
        schema = descriptor(wb.tools()[0], "anthropic")["input_schema"]["properties"]["value"]
    assert schema["description"] == r"(pattern of keys: ^\p{L}$)"
    assert schema["additionalProperties"]["items"] == {"type": "number"}


def test_the_limit_on_properties_is_exact():
    def schema(count):
        properties = {f"p{n}": {"type": "integer"} for n in range(count)}
        return {"type": "object", "properties": properties, "additionalProperties": False}

    assert strict_problems(schema(5000)) == []
    assert strict_problems(schema(5001)) == [
        "The input has 5001 properties, and the limit is 5000."
    ]


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ({"type": "array"}, '"type": "object"'),
        ({"type": "object", "oneOf": [{}]}, "'oneOf' at its root"),
        ({"type": "object", "properties": {"a": {"$ref": "#/$defs/Gone"}}}, "'#/$defs/Gone'"),
        ({"type": "object", "properties": {"größe": {}}}, "'größe' must match"),
    ],
)
def test_one_tool_that_a_provider_would_reject_does_not_spoil_the_request(wb, schema, problem):
    add = wb.tools()[0]
    assert problem in provider_problems(schema)[0]
    with pytest.warns(UserWarning, match="'odd' is not offered"):
        offered = descriptors([replace(add, name="odd", input_schema=schema), add], "anthropic")
    assert [tool["name"] for tool in offered] == ["add"]


def test_too_many_tools_for_openai_points_to_selection(wb):
    add = wb.tools()[0]
    tools = [replace(add, name=f"add_{number}") for number in range(129)]
    accepted_by_openai(descriptors(tools[:128], "openai"))
    assert len(descriptors(tools, "anthropic")) == 129
    with pytest.raises(PluginError, match=r"at most 128 tools .* not 129.*wb\.select"):
        descriptors(tools, "openai")
