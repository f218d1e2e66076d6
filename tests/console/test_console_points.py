"""The console of an application with extension points, services and gated objects."""

import pytest
from playwright.sync_api import expect

from plughost import FunctionToolSource
from support.acme import application
from support.console_browser import panel, press, say, stored, visit
from support.model_server import Call

RULES = """
    api.registry.implements("publish", priority=60)(lambda: None)

    @tool
    async def rules_tidy(patience: float = 600) -> list[bool]:
        try:
            async with asyncio.timeout(patience):
                return [(await api.acall("erase", page=p, password="hunter2")).ok for p in "ab"]
        except TimeoutError:
            await asyncio.sleep(0.2)
            return []
"""


@pytest.fixture
def erased():
    return []


@pytest.fixture
def acme(world, model, serve, erased):
    services = FunctionToolSource("services")

    @services.tool(required_capabilities=[], confirm=True)
    def erase(page: str, password: str) -> None:
        """Erase a page."""
        erased.append(page)

    world.plugin("rules", RULES, timeout=600)
    world.install("hooks", "", group="acme.hooks")
    app = application(services=[services], object_groups=["acme.hooks"])
    app._home().allow("hooks")
    return serve(app=app, sources=[])


def test_the_api_tells_points_and_objects_and_no_service(acme):
    hooks, rules = acme.get("/api/plugins").json()["plugins"]

    assert (hooks["object_group"], hooks["operations"], hooks["points"]) == ("acme.hooks", [], [])
    assert rules["operations"] == ["rules_tidy"]
    assert rules["points"] == [{"name": "publish", "priority": 60}]
    assert rules["capabilities"] == {"asked": ["network_access"], "granted": []}


def test_an_approval_is_withdrawn_when_its_caller_gives_up(model, acme, erased):
    model.script([Call("rules_tidy", {"patience": 1})], "It gave up.")

    answer = acme.chat("Tidy up")

    [call], [asked], [decision] = map(answer.of, ("call", "approval", "decision"))
    assert (asked["name"], asked["caller"], asked["within"]) == ("erase", "rules", call["id"])
    assert (decision["id"], decision["withdrawn"]) == (asked["id"], True)
    assert (acme.decide(asked, True).status_code, erased) == (404, [])


def test_stopping_withdraws_the_approval_of_a_nested_call(model, acme, erased):
    model.script([Call("rules_tidy", {})])

    with acme.chatting("Tidy up") as answer:
        asked = answer.until("approval")
        acme.post(f"/api/chat/{answer.conversation}/stop")
        assert "may have done part" in answer.until("stopped")["hint"]

    assert acme.decide(asked, True).status_code == 404
    assert acme.get(f"/api/chat/{answer.conversation}").json()["events"][-1]["type"] == "stopped"


def test_the_pages_show_points_objects_and_who_calls(page, model, acme, erased):
    model.script([Call("rules_tidy", {})], "One is gone.")
    visit(page, acme.url)
    outer = page.get_by_role("group", name="Call to rules_tidy")
    nested = page.get_by_role("group", name="Call to erase")

    say(page, "Tidy up")
    expect(nested.first).to_contain_text("The plugin rules")
    expect(nested.first).to_contain_text("Erase a page.")
    expect(nested.first).not_to_contain_text("hunter2")
    press(nested.first, "Approve")
    expect(nested.first.locator("summary")).to_contain_text("Approved")
    expect(outer.locator("summary")).to_contain_text("Running")
    expect(nested).to_have_count(2)
    press(nested.last, "Deny")
    expect(page.get_by_text("One is gone.")).to_be_visible()
    assert "hunter2" not in stored(page)
    expect(outer.locator("summary")).to_contain_text("Done")
    expect(nested.locator("summary .badge")).to_have_text(["Approved", "Denied"])
    assert len(erased) == 1

    page.goto(f"{acme.url}/#/plugins")
    rules, hooks = (page.get_by_role("article", name=name) for name in ("rules", "hooks"))
    expect(rules).to_contain_text("publish priority 60")
    expect(rules.get_by_role("link")).to_have_text(["rules_tidy"])
    expect(hooks).to_contain_text("Group" + "acme.hooks")
    expect(page.get_by_role("article")).to_have_count(2)

    page.goto(f"{acme.url}/#/health/erase")
    expect(panel(page, "Audit trail").get_by_text("called by rules")).to_have_count(2)
    expect(panel(page, "Recent errors")).to_contain_text("erase")
    expect(panel(page, "Recent errors").get_by_role("link")).to_have_count(0)
