import pytest

SHOP = """
@tool(read_only=True)
def shop_weather(city: str) -> str:
    "Get the [bold]weather forecast for a city."

@tool(required_capabilities=["network_access"])
def shop_mail(to: str) -> None:
    "Send an email."
"""


@pytest.fixture(autouse=True)
def _shop(world):
    world.plugin("shop", SHOP, top="print('chatter')")


def test_the_list_shows_what_is_permitted(world):
    tools = world.cli("tools", "list", "--json").json["tools"]
    assert {t["name"]: t["permitted"] for t in tools} == {"shop_mail": False, "shop_weather": True}
    assert "Get the [bold]weather" in world.cli("tools", "list").stdout
    assert world.cli("tools", "list", "--plugin", "shop", "--json").json["tools"] == tools
    assert "Did you mean 'shop'?" in world.cli("tools", "list", "--plugin", "shpo").stderr


@pytest.mark.parametrize(
    ("provider", "schema"),
    [("openai", "parameters"), ("anthropic", "input_schema"), ("mcp", "inputSchema")],
)
def test_a_providers_format_holds_only_permitted_operations(world, provider, schema):
    result = world.cli("tools", "list", "--format", provider)
    [descriptor] = result.json
    assert descriptor.get("function", descriptor)[schema]["required"] == ["city"]
    assert "shop_mail" in result.stderr


def test_show_gives_the_schema_and_the_missing_grant(world):
    shown = world.cli("tools", "show", "shop_mail").stdout
    assert "plughost plugins allow shop --grant network_access" in shown
    assert '"to": {' in shown
    misspelt = world.cli("tools", "show", "shop_mial", "--json")
    assert (misspelt.exit_code, misspelt.json["error"]["hint"]) == (1, "Did you mean 'shop_mail'?")


def test_find_answers_with_what_fits_or_with_nothing(world):
    [match] = world.cli("tools", "find", "weather", "forecast", "--json").json["matches"]
    assert match["name"] == "shop_weather"
    assert "No permitted operation fits" in world.cli("tools", "find", "xqzt").stdout
