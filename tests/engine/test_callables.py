"""Handlers as people write them: wrapped, bound, documented, and with typed keywords."""

import functools
import pkgutil
import sys
import typing
from dataclasses import dataclass
from typing import Annotated, Any, Generic, NotRequired, ParamSpec, Required, TypeVar, Unpack

import pytest
from pydantic import BaseModel, Field, validate_call
from typing_extensions import Doc, TypedDict

from plughost import ExecutionContext, FunctionToolSource
from support.functions import serving
from support.modes import in_every_mode

P = ParamSpec("P")
T = TypeVar("T")


def lookup(key: str, query: "Query", limit: int = 3) -> str:
    """Look something up.

    Args:
        key: The account's key.
        query: What to look for.
    """
    return f"{key} {query} {limit}"


Query = str


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return function(*args, **keywords)

    return wrapper


class Logged:
    """Logs each call."""

    def __init__(self, function):
        functools.update_wrapper(self, function)

    def __call__(self, *args, **keywords):
        """Log, and call."""
        return self.__wrapped__(*args, **keywords)


class Client:
    """Look something up.

    :param query: What to look for.
    """

    async def __call__(self, query: "Query", limit: int = 3) -> str:
        return lookup("k-42", query, limit)

    @logged
    def search(self, key: str, query: "Query", limit: int = 3) -> str:
        """Look something up.

        :param query: What to look for.
        """
        return lookup(key, query, limit)

    with_key = functools.partialmethod(search, key="k-42")


class Subclient(Client):
    def search(self, key: str, query: "Query", limit: int = 3) -> str:
        return lookup(key, query, limit)


def renamed(function, *args, **keywords):
    return functools.update_wrapper(functools.partial(function, *args, **keywords), function)


WRAPPED = {
    "keyword": functools.partial(lookup, key="k-42"),
    "position": functools.partial(lookup, "k-42"),
    "update_wrapper, keyword": renamed(lookup, key="k-42"),
    "update_wrapper, position": renamed(lookup, "k-42"),
    "nested": renamed(renamed(lookup, "k-42")),
    "decorated partial": logged(functools.partial(lookup, key="k-42")),
    "partial of decorated": functools.partial(logged(lookup), key="k-42"),
    "decorator class": Logged(renamed(lookup, "k-42")),
    "lru_cache": functools.lru_cache(functools.partial(lookup, key="k-42")),
    "validate_call": functools.partial(validate_call(lookup), key="k-42"),
    "staticmethod": staticmethod(functools.partial(lookup, key="k-42")),
    "object": Client(),
    "method": functools.partial(Client().search, key="k-42"),
    "overriding method": functools.partial(Subclient().search, "k-42"),
    "partialmethod": Client().with_key,
}


@pytest.mark.parametrize("way", WRAPPED)
def test_a_wrapped_function_keeps_its_signature_and_hides_what_is_bound(way):
    with serving(WRAPPED[way], name="find") as wb:
        [tool] = wb.tools()
        assert tool.description == "Look something up."
        assert tool.input_schema["properties"] == {
            "query": {"type": "string", "description": "What to look for."},
            "limit": {"type": "integer", "default": 3},
        }
        assert tool.output_schema == {"type": "string"}
        assert wb.call("find", query="cats").data == "k-42 cats 3"
        assert wb.call("find", query="cats", key="mine").error.code == "invalid_arguments"


def test_a_partial_has_its_functions_name_and_may_bind_what_has_no_schema():
    def count(database: "sqlite3.Connection", table: str):  # noqa: F821
        return database[table]

    with serving(functools.partial(count, database={"cats": 9})) as wb:
        assert wb.call("count", table="cats").data == 9
        assert wb.tools()[0].description == ""


def test_open_keywords_cannot_override_what_is_bound():
    def fetch(**options):
        return options

    with serving(functools.partial(fetch, token="k-42")) as wb:
        assert wb.call("fetch", page=1).data == {"token": "k-42", "page": 1}
        assert list(wb.call("fetch", token="mine").meta["fields"]) == ["token"]


@pytest.mark.parametrize("postponed", [True, False])
def test_a_type_that_is_imported_only_for_checking_is_named(postponed):
    if not postponed and sys.version_info < (3, 14):
        pytest.skip("only Python 3.14 can define such a function")
    source = """
def total(price: Decimal, count: int = 1): ...
def rounded(count: int) -> Decimal: ...
def extras(count: int, **more: Decimal): ...
"""
    names = {}
    exec("from __future__ import annotations" * postponed + source, names)
    register = FunctionToolSource().tool
    for name, subject in (("total", "parameter 'price'"), ("rounded", "return value")):
        with pytest.raises(ValueError, match=f"{subject} is not defined or imported at run time"):
            register(names[name])
    register(functools.partial(names["total"], price=1))
    register(data_model=int)(names["rounded"])
    register(names["extras"])


def test_a_class_gives_its_instance():
    @dataclass
    class Point:
        x: int
        y: int = 0

    class Route(BaseModel):
        stops: list[Point] = Field(default_factory=list)

    with serving(Point, Route) as wb:
        assert wb.call("Point", x=1).data == {"x": 1, "y": 0}
        assert wb.call("Route").data == {"stops": []}
        assert [tool.description for tool in wb.tools()] == ["", ""]


@pytest.mark.parametrize("maker", ["toolz:curry", "wrapt:PartialCallableObjectProxy"])
def test_other_libraries_partials_hide_what_is_bound_too(maker):
    bound = pkgutil.resolve_name(maker)(lookup, key="k-42")
    for function in (bound, logged(bound)):
        with serving(function) as wb:
            schema = wb.tools()[0].input_schema
            assert (list(schema["properties"]), schema["required"]) == (
                ["query", "limit"],
                ["query"],
            )
            assert wb.call("lookup", query="cats").data == "k-42 cats 3"


def test_a_decorator_that_hides_the_signature_is_named():
    with pytest.raises(ValueError, match=r"functools\.wraps"):
        FunctionToolSource().tool("hidden")(lambda *args, **keywords: None)


@in_every_mode
def test_bound_and_typed_keywords_and_docstrings_hold_in_every_mode(world, isolation):
    register = '''
        from functools import partial
        def tally(key: str, **counts: int):
            """Add up.

            Args:
                **counts: How many of each.
            """
            return [key, sum(counts.values())]
        tool(partial(tally, key="k-42"))
    '''
    world.plugin("shop", register, isolation=isolation)
    with world.open() as wb:
        schema = wb.tools()[0].input_schema
        assert schema["additionalProperties"] == {
            "type": "integer",
            "description": "How many of each.",
        }
        assert wb.call("tally", pears=2, figs="3").data == ["k-42", 5]
        for bad in ({"pears": "lots"}, {"pears": True}, {"key": 1}):
            assert list(wb.call("tally", **bad).meta["fields"]) == list(bad)


class Basic(typing.TypedDict, total=False):
    colour: Annotated[str, "A name."]
    size: "Required[int]"


class Options(Basic):
    tag: "NotRequired[str]"
    context: str


def test_unpacked_keywords_are_parameters():
    def draw(shape: str, context: ExecutionContext, **options: Unpack[Options]):
        return options

    with serving(draw) as wb:
        schema = wb.tools()[0].input_schema
        assert list(schema["properties"]) == ["shape", "colour", "size", "tag"]
        assert schema["properties"]["colour"]["description"] == "A name."
        assert (schema["required"], schema["additionalProperties"]) == (["shape", "size"], False)
        assert wb.call("draw", shape="o", size="2").data == {"size": 2}
        assert set(wb.call("draw", shape="o", size="big", hue=1).meta["fields"]) == {"size", "hue"}


def test_unpacked_keywords_may_be_generic_and_open():
    class Ranged(TypedDict, Generic[T], extra_items=bool):
        low: T
        steps: list[T]

    def plot(**options: Unpack[Ranged[int]]):
        return options

    with serving(plot) as wb:
        assert wb.call("plot", low="1", steps=[], grid=True).data["low"] == 1
        fields = wb.call("plot", low="a", steps=["b"], grid="c").meta["fields"]
    assert set(fields) == {"low", "steps.0", "grid"}


def test_keywords_may_be_models_with_limits():
    class Item(BaseModel):
        count: int = Field(gt=0)

    def order(**items: Item):
        return sum(item.count for item in items.values())

    with serving(order) as wb:
        assert wb.call("order", a={"count": 2}).data == 2
        assert list(wb.call("order", a={"count": 0}).meta["fields"]) == ["a.count"]
        assert list(wb.call("order", a={"count": 1, "cuont": 2}).meta["fields"]) == ["a.cuont"]


@pytest.mark.parametrize(
    "kind", [Any, object, P.kwargs, dict[str, Any], "Undefined", functools.partial]
)
def test_keywords_that_cannot_be_checked_stay_open(kind, caplog):
    def echo(**anything: kind):
        return anything

    with serving(echo) as wb:
        assert wb.tools()[0].input_schema["additionalProperties"] is True
        assert wb.call("echo", a=[1]).data == {"a": [1]}
    is_meant = kind not in ("Undefined", functools.partial)
    assert ("'echo' does not check **anything" in caplog.text) is not is_meant


DOCSTRINGS = {
    "google": """Count values.

    Args:
        values (list): The numbers,
            in any order.
        low, high: A bound.

    Keyword Args:
        bins: Buckets: how many.

    Note:
        It is slow.
    """,
    "numpy": """Count values.

    Parameters
    ----------
    values : list of float
        The numbers,
        in any order.

    low, high : float
        A bound.

    Other Parameters
    ----------------
    bins : int, optional
        Buckets: how many.

    Note
    ----
    It is slow.
    """,
    "sphinx": """Count values.

    :param values: The numbers,
        in any order.
    :type values: list
    :param float low: A bound.
    :param high: A bound.
    :keyword bins: Buckets: how many.
    :returns: Note that it is slow.
    """,
}


@pytest.mark.parametrize("style", DOCSTRINGS)
def test_a_docstring_describes_the_parameters_and_keeps_the_rest(style):
    def histogram(values: list[float], low: float, high: float, *, bins: int = 10): ...

    histogram.__doc__ = DOCSTRINGS[style]
    with serving(histogram) as wb:
        [tool] = wb.tools()
    assert {name: one["description"] for name, one in tool.input_schema["properties"].items()} == {
        "values": "The numbers,\nin any order.",
        "low": "A bound.",
        "high": "A bound.",
        "bins": "Buckets: how many.",
    }
    assert tool.description.startswith("Count values.\n\n")
    assert tool.description.endswith("t is slow.")
    assert "bins" not in tool.description


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    whatever it takes",
        "Args:\n    a: First.\n    color: Passed on.",
        ":param b: Never zero.",
    ],
    ids=["prose", "a key outside the schema", "a second description"],
)
def test_a_section_stays_unless_the_schema_holds_all_of_it(section):
    def plot(a, b: Annotated[int, "Second."], **style): ...

    plot.__doc__ = f"Plot.\n\n{section}"
    with serving(plot) as wb:
        assert wb.tools()[0].description == plot.__doc__


def test_a_documented_type_is_kept_where_it_says_more_than_the_annotation():
    def plot(a, b: str, c: float, d: int):
        """Plot.

        Other parameters
        ----------------
        a : array_like
            Points.
        b : {'line', 'bar'}
            Kind.
        c : the height in metres
        d : int, default=1
            Count.
        """

    with serving(plot) as wb:
        [tool] = wb.tools()
    assert [one["description"] for one in tool.input_schema["properties"].values()] == [
        "Points. (array_like)",
        "Kind. ({'line', 'bar'})",
        "(the height in metres)",
        "Count.",
    ]
    assert tool.description == "Plot."


def test_the_nearest_description_wins():
    def sort(
        a: Annotated[int, "Text.", Field(gt=0)],
        b: Annotated[int, Doc("Text.")] = 1,
        c: Annotated[int, "Text."] | None = None,
        d: Annotated[int, Field(description="Text."), "Unused."] = 1,
        e: int = Field(1, description="Text."),
    ):
        """Args and more.

        Args:
            a: Unused.
            e: Unused.
        """

    with serving(sort, description="Sort.") as wb:
        properties = wb.tools()[0].input_schema["properties"]
        assert not wb.call("sort", a=0).ok
    assert [one["description"] for one in properties.values()] == ["Text."] * 5


def test_the_docstring_parser_is_imported_only_for_a_section(world):
    world.plugin("plain", 'def one(a: int):\n  "Arguments: none."\ntool(one)')
    program = """
        import sys
        from plughost import Workbench
        print(Workbench.open().call("one", a=1).ok, "docstring_parser" in sys.modules)
    """
    assert world.python(program).text == "True False\n"
