"""Calls with any arguments, alone and as the steps of a workflow."""

import datetime
import json
from typing import Annotated, Literal

import jsonschema
import pytest
import tomlkit
from hypothesis import assume, example, given
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from properties.shared import any_text, json_like, scalars, seeded, texts
from pydantic import BaseModel, Field

from plughost import Envelope, ErrorCode
from plughost._engine.model.request import CallOptions
from plughost.workflows import WorkflowError, run_workflow
from support.functions import serving

anything = st.recursive(
    scalars | st.binary(max_size=4) | st.dates() | st.decimals() | st.builds(object),
    lambda x: st.lists(x, max_size=3) | st.tuples(x) | st.dictionaries(scalars, x, max_size=3),
)


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(9, ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: dict[str, float] = {}


def adopt(
    pet: Cat | Dog,
    count: int,
    size: Annotated[float, Field(gt=0)] = 1.0,
    when: datetime.date | None = None,
    pair: tuple[int, bool] = (1, True),
    either: int | bool | str = 0,
    litter: list[Cat] = (),
):
    return True


def echo(value=None):
    return value


@pytest.fixture
def wb():
    with serving(adopt, echo, read_only=True) as workbench:
        yield workbench


@seeded
@given(
    name=st.sampled_from(["adopt", "echo"]) | any_text,
    arguments=anything
    | json_like.map(json.dumps)
    | st.dictionaries(st.sampled_from(["value", "pet", "count", "litter"]), anything),
    from_model=st.booleans(),
)
def test_a_call_always_returns_an_envelope_that_is_json(wb, name, arguments, from_model):
    result = wb._loop.run(wb._host.call(name, arguments, CallOptions(from_model=from_model)))
    assert Envelope.from_dict(result.to_dict()).ok == result.ok
    assert json.dumps(result.to_dict(), allow_nan=False, ensure_ascii=False).encode()
    # Neither handler can raise, so a plugin_error would be the host's own fault.
    assert result.ok or result.error.code in set(ErrorCode) - {ErrorCode.PLUGIN_ERROR}


def test_arguments_valid_under_the_published_schema_are_accepted(wb):
    schema = wb.tools()[0].input_schema

    @seeded
    @given(from_schema(schema))
    @example({"pet": {"kind": "cat", "lives": 3.0}, "count": 1e20})
    def check(arguments):
        # The generator knows an older draft, without prefixItems.
        assume(jsonschema.Draft202012Validator(schema).is_valid(arguments))
        assert wb.invoke("adopt", json.dumps(arguments)).unwrap()

    check()


expressions = st.lists(
    st.sampled_from(
        [
            "data",
            "steps",
            "a",
            "b",
            ".",
            "[",
            "]",
            "0",
            "*",
            "?",
            "(",
            ")",
            "length",
            "to_number",
            "@",
            "==",
            ">",
            "`",
            "'",
            "|",
            "&",
            "{",
            "}",
            ":",
            ",",
        ]
    ),
    max_size=7,
).map("".join)
steps = st.fixed_dictionaries(
    {"call": st.sampled_from(["echo", "adopt", "absent"])},
    optional={
        "args": st.dictionaries(st.sampled_from(["value", "x"]), st.floats() | st.dates() | texts),
        "args_from": st.dictionaries(st.just("value"), expressions),
        "expect": st.lists(expressions, max_size=2) | expressions | st.integers(),
        "show": expressions,
        "needs": st.lists(st.sampled_from("abc"), max_size=2),
    },
)


@seeded
@given(steps=st.dictionaries(st.sampled_from("ab"), steps))
def test_any_workflow_gives_a_report_or_is_refused_with_a_message(wb, tmp_path, steps):
    (file := tmp_path / "workflow.toml").write_text(
        tomlkit.dumps({"version": 1, "steps": steps}), "utf-8"
    )
    try:
        assert run_workflow(wb, file).steps.keys() == steps.keys()
    except WorkflowError as error:
        assert error.message  # noqa: PT017
