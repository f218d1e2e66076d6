"""A fault in a union is told of the member that was meant, at a path that the caller knows."""

from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from support.console_shop import Card, Transfer
from support.functions import serving


class Words(BaseModel):
    content: str


class Text(BaseModel):
    type: Literal["text"]
    text: Words


class Image(BaseModel):
    type: Literal["image"]
    text: Words
    width: int


def take(
    pay: Card | Transfer | None = None,
    tagged: Annotated[Text | Image, Field(discriminator="type")] | None = None,
    blocks: list[Text | Image] = (),
    size: Annotated[int, Field(gt=0)] | Literal["auto"] = 1,
    names: str | list[str] = "",
    same: dict[str, int | dict[str, int]] | None = None,
) -> None:
    pass


@pytest.mark.parametrize(
    ("arguments", "fields"),
    [
        ({"pay": {"number": "1"}}, {"pay.cvc": "is required", "pay.expiry": "is required"}),
        ({"pay": {"iban": 5}}, {"pay.iban": "must be a valid string"}),
        ({"tagged": {"type": "text", "text": {}}}, {"tagged.text.content": "is required"}),
        (
            {"blocks": [{"type": "image", "text": {"content": ""}}]},
            {"blocks.0.width": "is required"},
        ),
        ({"size": -1}, {"size": "must be greater than 0"}),
        ({"size": "big"}, {"size": "must be a valid integer, or 'auto'"}),
        ({"names": 2024}, {"names": "must be a valid string, or a valid list"}),
        ({"names": ["a", 2]}, {"names.1": "must be a valid string"}),
        ({"same": {"b": {"a": None}}}, {"same.b.a": "must be a valid integer"}),
    ],
)
def test_only_the_member_that_was_meant_is_blamed(world, arguments, fields):
    with serving(take) as wb:
        assert wb.invoke("take", arguments).meta["fields"] == fields


def test_when_no_member_is_nearer_each_is_named(world):
    with serving(take) as wb:
        [(path, problem)] = wb.call("take", pay={}).meta["fields"].items()

    assert path == "pay"
    assert "as Card, 'number' is required" in problem
    assert "as Transfer, 'iban' is required" in problem


class Node(BaseModel):
    values: list[int] = []
    child: "Node | int | None" = None


def test_a_fault_deep_in_a_recursive_union_is_found(world):
    def walk(node: Node) -> None:
        pass

    node = {"values": ["x"] * 200}
    for _ in range(30):
        node = {"child": node}

    with serving(walk) as wb:
        first, *_ = wb.call("walk", node=node).meta["fields"]

    assert first == "node" + ".child" * 30 + ".values.0"
