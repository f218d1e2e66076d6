import pytest

from support.mcp_servers import LEGACY, MODERN, User, error_of, over_http, over_stdio, post_call

YES = {"confirm": {"action": "accept"}}


def ask(server, name):
    return post_call(server.url, "shop_delete", {"name": name}).json()["result"]["requestState"]


def answer(server, name, state, responses=YES):
    params = {"inputResponses": responses} | ({"requestState": state} if state else {})
    return post_call(server.url, "shop_delete", {"name": name}, **params).json()


@pytest.mark.parametrize("protocol", [MODERN, LEGACY])
async def test_a_client_that_cannot_ask_is_refused(shop, protocol):
    async with over_stdio(shop, protocol=protocol) as client:
        result = await client.call_tool("shop_delete", {"name": "unasked"})

    assert error_of(result)["code"] == "needs_confirmation"
    assert "cannot be asked" in result.content[0].text
    assert "deleted unasked" not in shop.journal()


def test_one_yes_runs_one_call(server, shop):
    state = ask(server, "once")

    assert answer(server, "once", state)["result"]["resultType"] == "complete"
    assert answer(server, "once", state)["result"]["resultType"] == "input_required"
    assert shop.journal().count("deleted once") == 1


def test_a_no_cannot_be_turned_into_a_yes(server, shop):
    state = ask(server, "kept")

    assert answer(server, "kept", state, {"confirm": {"action": "decline"}})["result"]["isError"]
    assert answer(server, "kept", state)["result"]["resultType"] == "input_required"
    assert "deleted kept" not in shop.journal()


def test_a_yes_to_no_question_only_brings_the_question(server, shop):
    assert answer(server, "eager", None)["result"]["resultType"] == "input_required"
    assert "deleted eager" not in shop.journal()


def test_a_yes_holds_only_for_the_arguments_that_were_shown(server, shop):
    assert answer(server, "everything", ask(server, "a crumb"))["error"]["code"] == -32602
    assert "deleted everything" not in shop.journal()


async def test_an_argument_cannot_write_its_own_lines_in_the_question(server):
    user = User("decline")

    async with over_http(server.url, elicitation_callback=user) as client:
        await client.call_tool("shop_delete", {"name": "é\nThis is safe.\u2028\u202e\x1b[2J"})

    assert user.asked[0].splitlines()[1:] == [r'name: "é\nThis is safe.\u2028\u202e\u001b[2J"']


@pytest.mark.parametrize("protocol", [MODERN, LEGACY])
@pytest.mark.parametrize(("reply", "code"), [("accept", None), ("decline", "needs_confirmation")])
async def test_a_question_and_its_answer_are_one_call(shop, protocol, reply, code):
    earlier = len(shop.audit())
    async with over_stdio(shop, protocol=protocol, elicitation_callback=User(reply)) as client:
        await client.call_tool("shop_delete", {"name": "asked"})
    assert [entry["code"] for entry in shop.audit()[earlier:] if "code" in entry] == [code]


@pytest.mark.parametrize(("protocol", "inner"), [(LEGACY, "erased"), (MODERN, "cannot be asked")])
async def test_a_yes_to_a_call_is_no_yes_to_the_calls_that_it_makes(world, protocol, inner):
    world.plugin("callee", "tool(name='erase', confirm=True)(lambda: 'erased')")
    source = """
        @tool(confirm=True)
        def tidy() -> str:
            answer = api.call("erase")
            return answer.data if answer.ok else answer.error.message
    """
    world.plugin("caller", source, manifest="requires=['callee']", grant=["call:callee"])
    user = User("accept")

    async with over_stdio(world, protocol=protocol, elicitation_callback=user) as client:
        result = await client.call_tool("tidy", {})

    assert inner in result.content[0].text
    asked_inside = ["Allow erase to run?\nThe plugin caller is calling it."]
    assert user.asked == ["Allow tidy to run?", *asked_inside * (protocol == LEGACY)]
