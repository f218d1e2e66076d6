"""The chat and the frame of the page, in real browsers, when hands slip and requests fail."""

from urllib.parse import urlsplit

from playwright.sync_api import expect
from pydantic import BaseModel, SecretStr

from plughost import FunctionToolSource, PluginError
from support.console_browser import button, double_click, panel, press, say, stored, visit
from support.console_model import CutCall, HttpError, Unfinished
from support.console_server import TOKEN, running_console
from support.model_server import Call
from support.world import eventually


def test_a_cut_reply_says_so_and_a_numbered_list_starts_where_it_says(page, model, store, shop):
    model.script(CutCall("clear_carts", "filter"), "1. one\n2. two\n\ntext\n\n7. seven")
    visit(page, store.url)

    say(page, "Clear one cart")
    expect(page.get_by_role("alert")).to_contain_text("content filter")
    press(page, "Try again")

    expect(page.get_by_text("seven")).to_be_visible()
    assert page.locator(".markdown ol").evaluate_all("all => all.map(ol => ol.start)") == [1, 7]
    assert shop.ran == []


def test_a_double_click_sends_once_and_approves_only_what_was_read(page, model, store, shop):
    model.script([Call("close_account", {"name": name}) for name in "AB"], "Done.")
    visit(page, store.url)
    page.get_by_label("Message").fill("Close both")
    states = page.locator(".call > summary .badge")

    double_click(button(page, "Send"))
    expect(states).to_have_text(["Needs approval", "Waits for approval"])
    double_click(button(page, "Approve"))

    expect(states).to_have_text(["Approved", "Needs approval"])
    assert shop.ran == ["closed A"]
    expect(page.locator(".said")).to_have_count(1)
    press(page, "Stop")
    expect(states).to_have_text(["Approved", "Not run"])
    expect(page.get_by_role("log")).not_to_contain_text("may still have had its effect")


def test_a_stopped_call_says_that_it_may_have_had_its_effect(page, model, store, shop):
    model.script([Call("refund", {"order": "A", "slowly": True})])
    visit(page, store.url)
    say(page, "Refund A")
    eventually(lambda: shop.ran == ["refunded A"])

    press(page, "Stop")

    card = page.get_by_role("group", name="Call to refund")
    expect(card).to_contain_text("Stopped")
    expect(card).to_contain_text("may still have had its effect")
    card.get_by_role("link", name="Look for it in the audit trail").click()
    expect(panel(page, "Audit trail").get_by_role("row").filter(has_text="refund")).to_have_count(1)


def test_an_approval_outlives_a_failed_request_a_reload_and_scrolling(page, model, store, shop):
    model.script("A line.\n\n" * 60, [Call("close_account", {"name": "A"})], "Closed.")
    visit(page, store.url)
    say(page, "Say much")
    expect(page.get_by_text("A line.")).to_have_count(60)
    say(page, "Close it")

    shop.network.refused.add("/approvals/")
    press(page, "Approve")
    expect(page.locator(".approval")).to_contain_text("may not have arrived")
    expect(button(page, "Deny")).to_be_enabled()
    shop.network.refused.clear()
    page.reload()
    expect(button(page, "Approve")).to_be_in_viewport()
    page.locator(".log").evaluate("log => log.scrollTo(0, 0)")
    press(page, "Show it")
    expect(button(page, "Approve")).to_be_in_viewport()
    press(page, "Approve")

    expect(page.get_by_text("Closed.")).to_be_visible()
    assert shop.ran == ["closed A"]


def test_a_call_that_the_network_cut_off_shows_how_it_really_ended(page, model, store, shop):
    model.script([Call("refund", {"order": "A", "slowly": True})], "Refunded.")
    visit(page, store.url)
    say(page, "Refund A")
    state = page.locator(".call > summary .badge")
    expect(state).to_have_text("Running")

    shop.network.refused.add("/chats/")
    expect(state).to_have_text("No answer yet")
    shop.may_finish.set()
    eventually(lambda: len(model.requests) == 2)
    page.reload()
    expect(state).to_have_text("No answer yet")
    shop.network.refused.clear()

    expect(state).to_have_text("Done")
    expect(page.get_by_text("Refunded.")).to_be_visible()


def test_a_failed_request_keeps_the_message_and_try_again(page, model, store, shop):
    model.script(HttpError(500, "Oops."), "Hello.", "Once.")
    visit(page, store.url)
    message = page.get_by_label("Message")

    shop.network.refused.add("/chats/")
    say(page, "Hi")
    expect(page.get_by_role("alert")).to_contain_text("502")
    expect(message).to_have_value("Hi")
    shop.network.refused.clear()
    expect(page.get_by_role("alert")).to_contain_text("did not reach the server")
    say(page, "Hi")
    expect(button(page, "Try again")).to_be_visible()

    shop.network.refused.add("/chats/")
    press(page, "Try again")
    expect(page.get_by_text("answered 502")).to_be_visible()
    shop.network.refused.clear()
    press(page, "Try again")
    expect(page.get_by_text("Hello.")).to_be_visible()

    shop.network.unanswered.add("/chats/")
    say(page, "More")
    expect(page.get_by_text("answered 502")).to_be_visible()
    shop.network.unanswered.clear()
    expect(page.get_by_role("log").locator("> *")).to_have_text(["Hi", "Hello.", "More", "Once."])
    expect(message).to_have_value("")


def test_after_a_restart_the_operations_are_new_and_the_chat_goes_on(page, model, shop):
    secret = {"user": "ann", "pin": "s3cret"}
    model.script([Call("log_in", secret)], half := Unfinished("Half", wait=True), "Whole.")
    later = FunctionToolSource("later")
    later.tool(name="newcomer")(lambda: 1)

    with running_console(sources=[shop.source]) as console:
        visit(page, console.url)
        say(page, "Log in")
        expect(page.get_by_role("log")).to_contain_text("Half")
        assert "s3cret" not in page.locator("main").inner_text()
    half.release.set()
    with running_console(port=urlsplit(console.url).port, sources=[later]):
        expect(page.get_by_role("button", name="Try again")).to_be_visible()
        page.get_by_role("link", name="Operations").click()
        expect(page.locator(".catalog code")).to_have_text(["newcomer"])
        page.go_back()
        expect(page.get_by_role("log")).to_contain_text("ann")
        assert "s3cret" not in page.locator("main").inner_text()
        assert "s3cret" not in stored(page)
        press(page, "Try again")

        expect(page.get_by_text("Whole.")).to_be_visible()
        assert [role for role, _ in model.heard()] == ["user", "assistant", "tool"]
        assert "pin" not in str(model.requests[-1]["messages"][1:])
        assert len(shop.ran) == 1


def test_an_approval_shows_defaults_hides_only_secrets_and_is_not_run_by_a_restart(page, model):
    class Login(BaseModel):
        user: str
        word: SecretStr

    source = FunctionToolSource("carts")

    @source.tool(confirm=True)
    def clear(who: Login | int, cart: str = "ALL") -> None:
        pass

    model.script([Call("clear", {"who": {"user": "ann", "word": "s3cret"}})], "Left.")
    with running_console(sources=[source]) as console:
        visit(page, console.url)
        say(page, "Clear one cart")
        card = page.get_by_role("group", name="Call to clear")
        expect(card.locator(".leaf")).to_have_text(["ann", "••••••••", "ALL"])

    with running_console(port=urlsplit(console.url).port, sources=[source]):
        press(page, "Try again")
        expect(page.get_by_text("Left.")).to_be_visible()
        expect(card).to_contain_text("Not run")
        assert "was not run" in model.results[0]


def test_an_error_that_repeats_a_secret_is_not_stored(page, model, serve):
    source = FunctionToolSource("mail")

    @source.tool()
    def push(github_token: str) -> None:
        raise PluginError(f"Bad token: {github_token}")

    model.script([Call("push", {"github_token": "s3cret"})], "It failed.")
    visit(page, serve(sources=[source]).url)

    say(page, "Push")

    expect(page.get_by_text("It failed.")).to_be_visible()
    assert "s3cret" not in stored(page)


def test_a_new_chat_is_not_held_up_by_a_message_of_the_last(page, store, shop):
    visit(page, store.url)
    say(page, "refund an order")
    expect(page.locator(".match").first).to_be_visible()
    shop.network.refused.add("/chats/")
    with page.expect_response(lambda response: "start=" in response.url):
        say(page, "again")
    shop.network.hung.add("/chats/")
    say(page, "again")

    press(page, "New chat")
    with page.expect_response(lambda response: response.request.method == "POST"):
        shop.network.refused.clear()
        shop.network.hung.clear()

    say(page, "list the sales")
    expect(page.locator(".said")).to_have_text(["list the sales"])


def test_a_wait_for_a_rate_limit_is_told(page, model, store):
    model.script(HttpError(429, "Slow down.", retry_after=3), "At last.")
    visit(page, store.url)

    say(page, "Hi")

    expect(page.locator(".thinking")).to_contain_text("rate limit. It asks for a wait of 3 s.")
    expect(page.get_by_text("At last.")).to_be_visible()


def test_each_page_shows_a_failure_and_recovers_by_itself(page, store, shop):
    shop.network.refused.add("/api/tools")
    page.goto(f"{store.url}/#token={TOKEN.replace('+', '%2B')}")
    expect(page.get_by_role("alert")).to_contain_text("answered 502: Bad Gateway")

    for place, text in {"plugins": "Built into", "health": "By plugin"}.items():
        shop.network.refused = {f"/api/{place}"}
        page.goto(f"{store.url}/#/{place}")
        expect(page.locator(".page").get_by_role("alert")).to_contain_text("answered 502")
        shop.network.refused = set()
        expect(page.get_by_text(text)).to_be_visible()

    shop.network.hung.add("/api/")
    expect(page.get_by_text("Out of date")).to_be_visible()
    shop.network.hung.clear()
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    expect(panel(page, "By plugin")).to_be_visible()


def test_a_shortened_token_is_named_as_the_cause(page, store):
    page.goto(f"{store.url}/#token=Zk3v…")

    expect(page.get_by_role("alert")).to_contain_text("a character that no token has")
