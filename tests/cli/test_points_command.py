import json

from typer.testing import CliRunner

from plughost import Application, FunctionToolSource
from plughost.cli import build
from support.acme import application


def points(*options):
    return CliRunner().invoke(build(application()), ["plugins", "points", *options]).stdout


def test_each_point_is_listed_with_its_plugins_in_calling_order(world):
    world.plugin("late", "api.registry.implements('publish')(lambda: None)")
    early = "api.registry.implements('publish', priority=60)(lambda: None)"
    world.plugin("early", early, manifest="eager=True", grant=["network_access"])

    lint, _, publish = points().split("\n\n")

    assert lint.splitlines() == [
        "lint(text: str, path: str = '-') -> list[Finding]",
        "  description  Report what is wrong with a text.",
        "  terms        read-only",
        "  plugins      None. To write one, run: plughost plugins new NAME --implements lint",
    ]
    assert publish.splitlines()[1:] == [
        "  terms    has side effects; needs network_access; times out after 5 s",
        "  plugins  early (priority 60)",
        "           late (priority 50) lacks network_access. To grant it, run: "
        "plughost plugins allow late --grant network_access",
    ]

    world.forget_imports()
    plugins = json.loads(points("--json"))["points"][2]["plugins"]
    assert [(one["name"], one["missing_grants"]) for one in plugins] == [
        ("early", []),
        ("late", ["network_access"]),
    ]
    assert world.journal() == []


def test_an_application_with_no_points_loads_nothing(world):
    world.plugin("bystander")

    assert world.cli("plugins", "points").stdout == "plughost declares no extension points.\n"
    assert world.journal() == []


def test_a_plugins_author_can_see_the_services():
    services = FunctionToolSource("site")

    @services.tool(required_capabilities=["site_read"], read_only=True)
    def get_page(slug: str) -> str:
        """Return a page."""

    program = build(Application("press", services=[services]))
    shown = CliRunner().invoke(program, ["plugins", "points"]).stdout
    listed = json.loads(CliRunner().invoke(program, ["plugins", "points", "--json"]).stdout)

    assert shown.splitlines()[2:] == [
        "get_page, a service for plugins",
        "  description  Return a page.",
        "  terms        read-only; needs site_read",
        "  call         api.call('get_page', slug=…)",
    ]
    assert listed["services"][0]["output_schema"] == {"type": "string"}
