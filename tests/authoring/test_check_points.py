"""`plugins check` and `assert_contract`, for implementations and commands."""

import json
from typing import Any, Literal

import pytest
from pydantic import BaseModel
from typer.testing import CliRunner

from plughost import Application, PluginManifest, extension_point
from plughost.cli import build
from plughost.testing import assert_contract
from support.acme import Finding, application
from support.projects import project

RELEASED = """
    @api.registry.implements("lint", priority=60)
    def anything(text: str) -> list[dict] | None: ...
    @api.registry.implements("publish")
    def other(): ...
    @tool(command="count", description="Counts.", use_cases=["Count"])
    def rules_count(): ...
    @tool(command="list", description="Lists.", use_cases=["List"])
    def rules_list(): ...
"""


@pytest.fixture
def check(world):
    package = project(world, "rules", "")

    def check(register, *options):
        source = world.source("rules", register, manifest="description='Rules.'")
        (package / "__init__.py").write_text(source)
        command = ["plugins", "check", str(package.parent), *options]
        return CliRunner().invoke(build(application()), command)

    return check


def implementing(point, returned=Any, requires=(), **options):
    def it():
        pass

    it.__annotations__ = {"return": returned}

    class Plugin:
        manifest = PluginManifest(name="rules", version="1", description="R", requires=requires)

        def register(self, api):
            api.registry.implements(point, **options)(it)

    return Plugin


def test_the_report_lists_implementations_and_commands(check):
    assert check(RELEASED, "--strict").stdout.splitlines() == [
        "rules 1.0.0",
        "  rules_count: has side effects; the command count",
        "  rules_list: has side effects; the command list",
        "  rules:lint: implements lint with priority 60",
        "  rules:publish: implements publish with priority 50; needs network_access",
        "The check passed.",
    ]


def test_a_lost_implementation_or_command_and_a_new_capability_break(world, check):
    (world.cwd / "old.json").write_text(check(RELEASED, "--json").stdout)
    assert check(RELEASED, "--against", "old.json").exit_code == 0
    changed = RELEASED.replace('"lint"', '"fix"').replace('command="count",', "")
    changed = changed.replace('"publish"', '"publish", required_capabilities=["file_read"]')

    result = check(changed.replace('"list"', '"ls"'), "--against", "old.json", "--json")

    [plugin] = json.loads(result.stdout)["plugins"]
    assert [one["message"] for one in plugin["findings"] if one["rule"] == "breaking"] == [
        "'rules_count' no longer has the command 'count'.",
        "'rules_list' has its command renamed from 'list' to 'ls'.",
        "'rules:lint' was removed.",
        "'rules:publish' has a new capability to be granted: file_read.",
    ]
    assert result.exit_code == 1


class Own(BaseModel):
    line: int = 1
    message: str


class Other(BaseModel):
    line: str
    text: str


class Tree(BaseModel):
    children: list["Tree"]


@pytest.mark.parametrize(
    ("wanted", "declared", "said"),
    [
        (list[Finding], list[Own] | None, None),
        (list[Finding], list[dict[str, Any]], None),
        (list[Finding], Any, None),
        (str, None, None),
        (Literal["a", "b"], str, None),
        (float, int, None),
        (Tree, Tree, None),
        (list[Finding], Own, "it may be object, not array"),
        (str, str | int, "it may be integer, not string"),
        (Literal["a", "b"], Literal["c"], "it may be 'c', not 'a', 'b'"),
        (dict[str, int], dict[str, str], r"'\*' may be string, not integer"),
        (Finding, Other, "'message' is missing; 'text' is unknown .*; 'line' may be string"),
    ],
)
def test_a_return_type_is_warned_of_only_if_it_cannot_fit(wanted, declared, said):
    def point():
        pass

    point.__annotations__ = {"return": wanted}
    app = Application(extension_points=[extension_point(point)])
    plugin = implementing("point", declared)

    assert_contract(plugin, app=app, strict=said is None)
    if said:
        with pytest.raises(AssertionError, match=f"'rules:point' does not fit: {said}"):
            assert_contract(plugin, app=app)


@pytest.mark.parametrize(
    ("capability", "said"),
    [
        ("file_raed", "Did you mean 'file_read'"),
        ("file_write", "its point is read-only"),
        ("call:store", "does not require that plugin"),
    ],
)
def test_the_rules_for_capabilities_hold_for_an_implementation(capability, said):
    with pytest.raises(AssertionError, match=said):
        assert_contract(implementing("lint", required_capabilities=[capability]), app=application())


def test_calling_a_required_plugin_is_a_known_capability(world):
    world.plugin("store", allow=False)
    plugin = implementing("lint", requires=["store"], required_capabilities=["call:store"])

    assert_contract(plugin, app=application(), alongside=["store"])
