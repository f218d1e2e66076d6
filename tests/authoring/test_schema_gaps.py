from datetime import date
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field, TypeAdapter, create_model

from plughost._engine.base.schema_gaps import ABSENT, UNKNOWN, input_gaps, output_gaps
from plughost._engine.schema.publishing import schema_of


class Tree(BaseModel):
    size: int
    children: list["Tree"]


class RoughTree(BaseModel):
    size: float
    children: list["RoughTree"]


def model(**fields):
    return create_model("Model", **fields)


def within(kind, **limits):
    return Annotated[kind, Field(**limits)]


def schema(kind):
    return schema_of(TypeAdapter(kind), "validation")


def gaps(compare, old, new):
    return [(".".join(gap.path), gap.what) for gap in compare(schema(old), schema(new))]


NARROWINGS = [
    (float, int, "", "a fraction"),
    (str | None, str, "", "null"),
    (Any, str, "", "a value of any type"),
    (str, Literal["a"], "", "values outside a fixed list"),
    (Literal["a", "b"], Literal["a"], "", 'the value "b"'),
    (bool, Literal[True], "", "the value false"),
    (int, within(int, le=10), "", "values above 10"),
    (within(float, ge=0), within(float, gt=0), "", "values of 0 or below"),
    (str, within(str, max_length=3), "", "more than 3 characters"),
    (list[int], within(list[int], min_length=1), "", "fewer than 1 items"),
    (
        within(int, multiple_of=2),
        within(int, multiple_of=4),
        "",
        "values that are no multiple of 4",
    ),
    (str, date, "", 'values that break format = "date"'),
    (list[int | str], list[int], "*", "text"),
    (tuple[int, float], tuple[int, int], "1", "a fraction"),
    (dict[str, float], dict[str, int], "*", "a fraction"),
    (model(a=(int, 1)), model(a=int), "a", ABSENT),
    (model(a=model(b=float) | None), model(a=model(b=int) | None), "a.b", "a fraction"),
]


@pytest.mark.parametrize(("wide", "narrow", "place", "what"), NARROWINGS)
def test_an_input_may_widen_and_an_output_may_narrow(wide, narrow, place, what):
    assert gaps(input_gaps, wide, narrow) == gaps(output_gaps, narrow, wide) == [(place, what)]
    assert gaps(input_gaps, narrow, wide) == gaps(output_gaps, wide, narrow) == []


def test_a_key_may_be_added_but_not_removed():
    short, long = model(a=int), model(a=int, b=(int, 0))

    assert gaps(input_gaps, short, long) == gaps(output_gaps, short, long) == []
    assert gaps(input_gaps, long, short) == [("b", UNKNOWN)]
    assert gaps(output_gaps, long, short) == [("b", ABSENT)]


def test_recursive_types_are_compared_to_the_end():
    assert gaps(input_gaps, Tree, RoughTree) == []
    assert gaps(input_gaps, RoughTree, Tree)[0] == ("size", "a fraction")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (within(int, gt=0), within(int, ge=1)),
        (int | str, str | int),
        (model(a=int), create_model("Renamed", a=within(int, description="New words."))),
    ],
)
def test_another_spelling_is_no_change(one, other):
    assert gaps(input_gaps, one, other) == gaps(input_gaps, other, one) == []


KINDS = [kind for narrowing in NARROWINGS for kind in narrowing[:2]]
VALUES = [None, True, False, -1, 0, 2, 11, 0.5, "", "a", "b", "long", [], [1], ["a"], [1, 2]]
VALUES += [[1, 0.5], {}, {"a": 1}, {"a": 0.5}, {"a": None}, {"a": {"b": 0.5}}, {"z": 1}]


@settings(deadline=None, database=None, derandomize=True, max_examples=400)
@given(st.sampled_from(KINDS), st.sampled_from(KINDS))
def test_a_validator_finds_no_loss_where_no_gap_was_found(old, new):
    before, after = Draft202012Validator(schema(old)), Draft202012Validator(schema(new))
    lost = [value for value in VALUES if before.is_valid(value) and not after.is_valid(value)]

    assert not lost or gaps(input_gaps, old, new)
