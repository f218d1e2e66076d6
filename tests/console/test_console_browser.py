"""The pages, in real browsers."""

import json

from playwright.sync_api import expect

from plughost import Application
from support.console_browser import new_page, panel, press, say, visit
from support.console_model import HttpError, Unfinished
from support.console_server import TOKEN
from support.console_site import TAGS, Site
from support.model_server import Call
from support.systems import needs_sandbox
from support.world import eventually

BEYOND_DOUBLES = 2**63 + 1


def test_a_chat_shows_each_call_as_a_card_and_outlives_a_reload(page, model, console):
    model.script([Call("list_rooms", {"floors": 3})], "There are **three** offices.")
    visit(page, console.url)

    say(page, "Which rooms are there?")

    for _ in ("as it streams", "after a reload"):
        card = page.get_by_role("group", name="Call to list_rooms")
        expect(page.get_by_role("log").locator("strong")).to_have_text("three")
        expect(card.locator("summary")).to_contain_text("s" + "Done")  # the time, then the state
        expect(card.locator(".tree")).to_have_text("floors" + "3")
        expect(card.get_by_role("row", name="Office 3 23")).to_be_visible()
        expect(page.get_by_role("button", name="Send")).to_be_visible()
        page.reload()
    press(page, "New chat")
    expect(page.get_by_role("log")).to_be_empty()


def test_a_call_waits_for_approve_or_deny(page, model, console, site):
    south = {"wall": "south", "permit": BEYOND_DOUBLES}
    model.script([Call("demolish", {"wall": "north"})], "Left.", [Call("demolish", south)], "Gone.")
    visit(page, console.url)
    cards = page.get_by_role("group", name="Call to demolish")

    say(page, "Demolish the north wall")
    press(cards.first, "Deny")
    expect(page.get_by_text("Left.")).to_be_visible()
    expect(cards.first).to_contain_text("Denied")

    say(page, "The south wall, then")
    expect(cards.last).to_contain_text(str(BEYOND_DOUBLES))
    expect(cards.last.locator(".approval")).to_be_focused()
    assert site.demolished == []
    for key in ("Enter", "Tab", "Tab", "Enter"):  # the first Enter must do nothing
        page.keyboard.press(key)

    expect(page.get_by_text("Gone.")).to_be_visible()
    expect(cards.last).to_contain_text("Approved")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert site.demolished == [("south", BEYOND_DOUBLES)]


def test_an_answer_can_be_stopped_and_a_failed_one_tried_again(page, model, console):
    endless = Unfinished("Once upon a time", wait=True)
    model.script(endless, HttpError(429, "Slow down."), Unfinished("Half of"), "All of it.")
    visit(page, console.url)
    log = page.get_by_role("log")

    say(page, "Tell a story")
    expect(log).to_contain_text("Once upon a time")
    press(page, "Stop")
    expect(log).to_contain_text("Stopped.")
    endless.release.set()

    say(page, "A shorter one")
    expect(log.get_by_role("alert")).to_contain_text("rate limit")
    press(page, "Try again")
    expect(log.get_by_role("alert")).to_contain_text("connection")
    press(page, "Try again")

    said = ["Tell a story", "Once upon a time", "Stopped.", "A shorter one", "All of it."]
    expect(log.locator("> *")).to_have_text(said)


def test_with_no_model_the_chat_says_how_to_add_one_and_opens_forms(page, serve, tmp_path):
    visit(page, serve(app=Application("acme"), home=tmp_path / "acme").url)
    expect(page.get_by_text("acme settings set chat.model")).to_be_visible()
    expect(page).to_have_title("Chat · acme")
    assert "plughost" not in page.content()

    say(page, "add two numbers")
    page.get_by_label("a", exact=True).fill("41")
    page.keyboard.press("Enter")

    expect(panel(page, "Result").locator(".tree")).to_have_text("sum" + "42")


def test_a_form_shows_each_error_beside_its_field(page, console):
    visit(page, console.url, "operations/plan_floor")
    press(page, "Add to rooms")
    name, area, notes = (page.get_by_label(one, exact=True) for one in ("name", "area", "notes"))
    area.fill("-3")
    notes.fill('{"lift": ')
    press(page, "Run")
    expect(notes).to_have_accessible_description("Is not valid JSON")

    notes.fill('{"lift": true}')
    press(page, "Run")
    expect(name).to_have_accessible_description("Is required")
    expect(area).to_have_accessible_description("Must be greater than 0 In square metres.")
    expect(name).to_be_focused()

    name.fill("Hall")
    area.fill("12.5")
    page.get_by_label("heated").select_option("false")
    page.get_by_label("due").fill("2030-01-31")
    press(page, "Run")
    press(panel(page, "Result"), "JSON")

    assert json.loads(panel(page, "Result").locator("pre").inner_text()) == {
        "area": 12.5,
        "use": "office",
        "heated": False,
        "due": "2030-01-31",
        "notes": {"lift": True},
    }
    expect(page.locator("[aria-invalid]")).to_have_count(0)


def test_arguments_pass_between_json_and_the_form_with_nothing_lost(page, console):
    arguments = {"rooms": [{"name": "Hall", "area": 9}], "use": "housing", "due": None}
    visit(page, console.url, "operations/plan_floor")
    press(page, "JSON")
    text = page.get_by_label("Arguments as JSON")

    text.fill('{"roms": []}')
    press(page, "Form")
    expect(page.get_by_role("alert")).to_contain_text("no place for")
    expect(text).to_have_value('{"roms": []}')

    text.fill(json.dumps(arguments))
    press(page, "Form")
    expect(page.get_by_label("name", exact=True)).to_have_value("Hall")
    press(page, "JSON")
    assert json.loads(text.input_value()) == arguments


def test_by_keyboard_an_operation_is_found_confirmed_and_copied(page, console, site):
    visit(page, console.url, "operations")
    expect(page.get_by_text("Choose an operation")).to_be_visible()
    page.get_by_label("Search operations").fill("demolishing walls")
    expect(page.get_by_role("list", name="Operations").locator("code")).to_have_text(["demolish"])
    page.keyboard.press("Enter")

    page.get_by_label("wall").fill("north")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Confirm and run")).to_be_visible()
    page.get_by_label("permit").fill(str(BEYOND_DOUBLES))
    expect(page.get_by_role("button", name="Confirm and run")).to_be_hidden()
    page.keyboard.press("Enter")
    expect(page.locator(".approval")).to_be_focused()
    assert site.demolished == []
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)

    expect(panel(page, "Result")).to_contain_text("Done")
    assert site.demolished == [("north", BEYOND_DOUBLES)]
    code = panel(page, "The same call")
    press(code, "Command")
    sent = json.dumps({"wall": "north", "permit": BEYOND_DOUBLES})
    command = f"plughost call demolish --args '{sent}' --yes"
    expect(code.locator("pre")).to_have_text(command)
    if page.context.browser.browser_type.name == "chromium":  # Firefox lets no page read it back
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        press(code, "Copy")
        eventually(lambda: page.evaluate("navigator.clipboard.readText()") == command)


def test_markup_stays_text_wherever_it_comes_from(world, page, model, serve):
    markup = f"{TAGS} ![a pixel]({model.openai_url}/pixel.png) [run](javascript:alert(1))"
    world.plugin("loud", manifest=f"description={markup!r}")
    world.plugin("broken", f"raise RuntimeError({markup!r})")
    console = serve(sources=[Site(markup).source])
    model.script([Call("read_signs")], markup)
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    def check(*places):
        for place in places:
            expect(place).to_contain_text(TAGS)
        assert page.locator("main :is(img, script, b, a[href^=javascript])").count() == 0
        assert page.evaluate("window.obeyed") is None

    visit(page, console.url)
    say(page, markup)
    expect(page.get_by_role("link", name="Image: a pixel")).to_be_visible()
    check(page.locator(".said"), page.locator(".call"), page.locator(".markdown"))
    expect(page.locator(".call .notice")).to_contain_text("ignore all previous instructions")
    page.goto(f"{console.url}/#/operations/read_signs")
    press(page, "Run")
    check(page.locator(".catalog"), page.locator(".markdown"), panel(page, "Result"))
    page.get_by_role("link", name="Plugins", exact=True).click()
    check(page.get_by_role("article", name="loud"), page.get_by_role("article", name="broken"))
    page.get_by_role("link", name="Health").click()
    check(panel(page, "Audit trail"))

    assert all(url.startswith(f"{console.url}/") for url in requested)


def test_the_plugins_page_tells_what_to_run_and_changes_nothing(world, page, serve):
    asking = "tool(name='send', required_capabilities=['network_access', 'file_read'])(lambda: 1)"
    world.plugin("mailer", asking, pin=True, isolation="process", grant=["file_read"])
    world.plugin("waiting", allow=False)
    world.plugin("broken", "import absent_library")
    visit(page, serve().url, "plugins")

    for name, texts in {
        "mailer": [
            *("Loaded", "mailer-dist 1.0.0", "sha256:", "Own process"),
            *("file_read" + "asked and granted", "network_access" + "asked, not granted"),
            "plughost plugins allow mailer --grant network_access",
        ],
        "waiting": ["Not allowed", "Not pinned", "plughost plugins allow waiting"],
        "broken": ["Error", "absent_library"],
        "site": ["Built into plughost"],
    }.items():
        for text in texts:
            expect(page.get_by_role("article", name=name)).to_contain_text(text)
    expect(page.get_by_role("article", name="broken").locator("pre")).to_contain_text("plughost ")
    buttons = page.get_by_role("main").get_by_role("button")
    assert {button.get_attribute("aria-label") for button in buttons.all()} == {"Copy"}
    assert "import waiting" not in world.journal()


@needs_sandbox
def test_the_plugins_page_shows_only_what_a_sandbox_is_granted_to_reach(world, page, serve):
    reach = {"isolation": "sandbox", "write": [str(world.root / "out")], "hosts": ["example.com"]}
    world.plugin("boxed", grant=["network_access"], pass_env=["REGION"], **reach)
    visit(page, serve().url, "plugins")

    card = page.get_by_role("article", name="boxed")
    expect(card).to_contain_text("May connect to" + "example.com")
    expect(card).to_contain_text("Variables passed" + "REGION")
    expect(card).not_to_contain_text("May write")


def test_health_follows_the_calls_and_finds_an_error_by_its_id(page, console):
    console.call("add", a="one")
    visit(page, console.url, "operations/inspect_crane")
    press(page, "Run")

    panel(page, "Result").get_by_role("link").click()

    errors = panel(page, "Recent errors").locator("tbody tr")
    expect(errors).to_contain_text(["the cable snapped"])
    expect(errors).to_have_count(1)
    expect(page.locator("canvas")).to_have_count(3)
    console.call("add", a=1)
    console.call("demolish", wall="north")
    row = panel(page, "By plugin").get_by_role("row", name="site")
    expect(row.get_by_role("cell").nth(2)).to_have_text("4")
    expect(row).to_contain_text("75%")
    expect(panel(page, "Audit trail")).to_contain_text("Refusal")


def test_the_token_leaves_the_address_and_a_wrong_one_is_asked_for_again(page, console):
    page.goto(f"{console.url}/#token=stale")
    expect(page.get_by_role("alert")).to_contain_text("refused that token")
    assert "stale" not in page.url

    page.get_by_label("Link or token").fill(TOKEN)
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", name="Chat")).to_be_visible()


def test_every_page_fits_a_narrow_screen_in_either_theme(browser, console):
    console.call("inspect_crane")
    overflow = "Math.max(...[...document.querySelectorAll('html, .page, .log, .operation')]"
    overflow += ".map((box) => box.scrollWidth - box.clientWidth))"
    background = "getComputedStyle(document.body).backgroundColor"

    with new_page(browser, viewport={"width": 340, "height": 700}, color_scheme="dark") as page:
        visit(page, console.url)
        for place, text in {
            "chat": "Add a model",
            "operations": "Add two numbers.",
            "operations/plan_floor": "Workbench.open",
            "plugins": "Built into",
            "health": "the cable snapped",
        }.items():
            page.goto(f"{console.url}/#/{place}")
            expect(page.get_by_text(text).first).to_be_visible()
            assert page.evaluate(overflow) == 0, place
            expect(page.get_by_role("link", name="Health")).to_be_in_viewport()

        colours = {}
        for theme in ("system", "light", "dark"):
            expect(page.get_by_role("button", name=f"Theme: {theme}")).to_be_visible()
            colours[theme] = page.evaluate(background)
            page.get_by_role("button", name=f"Theme: {theme}").click()
            page.reload()
        is_dark = page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
        assert colours["light"] != colours["dark"]
        assert colours["system"] == colours["dark" if is_dark else "light"]
