from __future__ import annotations

import datetime
import enum
import math
import socket
from dataclasses import dataclass
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from plughost import ExecutionContext, FunctionToolSource, Session
from support.functions import serving


class Address(BaseModel):
    city: str
    floor: int = 0


class Colour(enum.Enum):
    RED = "red"


def ship(to: Address, count: int = 1, weight: float = 1.0, stops: list[Address] | None = None):
    return [to.city, count, weight]


def add(first: int, second: float = 0):
    return first + second


@pytest.mark.parametrize(
    ("name", "arguments", "field", "hint"),
    [
        ("add", {"frist": 1}, "frist", "Did you mean 'first'?"),
        ("add", {}, "first", ""),
        ("add", {"first": "one"}, "first", ""),
        ("add", {"first": True}, "first", ""),
        ("add", {"first": 3.7}, "first", ""),
        ("add", {"first": 1, "second": math.nan}, "second", ""),
        ("ship", {"to": {"city": "x", "flor": 1}}, "to.flor", "Did you mean 'floor'?"),
        ("ship", {"to": {"city": "x", "floor": False}}, "to.floor", ""),
        ("ship", {"to": {"city": "x"}, "stops": [{"city": "y", "z": 1}]}, "stops.0.z", "city"),
    ],
)
def test_a_bad_argument_is_named(name, arguments, field, hint):
    with serving(add, ship) as wb:
        result = wb.invoke(name, arguments)
    assert result.error.code == "invalid_arguments"
    assert repr(field) in result.error.message
    assert field in result.meta["fields"]
    assert hint in result.error.hint


def test_a_value_that_means_the_same_is_accepted():
    with serving(add) as wb:
        assert [wb.call("add", first=value).data for value in (5, 5.0, "5")] == [5, 5, 5]


def test_an_error_does_not_quote_the_value():
    with serving(add) as wb:
        assert "hunter2" not in str(wb.call("add", first="hunter2").to_dict())


def test_an_unknown_operation_gets_the_nearest_name():
    with serving(add, ship) as wb:
        error = wb.call("shpi").error
    assert (error.code, error.hint) == ("unknown_operation", "Did you mean 'ship'?")


def test_any_parameter_name_works():
    def odd(name: str, title: str, config: int, schema: int, timeout: int, self: int, _x: int = 7):
        return [name, title, config, schema, timeout, self, _x]

    with serving(odd) as wb:
        result = wb.call("odd", name="n", title="t", config=1, schema=2, timeout=3, self=4, _x=5)
        [tool] = wb.tools()
    assert result.data == ["n", "t", 1, 2, 3, 4, 5]
    assert tool.input_schema["required"] == ["name", "title", "config", "schema", "timeout", "self"]
    assert tool.input_schema["properties"]["_x"] == {"type": "integer", "default": 7}


def test_local_and_recursive_models_work_with_postponed_annotations():
    class Leaf(BaseModel):
        owner: Owner | None = None

    class Owner(BaseModel):
        name: str

    class Tree(BaseModel):
        leaf: Leaf
        children: list[Tree] = []

    def echo(tree: Tree) -> Tree:
        return tree

    tree = {
        "leaf": {"owner": {"name": "x"}},
        "children": [{"leaf": {"owner": None}, "children": []}],
    }
    with serving(echo) as wb:
        [tool] = wb.tools()
        assert wb.call("echo", tree=tree).data == tree
    assert tool.output_schema["type"] == "object"
    jsonschema.validate({"tree": tree}, tool.input_schema)
    jsonschema.validate(tree, tool.output_schema)


def test_json_forms_reach_the_handler_as_python_types_even_in_a_strict_model():
    class When(BaseModel):
        model_config = ConfigDict(strict=True)
        day: datetime.date

    @dataclass
    class Point:
        x: int

    def typed(when: When, colour: Colour, pair: tuple[int, str], point: Point):
        return [type(value).__name__ for value in (when.day, colour, pair, point)]

    with serving(typed) as wb:
        result = wb.call(
            "typed", when={"day": "2026-01-02"}, colour="red", pair=[1, "a"], point={"x": 1}
        )
    assert result.data == ["date", "Colour", "tuple", "Point"]


def test_fields_give_descriptions_defaults_and_bounds():
    def page(
        size: Annotated[int, Field(description="Rows.", le=9)] = 3,
        order: Literal["up", "down"] = Field("up", description="Which way."),
        most: float = math.inf,
    ):
        return [size, order]

    with serving(page) as wb:
        properties = wb.tools()[0].input_schema["properties"]
        assert wb.call("page").data == [3, "up"]
        assert wb.call("page", size=10).error.code == "invalid_arguments"
    assert properties["size"] == {
        "type": "integer",
        "description": "Rows.",
        "maximum": 9,
        "default": 3,
    }
    assert properties["most"] == {"type": "number"}


def test_the_context_and_the_session_are_filled_by_the_host_alone():
    def who(context: ExecutionContext, session: Session):
        return [context.user_id, session.loaded]

    with serving(who) as wb:
        assert wb.tools()[0].input_schema["properties"] == {}
        assert wb.invoke("who", context=ExecutionContext(user_id="u")).data == ["u", False]
        assert wb.call("who", context={"user_id": "root"}).error.code == "invalid_arguments"


def test_a_parameter_without_a_schema_is_refused_at_registration():
    def connect(port: int, sock: socket.socket): ...
    def unknown(thing: Undefined): ...  # noqa: F821
    def many(*things: int): ...

    for function, name in ((connect, "sock"), (unknown, "thing"), (many, "things")):
        with pytest.raises(ValueError, match=f"'{function.__name__}'.*parameter '{name}'"):
            FunctionToolSource().tool(function)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('\ufeff{"value": 1}\r\n', None),
        ('{"value": ' + "[" * 63 + "]" * 63 + "}", None),
        ('{"value": ' + "[" * 64 + "]" * 64 + "}", "input_too_large"),
        ("[" * 100_000, "input_too_large"),
        ('{"value": "' + "x" * 8388608 + '"}', "input_too_large"),
        (" " * 8388609, "input_too_large"),
        ('{"value": NaN}', "invalid_arguments"),
        ('{"value": 1e999}', "invalid_arguments"),
        ('{"value": "\ud800"}', "invalid_arguments"),
        ("{broken", "invalid_arguments"),
        ("[1]", "invalid_arguments"),
        ("null", "invalid_arguments"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_json_text_is_held_to_the_limits(text, code):
    def take(value):
        return True

    with serving(take) as wb:
        error = wb.invoke("take", text).error
    assert (error and error.code) == code


def test_arguments_that_contain_themselves_are_refused():
    def take(value): ...

    loop = []
    loop.append(loop)
    with serving(take) as wb:
        assert wb.call("take", value=loop).error.code == "input_too_large"


looks = []


def look(value):
    """Counts the members that pydantic looks at, which is what a refusal costs."""
    looks.append(1)
    return value


Looked = Annotated[int, BeforeValidator(look)]


class Nested(BaseModel):
    type: list[Looked]


MANY = 20_000


@pytest.mark.parametrize(
    ("kind", "value", "field"),
    [
        (list[Looked], ["a"] * MANY, "x.0"),
        (tuple[Looked, ...], ["a"] * MANY, "x.0"),
        (dict[str, Looked], dict.fromkeys(map(str, range(MANY)), "a"), "x.0"),
        (list[list[Looked]], [["a"] * 100] * 200, "x.0.0"),
        (Nested | None, {"type": ["a"] * MANY}, "x.type.0"),
        (Nested, {"type": ["a"], **dict.fromkeys(map(str, range(MANY)))}, "x.0"),
    ],
    ids=["list", "tuple", "dict", "lists", "model", "unknown keys"],
)
def test_a_large_input_is_refused_at_its_first_fault(kind, value, field):
    def take(x: kind): ...

    def give(x) -> kind:
        return x

    with serving(take, give) as wb:
        looks.clear()
        assert field in wb.call("take", x=value).meta["fields"]
        assert f"'{field.removeprefix('x.')}'" in wb.call("give", x=value).error.message
    assert len(looks) <= 3


def test_faults_early_in_a_large_input_do_not_hide_its_size():
    def take(flags: list[int], x: list[Looked]): ...

    with serving(take) as wb:
        looks.clear()
        assert not wb.call("take", flags=[True] * 10, x=["a"] * MANY).ok
    assert looks == []


def test_a_small_input_has_all_its_faults_named_and_a_large_good_one_passes():
    def take(x: Nested):
        return sum(x.type)

    with serving(take) as wb:
        assert list(wb.call("take", x={"type": ["a", 1, "b"]}).meta["fields"]) == [
            "x.type.0",
            "x.type.2",
        ]
        assert wb.call("take", x={"type": ["1"] * MANY}).data == MANY
