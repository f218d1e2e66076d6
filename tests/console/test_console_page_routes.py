"""What the server does for the page's forms, without a browser."""

import json
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from plughost.console._runs import MOST_RUNS


class Cash(BaseModel):
    kind: Literal["cash"]
    amount: Decimal
    on: datetime | None = None


class Points(BaseModel):
    kind: Literal["points"]
    amount: float
    on: int | None = None


def run(console, id, operation, typed=(), **arguments):
    order = {"operation": operation, "arguments": json.dumps(arguments), "typed": list(typed)}
    answer = console.post(f"/api/page/runs/{id}", json=order)
    while answer.status_code == 202:
        answer = console.get(f"/api/page/runs/{id}")
    return answer.json()


@pytest.fixture
def till(serve, shop):
    @shop.source.tool(read_only=True)
    def pay(
        by: Annotated[Cash | Points, Field(discriminator="kind")] | None = None,
        parts: list[Decimal] | tuple[Decimal, str] | None = None,
    ) -> str:
        return repr(parts or by.amount)

    return serve(sources=[shop.source])


@pytest.mark.parametrize(
    ("name", "text", "arrives"),
    [
        ("by", '{"kind": "cash", "amount": 19.90}', "Decimal('19.90')"),
        ("by", '{"kind": "points", "amount": 19.90, "on": 20240301}', "19.9"),
        ("parts", "[0.123456789012345678]", "[Decimal('0.123456789012345678')]"),
    ],
)
def test_digits_are_kept_inside_a_union(till, name, text, arrives):
    assert run(till, "a", "pay", [[name]], **{name: text})["data"] == arrives


def test_bare_digits_are_no_date_inside_a_union(till):
    answer = run(till, "a", "pay", [["by"]], by='{"kind": "cash", "amount": 1, "on": 20240301}')

    assert list(answer["meta"]["fields"]) == ["by.on"]


def test_an_id_runs_once_even_after_its_result_has_made_room(till, shop):
    assert run(till, "first", "refund", order="A") == run(till, "first", "refund", order="A")
    for number in range(MOST_RUNS):
        run(till, number, "echo")

    assert run(till, "first", "refund", order="A") == {"lost": "unknown"}
    assert shop.ran == ["refunded A"]


def test_a_call_that_was_said_not_to_have_arrived_never_runs(till, shop):
    assert till.get("/api/page/runs/late").status_code == 404

    assert run(till, "late", "refund", order="A")["error"]["code"] == "not_found"
    assert shop.ran == []
