"""A server's JSON Schema: what the host publishes of it, and what it lets through."""

import pytest

from plughost._engine.runtimes.server.schemas import Checker, Unusable
from support import plain_servers as plain
from support.network import serving, site_of

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
NUMBER = {"type": "number"}


def of(**properties):
    return {"type": "object", "properties": properties}


def faults(schema, value):
    return {one.field: one.problem for one in Checker(schema, is_input=True).faults(value)}


def doubling(steps):
    twice = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(steps)}
    return of(a={"$ref": "#/$defs/d0"}) | {"$defs": twice | {f"d{steps}": NUMBER}}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (
            of(a={"$ref": "#/definitions/N"}) | {"definitions": {"N": NUMBER}, "$schema": DRAFT_7},
            1,
            "1",
        ),
        (of(a={"$ref": "#/properties/b~1c"}, **{"b/c": NUMBER}), 1, "1"),
        (of(a={"$ref": "#"}), {"a": {}}, {"a": 1}),
        ({"$ref": "#/definitions/In", "definitions": {"In": of(a=NUMBER)}}, 1, "1"),
        (of(a={"items": [NUMBER], "additionalItems": False}), [1], [1, 2]),
        (of(a={"minimum": 0, "exclusiveMinimum": True}), 1, 0),
        (of(a={"dependencies": {"x": ["y"]}}), {"x": 1, "y": 1}, {"x": 1}),
        (of(a={"pattern": r"^[\w-.]+$"}), "a-b.c", "a b"),
        (of(a={"pattern": r"^\p{L}+$"}), "żółć", "1"),
        (of(a={"pattern": r"^(?P<x>a)\Z"}), "a", "b"),
        (of(a={"pattern": r"^(a+)+$"}), "aaa", "a" * 5000 + "!"),
        (of(a={"type": "string", "format": "uri"}), "formats are the server's to judge", 1),
        (of(a={"type": "integer"}), 5.0, True),
    ],
)
def test_every_dialect_is_checked_as_its_author_meant(schema, good, bad):
    published = Checker(schema, is_input=True).schema

    assert faults(schema, {"a": good}) == {}
    assert faults(schema, {"a": bad}) != {}
    assert published["type"] == "object"
    assert not {"$schema", "$ref", "definitions"} & published.keys()


def test_faults_name_their_field_and_never_quote_a_value():
    optional = {"anyOf": [{"type": "null"}, of(size={"enum": ["s", "m"]})]}
    schema = of(count=NUMBER, shirt=optional) | {
        "required": ["name"],
        "additionalProperties": False,
    }

    assert faults(schema, {"count": "hunter2", "shirt": {"size": "hunter2"}, "cuont": 1}) == {
        "name": "is required",
        "count": 'is not of type "number"',
        "shirt.size": "must be one of 's', 'm'",
        "cuont": "is not a known name",
    }


def test_the_command_line_finds_a_type_that_is_only_implied(world):
    plain.add(world)
    schema = of(
        a={"allOf": [{"type": "string"}], "title": "A"}, b={"const": "2"}, c={"enum": ["3"]}
    )
    plain.serve_too(world, {"name": "odd", "inputSchema": schema})

    called = world.cli("call", "plain_odd", "a=1", "b=2", "c=3")

    assert called.stdout == '["odd", {"a": "1", "b": "2", "c": "3"}]\n'


def test_a_value_that_fits_two_choices_is_the_callers_fault():
    assert "more than one" in faults(of(a={"oneOf": [NUMBER, {"type": "integer"}]}), {"a": 1})["a"]


@pytest.mark.parametrize(("depth", "found"), [(1, ["a.a"]), (12, [""]), (60, [])])
def test_a_schema_that_doubles_with_each_level_is_checked_only_while_that_is_cheap(depth, found):
    schema, value = {"type": "object", "anyOf": [of(a={"$ref": "#"})] * 2}, {"a": 1}
    for _ in range(depth):
        value = {"a": value}

    assert list(faults(schema, value)) == found


def test_a_server_cannot_declare_a_file_parameter():
    schema = of(a={"type": "object", "x-file": True}, **{"x-file": NUMBER})

    assert Checker(schema, is_input=True).schema == of(a={"type": "object"}, **{"x-file": NUMBER})


@pytest.mark.parametrize(
    ("schema", "why"),
    [
        (None, "is missing"),
        ({"type": "string"}, "does not describe an object"),
        (of(a={"type": "nonsense"}), "not valid JSON Schema at 'properties.a.type'"),
        ({"properties": []}, "not valid JSON Schema"),
        ({"dependencies": {"a": ["b"]}, "dependentRequired": None}, "not valid JSON Schema"),
        (of(a={"pattern": "("}), "not valid JSON Schema"),
        (of(a={"$ref": "file:///etc/passwd"}), "never fetched"),
        (of(a={"$ref": "#/$defs/gone"}), "does not hold"),
        (doubling(40), "too long to check"),
        (doubling(5000), "too long a chain"),
    ],
)
def test_what_makes_a_schema_unusable(schema, why):
    with pytest.raises(Unusable, match=why):
        Checker(schema, is_input=True)


def test_one_unusable_tool_is_left_out_with_a_warning_and_nothing_is_fetched(world):
    plain.add(world)
    with serving(site_of(world.cwd), "127.0.0.1") as site:
        remote = of(a={"$ref": f"http://127.0.0.1:{site.port}/a.json"})
        odd = [{"inputSchema": remote}, {"inputSchema": []}, {"outputSchema": 1}]
        odd += [{"inputSchema": of(a={"const": float("nan")})}, {"description": "\ud83d"}]
        plain.serve_too(
            world, *({"name": f"odd{n}"} | one for n, one in enumerate(odd)), {"name": 7}
        )

        listed = world.cli("tools", "list")
        [record] = world.cli("plugins", "doctor", "--json").json["plugins"]

    assert ("plain_echo" in listed.stdout, "odd" in listed.stdout) == (True, False)
    assert "'odd0' is left out: its schema refers to another document" in listed.stderr
    assert (record["status"], record["hint"].count("is left out")) == ("loaded", len(odd))
    assert site.connections == 0


def test_arguments_that_do_not_fit_never_reach_the_server(world):
    plain.add(world)

    with world.open() as workbench:
        wrong = workbench.call("plain_echo", text=1)
        unsendable = workbench.call("plain_about", number=float("inf"))

    assert (wrong.error.code, wrong.meta["fields"]) == (
        "invalid_arguments",
        {"text": 'is not of type "string"'},
    )
    assert unsendable.error.code == "invalid_arguments"
